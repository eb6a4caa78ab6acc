"""The mutants of the code that chooses and makes moves."""

from mutant import Mutant

MUTANTS = [
    # Safety guards
    Mutant(
        "a-failed-move-is-an-error",
        "verification",
        "core/pager/migrate/migrator.c",
        "was_moving && page->frame == old_frame",
        "false",
    ),
    Mutant(
        "reservations-outrank-host-copies",
        "host_copies",
        "core/pager/migrate/migrator.c",
        "frames_claim_one(&pages->frames, TIER_HOST) && start_move",
        "start_move",
    ),
    Mutant(
        "deadline",
        "hangs",
        "core/pager/placement/waiting.c",
        "bool is_late =",
        "bool is_late = false &&",
    ),
    Mutant(
        "only-earlier-moves-are-waited-for",
        "launches",
        "core/pager/placement/waiting.c",
        "= space->migrator.started; } FOR_EACH_SPACE (space, pager) { while "
        "(migrator_is_active_before(&space->migrator, "
        "started[space->pages.frames.device])",
        "= 0; } FOR_EACH_SPACE (space, pager) { while (space->pages.moving[0] + "
        "space->pages.moving[1] > 0",
    ),
    Mutant(
        "only-own-moves-are-progress",
        "launches",
        "core/pager/placement/waiting.c",
        "MIN(tally.ended, wait->horizon_moves)",
        "tally.ended",
    ),
    # Speed mechanisms
    Mutant(
        "dead-pages-lend-their-frames",
        "host_memory",
        "core/pager/migrate/migrator.c",
        "if (donor != NULL)",
        "if (false)",
    ),
    Mutant(
        "a-given-up-move-has-no-more-stages",
        "clean",
        "core/pager/migrate/migrator.c",
        "was_moving && stages_advance",
        "stages_advance",
    ),
    Mutant(
        "fetched-pages-are-poisoned",
        "verification",
        "core/pager/migrate/migrator.c",
        "(migrator_wants_poison(migrator, page) &&",
        "(false &&",
    ),
    Mutant(
        "changed-pieces-are-copied",
        "clean",
        "core/pager/migrate/stages.c",
        "&& !digests_differ(&move->digests[piece], &kept[piece])",
        "",
    ),
    Mutant(
        "a-copy-has-the-digests-of-its-arrival",
        "clean",
        "core/pager/migrate/stages.c",
        "memcpy(frame->digests, move->digests,",
        "memset(frame->digests, 0,",
    ),
    Mutant(
        "no-copy-without-digests",
        "clean",
        "core/pager/migrate/stages.c",
        "move->uses_copy = false;",
        "",
    ),
    Mutant(
        "no-comparison-without-digests",
        "clean",
        "core/pager/migrate/stages.c",
        "move->uses_copy && move->digests != NULL;",
        "move->uses_copy;",
    ),
    Mutant(
        "a-piece-that-fails-gives-up-the-move",
        "clean",
        "core/pager/migrate/stages.c",
        "} else { pages_give_up_move(pages, move->page); }",
        "}",
    ),
    Mutant(
        "evictions-are-digested-again",
        "verification",
        "core/pager/migrate/stages.c",
        "matches(migrator, move, MISMATCH_WRITTEN_IN_MOVE)",
        "true",
    ),
    Mutant(
        "returns-are-compared",
        "verification",
        "core/pager/migrate/stages.c",
        "knows_past && !matches",
        "false && !matches",
    ),
    Mutant(
        "a-verified-fetch-is-unmapped",
        "verification",
        "core/pager/migrate/stages.c",
        "move->toward == TIER_DEVICE) { pages_unmap(pages, page);",
        "false) {",
    ),
    Mutant(
        "prefetch",
        "speed",
        "core/pager/placement/prefetch.c",
        "policy->fetch_ahead(pages->policy_state)",
        "NO_PAGE",
    ),
    Mutant(
        "early-eviction",
        "speed",
        "core/pager/placement/prefetch.c",
        "policy->evict_ahead(pages->policy_state)",
        "NO_PAGE",
    ),
    Mutant(
        "fetches-ahead-leave-a-launch-its-frames",
        "speed",
        "core/pager/placement/prefetch.c",
        "reclaim_frames_in_sight(space) > spared_frames",
        "true",
    ),
    Mutant(
        "blocked-fetches-evict-little",
        "host_memory",
        "core/pager/placement/reclaim.c",
        "if (!ready)",
        "if (false)",
    ),
    Mutant(
        "a-mismatch-stops-all-moves",
        "verification",
        "core/pager/placement/waiting.c",
        "&& state_stop_moves(pager)",
        "",
    ),
]
