"""The mutants of the code that decides which bytes are live, and which work has finished."""

from mutant import Mutant

MUTANTS = [
    # Safety guards
    Mutant(
        "launches-claim-deferred-frees",
        "launches",
        "core/pager/liveness/claims.c",
        "if (is_deferred) {",
        "if (false) {",
    ),
    Mutant(
        "grace-for-freed-tensors",
        "lifetimes",
        "core/pager/liveness/lifetimes.c",
        "thread->launches + GRACE_LAUNCHES",
        "0",
    ),
    Mutant(
        "revival-of-deferred-frees",
        "lifetimes",
        "core/pager/liveness/lifetimes.c",
        "{ extents_revive(",
        "{ (void)(",
    ),
    Mutant(
        "guard-for-long-kernels",
        "lifetimes",
        "core/pager/liveness/lifetimes.c",
        "extents_make_all_live(&space->extents);",
        "",
    ),
    Mutant(
        "nothing-is-discarded-after-a-loss",
        "late_pointers",
        "core/pager/liveness/revival.c",
        "pages_keep_allocated(&space->pages);",
        "",
    ),
    Mutant(
        "a-late-use-renews-the-grace",
        "late_pointers",
        "core/pager/liveness/revival.c",
        "lifetimes_defer_free(pager, thread, start, end, true);",
        "",
    ),
    Mutant(
        "an-end-is-not-a-late-use",
        "late_pointers",
        "core/pager/liveness/revival.c",
        "(names_ends &&",
        "(false &&",
    ),
    Mutant(
        "events-do-not-fill-a-stream",
        "ranks",
        "core/pager/sync/timeline.c",
        "(wants_fence && !tracker_is_full(tracker))",
        "wants_fence",
    ),
    Mutant(
        "unscanned-work-touches-everything",
        "budgets",
        "core/pager/sync/timeline.c",
        "timeline_stamp(timeline, &timeline->unscanned, tracker);",
        "",
    ),
    Mutant(
        "ending-work-stays-pending",
        "ending",
        "core/pager/sync/tracker.c",
        "tracker->unfenced_seq = tracker_pending_seq(tracker);",
        "",
    ),
    # Speed mechanisms
    Mutant(
        "a-pointer-past-the-end-holds-the-tensor",
        "ends",
        "core/pager/liveness/claims.c",
        "extent == NULL || extent->start == address",
        "false",
    ),
    Mutant(
        "overwriting-lost-bytes-is-no-loss",
        "late_pointers",
        "core/pager/liveness/revival.c",
        " || touch->use.overwrites",
        "",
    ),
]
