"""Each mutant removes one safety guard or speed mechanism, by replacing text in one file.

`suite` only says where to look first for a test that fails.
"""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    suite: str
    path: str
    old: str
    new: str


PAGES = "core/pager/memory/pages.c"
SPACE = "core/pager/state/space.c"
LAUNCH = "core/pager/launch.c"
CLAIMS = "core/pager/liveness/claims.c"
CAPTURES = "core/pager/captures.c"
LIFETIMES = "core/pager/liveness/lifetimes.c"
WAITING = "core/pager/placement/waiting.c"
PREFETCH = "core/pager/placement/prefetch.c"
PINS = "core/pager/pins.c"
STREAMS = "shim/cuda/context/streams.c"
REVIVAL = "core/pager/liveness/revival.c"
CACHE = "core/pager/tensors.c"
TORCH_CACHE = "shim/frameworks/torch/cache.c"
CUDNN = "shim/frameworks/cudnn/cudnn.c"
LIMITS = "shim/cuda/context/limits.c"
IMPORTS = "shim/hooks/imports.c"
DECAY = "core/pager/decay.c"
LOANS = "shim/cuda/ipc/loans.c"
STAGES = "core/pager/migrate/stages.c"
CLEANLINESS = "core/pager/memory/cleanliness.c"
TIMELINE = "core/pager/sync/timeline.c"
GROUPS = "shim/frameworks/nccl/groups.c"
COLLECTIVES = "shim/frameworks/nccl/collectives.c"
DIGEST = "shim/cuda/kernels/digest_kernel.c"

GUARDS = [
    Mutant(
        "an-open-group-prolongs-the-grace",
        "ranks",
        GROUPS,
        "prolongs_grace = true;",
        "prolongs_grace = false;",
    ),
    Mutant(
        "a-renamed-nccl-is-unbounded",
        "ranks",
        COLLECTIVES,
        "&= keeps_own_memory_unpaged();",
        "&= true;",
    ),
    Mutant(
        "events-do-not-fill-a-stream",
        "ranks",
        TIMELINE,
        "(wants_fence && !tracker_is_full(tracker))",
        "wants_fence",
    ),
    Mutant(
        "an-unmapped-handle-keeps-its-claim",
        "ranks",
        "shim/cuda/device/host_frames.c",
        "+ unmapped_bytes,",
        ",",
    ),
    Mutant(
        "a-gather-receives-a-block-from-each-rank",
        "ranks",
        COLLECTIVES,
        "[BLOCK_A_RANK] = all_bytes",
        "[BLOCK_A_RANK] = all_bytes / 2",
    ),
    Mutant(
        "a-collective-holds-its-scalar",
        "ranks",
        COLLECTIVES,
        "call->ranges[2] = multiplier != NULL",
        "call->ranges[2] = false",
    ),
    Mutant(
        "no-draining-remap-beside-a-collective",
        "ranks",
        GROUPS,
        "!devices[device].remaps_overlap",
        "false",
    ),
    Mutant(
        "ranks-in-one-process-are-unbounded",
        "ranks",
        GROUPS,
        "(used_devices & (used_devices - 1)) != 0",
        "false",
    ),
    Mutant("an-unknown-call-may-join-a-group", "ranks", GROUPS, "if (!is_known) {", "if (false) {"),
    Mutant(
        "nccl-buffers-that-are-registered-stay",
        "ranks",
        "shim/hooks/nccl.c",
        "return size_bytes == 0 ||",
        "return true ||",
    ),
    Mutant(
        "ranks-pin-no-more-than-they-share",
        "ranks",
        "shim/process/ledger.c",
        "ledger_lower(before_bytes);",
        "",
    ),
    Mutant(
        "an-rnn-holds-its-weights-gradients",
        "cudnn_older",
        "shim/frameworks/cudnn/rnn.c",
        "library_call_add(&call, dweights, weights_bytes, USES);",
        "",
    ),
    Mutant(
        "an-rnn-holds-its-dropout-states",
        "cudnn_older",
        "shim/frameworks/cudnn/rnn.c",
        "library_call_add(call, states, 0, USES);",
        "",
    ),
    Mutant(
        "batch-norm-holds-its-statistics",
        "cudnn_older",
        "shim/frameworks/cudnn/batch_norm.c",
        "x, y, scale, bias, mean, variance);",
        "x, y, scale, bias);",
    ),
    Mutant(
        "a-job-that-fits-is-promised-no-workspace",
        "cudnn_workspace",
        LIMITS,
        "facts.overflows ? saturating_sub(granted_bytes, told.free_bytes) : 0",
        "saturating_sub(granted_bytes, told.free_bytes)",
    ),
    Mutant(
        "only-the-allocator-is-promised-a-workspace",
        "cudnn_workspace",
        "shim/frameworks/cudnn/workspace.c",
        "&& torch_cache_is_on_stack()",
        "",
    ),
    Mutant(
        "an-execution-ends-the-choice-of-plan",
        "cudnn_workspace",
        CUDNN,
        "cudnn_workspace_chosen();",
        "",
    ),
    Mutant(
        "benchmark-gets-its-workspace",
        "cudnn_workspace",
        CUDNN,
        "cudnn_workspace_offered(*(const int64_t *)elements);",
        "",
    ),
    Mutant(
        "engines-that-would-spill-come-last",
        "cudnn_workspace",
        "shim/frameworks/cudnn/workspace.c",
        "!exceeds(configs[i], room_bytes)",
        "true",
    ),
    Mutant(
        "an-index-claims-its-reach",
        "libraries",
        "shim/frameworks/kernels/kernels.c",
        "footprint->bytes_after = kernel->index_bytes",
        "0",
    ),
    Mutant(
        "blackwell-reads-past-operands",
        "libraries",
        "shim/frameworks/calls/library_call.c",
        "? OVERREAD_BYTES : 0",
        "? 0 : 0",
    ),
    Mutant(
        "calls-reach-their-own-version",
        "libraries",
        "shim/frameworks/calls/libraries.c",
        "scope_for(library, symbol, caller);",
        "NO_SCOPE;",
    ),
    Mutant(
        "lookups-reach-their-own-version",
        "libraries",
        "shim/hooks/unknown.c",
        "thread.given_scope = entry % MOST_SCOPES;",
        "",
    ),
    Mutant(
        "a-failed-move-is-an-error",
        "verification",
        "core/pager/migrate/migrator.c",
        "was_moving && page->frame == old_frame",
        "false",
    ),
    Mutant(
        "promises-outrank-host-copies",
        "host_copies",
        "core/pager/migrate/migrator.c",
        "frames_claim_one(&pages->frames, TIER_HOST) && start_move",
        "start_move",
    ),
    Mutant(
        "graph-tensors-are-claimed-together",
        "kept",
        "core/pager/memory/extents.c",
        "kind == EXTENT_TENSOR && extents->pages->timeline->captures > 0",
        "false",
    ),
    Mutant(
        "work-keeps-pages-still", "budgets", PAGES, "timeline_is_done(timeline, page->busy)", "true"
    ),
    Mutant(
        "no-remap-under-unbounded-work",
        "hangs",
        PAGES,
        "timeline_allows_remap(timeline)",
        "true",
    ),
    Mutant(
        "freed-bytes-outlast-queued-work",
        "lifetimes",
        PAGES,
        "(page_is_live(page) || is_free_done(pages, page))",
        "true",
    ),
    Mutant("failed-remap-keeps-the-frame", "property", PAGES, "if (done) {", "if (true) {"),
    Mutant(
        "pins-hide-pages-from-the-policy",
        "api",
        PAGES,
        "frame == NULL || page->device_locks > 0",
        "frame == NULL",
    ),
    Mutant(
        "unscanned-work-touches-everything",
        "budgets",
        TIMELINE,
        "timeline_stamp(timeline, &timeline->unscanned, tracker);",
        "",
    ),
    Mutant("second-pass-over-moves", "launches", LAUNCH, "{ waited = true;", "{"),
    Mutant(
        "unbounded-work-waits-for-moves",
        "launches",
        LAUNCH,
        "wait_for_moves_unlocking(pager, &wait);",
        "",
    ),
    Mutant(
        "unbounded-work-maps-everything",
        "budgets",
        LAUNCH,
        "launch->bounded || space_map_all(space)",
        "true",
    ),
    Mutant(
        "unbounded-work-makes-tensors-live",
        "lifetimes",
        LAUNCH,
        "extents_make_all_live(&space->extents);",
        "",
    ),
    Mutant("named-tensors-become-live", "lifetimes", LAUNCH, "if (claim->has_new)", "if (false)"),
    Mutant(
        "launches-claim-deferred-frees", "launches", CLAIMS, "if (is_deferred) {", "if (false) {"
    ),
    Mutant(
        "captures-wait-for-context-waits",
        "endings",
        CAPTURES,
        "pager->context_waits += may_wait; return may_wait; } void "
        "pager_end_context_wait(struct pager *pager) { ASSERT_LOCKED(); "
        "ASSERT(pager->context_waits > 0); pager->context_waits--;",
        "return may_wait; } void pager_end_context_wait(struct pager *pager) {",
    ),
    Mutant(
        "no-context-wait-in-a-capture",
        "endings",
        CAPTURES,
        "may_wait = pager->timeline.captures == 0",
        "may_wait = true",
    ),
    Mutant("graphs-keep-freed-bytes", "kept", CAPTURES, "pages_keep_allocated(&space->pages);", ""),
    Mutant(
        "grace-for-freed-tensors", "lifetimes", LIFETIMES, "thread->launches + GRACE_LAUNCHES", "0"
    ),
    Mutant("revival-of-deferred-frees", "lifetimes", LIFETIMES, "{ extents_revive(", "{ (void)("),
    Mutant(
        "guard-for-long-kernels",
        "lifetimes",
        LIFETIMES,
        "extents_make_all_live(&space->extents);",
        "",
    ),
    Mutant("deadline", "hangs", WAITING, "bool is_late =", "bool is_late = false &&"),
    Mutant(
        "only-earlier-moves-are-waited-for",
        "launches",
        WAITING,
        "= space->migrator.started; } FOR_EACH_SPACE (space, pager) { while "
        "(migrator_is_active_before(&space->migrator, started[space->pages.frames.device])",
        "= 0; } FOR_EACH_SPACE (space, pager) { while (space->pages.moving[0] + "
        "space->pages.moving[1] > 0",
    ),
    Mutant(
        "only-own-moves-are-progress",
        "launches",
        WAITING,
        "MIN(tally.ended, wait->horizon_moves)",
        "tally.ended",
    ),
    Mutant(
        "a-pin-waits-for-its-pages",
        "pins",
        PINS,
        "!fetch_unlocking(pager, space, page, &wait) ||",
        "",
    ),
    Mutant("a-pin-looks-again-after-waiting", "pins", PINS, "&& allocation->id == id", ""),
    Mutant(
        "freed-addresses-wait-for-their-stream",
        "hangs",
        "core/pager/memory/arena.c",
        "arena->owned->free_seq <= done_seq",
        "true",
    ),
    Mutant(
        "ending-work-stays-pending",
        "ending",
        "core/pager/sync/tracker.c",
        "tracker->unfenced_seq = tracker_pending_seq(tracker);",
        "",
    ),
    Mutant(
        "captures-end-with-their-stream",
        "endings",
        STREAMS,
        "while (stream->captures > 0)",
        "while (false)",
    ),
    Mutant("closed-streams-are-reaped", "endings", STREAMS, "if (closed_count == 0)", "if (true)"),
    Mutant(
        "primary-calls-take-turns",
        "endings",
        "shim/hooks/context.c",
        "while (primary->depth > 0 &&",
        "while (false &&",
    ),
    Mutant(
        "kernel-is-found-last",
        "launches",
        "shim/hooks/launch.c",
        "struct stream_target target = streams_take_target_unlocking(stream); const struct kernel *kernel = "
        "find_kernel_unlocking(launch->function);",
        "const struct kernel *kernel = find_kernel_unlocking(launch->function); "
        "struct stream_target target = streams_take_target_unlocking(stream);",
    ),
    Mutant(
        "symbols-are-resolved-before-the-lock",
        "launches",
        "shim/process/lock.c",
        "driver_prepare();",
        "",
    ),
    Mutant(
        "relaxed-mode-under-the-lock",
        "graphs",
        "shim/process/lock.c",
        "= CU_STREAM_CAPTURE_MODE_RELAXED;",
        "= CU_STREAM_CAPTURE_MODE_GLOBAL;",
    ),
    Mutant(
        "copies-stay-in-bounds",
        "budgets",
        "shim/cuda/copy/transfer.c",
        "if (!is_in_bounds(&transfer))",
        "if (false)",
    ),
    Mutant(
        "copies-of-host-pages-take-a-detour",
        "transfers",
        "shim/cuda/copy/staged_copy.c",
        "return is_needed &&",
        "return false &&",
    ),
    Mutant(
        "named-freed-bytes-live-again",
        "late_pointers",
        "core/pager/memory/extents.c",
        "make_live(extents, freed);",
        "",
    ),
    Mutant(
        "lost-bytes-are-noticed", "late_pointers", PAGES, "if (done && had_bytes)", "if (false)"
    ),
    Mutant(
        "nothing-is-discarded-after-a-loss",
        "late_pointers",
        REVIVAL,
        "pages_keep_allocated(&space->pages);",
        "",
    ),
    Mutant(
        "a-late-use-renews-the-grace",
        "late_pointers",
        REVIVAL,
        "lifetimes_defer_free(pager, thread, start, end, true);",
        "",
    ),
    Mutant("an-end-is-not-a-late-use", "late_pointers", REVIVAL, "(names_ends &&", "(false &&"),
    Mutant(
        "a-pool-that-keeps-memory-keeps-the-grace",
        "lifetimes",
        "shim/cuda/submit/waiting.c",
        "!pools_keep_memory()",
        "true",
    ),
    Mutant("no-drop-during-a-capture", "torch_cache", CACHE, "&& timeline->captures == 0", ""),
    Mutant(
        "no-drop-under-the-callers-gil",
        "torch_cache",
        TORCH_CACHE,
        "|| torch_flush_would_wait_for_caller()",
        "",
    ),
    Mutant(
        "a-late-drop-is-abandoned",
        "torch_cache",
        "shim/frameworks/torch/flush.c",
        "&request->is_abandoned, true,",
        "&request->is_abandoned, false,",
    ),
    Mutant(
        "a-drop-keeps-the-grace",
        "torch_cache",
        "core/pager/allocate.c",
        "tracker == NULL && cause == FREE_BY_CACHE_DROP",
        "false",
    ),
    Mutant(
        "a-drop-spares-what-graphs-use",
        "torch_cache",
        "core/pager/allocate.c",
        "pages_orphan(&space->pages, page, true);",
        "",
    ),
    Mutant("only-a-full-card-ends-the-grace", "torch_cache", CACHE, "is_limit_automatic &&", ""),
    Mutant(
        "a-loan-awaits-its-borrower",
        "ipc_server",
        PINS,
        "allocation->awaits_borrower = awaits_borrower;",
        "",
    ),
    Mutant(
        "no-tensor-outgrows-its-segment",
        "segments",
        TORCH_CACHE,
        "return fills || (segment_bytes > 0 && tensor_bytes > segment_bytes);",
        "return false;",
    ),
    Mutant(
        "set-access-is-retried",
        "harm",
        "shim/cuda/probe/frame_kind.c",
        "retries < MOST_RETRIES",
        "false",
    ),
    Mutant(
        "the-probe-is-hidden",
        "harm",
        "shim/process/hidden_child.c",
        "CLONE_VM | CLONE_FILES",
        "CLONE_VM | CLONE_FILES | SIGCHLD",
    ),
    Mutant("a-loan-waits-for-the-last-importer", "ipc_server", LOANS, "other == NULL &&", ""),
    Mutant("a-loan-ends-with-a-death", "ipc_server", LOANS, "&& has_ended(importer)", "&& false"),
    Mutant(
        "pages-are-mapped-before-a-deep-load",
        "plugins",
        IMPORTS,
        "pager_suspend_moves(process.pager, true);",
        "",
    ),
    Mutant(
        "moves-resume-after-a-deep-load",
        "plugins",
        IMPORTS,
        "pager_suspend_moves(process.pager, false);",
        "",
    ),
    Mutant(
        "pinned-memory-yields",
        "host_memory",
        DECAY,
        "if (pager->host_budget.used_bytes == 0)",
        "if (true)",
    ),
    Mutant(
        "a-promise-is-covered",
        "host_memory",
        SPACE,
        "!frames_cover_reservations(frames, cached_pages)",
        "false",
    ),
    Mutant(
        "deep-bound-libraries-stop-moves", "plugins", IMPORTS, "pager_stop_moves(process.pager);", ""
    ),
    Mutant(
        "deep-bound-libraries-are-redirected",
        "plugins",
        IMPORTS,
        "links_redirect(suspect->slot, front);",
        "",
    ),
    Mutant(
        "lazy-slots-are-bound-to-the-shim",
        "plugins",
        IMPORTS,
        "links_bind_lazy(import, front);",
        "",
    ),
    Mutant(
        "a-lookup-checks-new-libraries", "plugins", "shim/hooks/dlsym.c", "imports_check();", ""
    ),
    Mutant(
        "mappings-keep-memory-counted",
        "passed_through",
        "shim/cuda/memory/handles.c",
        "memory->references + memory->mappings == 0",
        "memory->references == 0",
    ),
    Mutant(
        "the-ipc-thread-outlives-a-shortage",
        "ipc_server",
        "shim/cuda/ipc/export.c",
        "return errno != EBADF &&",
        "return errno != EMFILE &&",
    ),
]

MECHANISMS = [
    Mutant(
        "use-in-place-is-timed",
        "slowdown",
        "core/pager/measure/slowdown.c",
        "return link_bytes >= TIMED_IN_PLACE_BYTES || is_link_busy;",
        "return false;",
    ),
    Mutant(
        "a-slow-stream-delays-only-its-pages",
        "ranks",
        PAGES,
        "timeline_is_done(timeline, page->busy)",
        "page->busy.seq <= timeline->done_seq",
    ),
    Mutant("a-non-blocking-group-is-bounded", "ranks", GROUPS, "result == ncclInProgress", "false"),
    Mutant(
        "cublas-found-by-dlsym",
        "libraries",
        "shim/hooks/dlsym.c",
        "5) == 0)) { return route_library_name(handle, name, caller);",
        "5) == 0)) {",
    ),
    Mutant(
        "moves-during-a-pageable-copy",
        "speed",
        "shim/cuda/copy/transfer.c",
        "thread.is_under_pressure && writes_pageable(first)",
        "false",
    ),
    Mutant(
        "blocked-fetches-evict-little",
        "host_memory",
        "core/pager/placement/reclaim.c",
        "if (!ready)",
        "if (false)",
    ),
    Mutant(
        "new-tensors-take-dead-host-frames",
        "host_memory",
        LAUNCH,
        "migrator_recover_host_frame(&space->migrator);",
        "",
    ),
    Mutant("prefetch", "speed", PREFETCH, "policy->fetch_ahead(pages->policy_state)", "NO_PAGE"),
    Mutant(
        "early-eviction", "speed", PREFETCH, "policy->evict_ahead(pages->policy_state)", "NO_PAGE"
    ),
    Mutant(
        "keeping-pace-with-the-gpu",
        "speed",
        LAUNCH,
        "uint32_t lead) {",
        "uint32_t lead) { return;",
    ),
    Mutant(
        "no-scan-while-the-job-fits",
        "speed",
        LAUNCH,
        "launch->scanned = any_space_under_pressure(pager);",
        "launch->scanned = true;",
    ),
    Mutant("fetching-for-a-launch", "budgets", LAUNCH, "if (missing > 0 &&", "if (false &&"),
    Mutant(
        "small-uses-stay-in-place",
        "speed",
        LAUNCH,
        "pages->policy->leaves_in_place == NULL",
        "true",
    ),
    Mutant(
        "dead-tensors-are-not-copied",
        "lifetimes",
        CACHE,
        "extents_assign(&space->extents, start, end, EXTENT_FREED);",
        "",
    ),
    Mutant(
        "new-host-pages-stay-unmapped", "speed", SPACE, "tier == TIER_DEVICE || maps_host", "true"
    ),
    Mutant(
        "moves-go-on-while-the-program-waits",
        "speed",
        "shim/cuda/submit/waiting.c",
        "pager_drive_unlocking(process.pager, is_pending, thing);",
        "",
    ),
    Mutant(
        "pages-come-home-when-the-job-fits",
        "budgets",
        DECAY,
        "unpins && cause == DECAY_AFTER_FREE",
        "false",
    ),
    Mutant(
        "idle-device-memory-decays",
        "optimiser",
        DECAY,
        "DEVICE_DELAY_S = 4",
        "DEVICE_DELAY_S = 400",
    ),
    Mutant("reading-out-does-not-fetch", "speed", "shim/cuda/copy/transfer.c", ": COPIES_OUT", ": USES"),
    Mutant(
        "a-replay-fetches",
        "graphs",
        "shim/hooks/graph.c",
        "replay_add_footprint(work->graph, footprint);",
        "",
    ),
    Mutant(
        "the-cache-is-dropped",
        "torch_cache",
        CACHE,
        "return wanted > capacity && cached",
        "return false && cached",
    ),
    Mutant(
        "frames-outlast-a-dropped-cache",
        "torch_cache",
        "shim/hooks/allocation.c",
        "if (cause == FREE_BY_PROGRAM)",
        "if (true)",
    ),
    Mutant(
        "dead-pages-lend-their-frames",
        "host_memory",
        "core/pager/migrate/migrator.c",
        "if (lender != NULL)",
        "if (false)",
    ),
    Mutant(
        "vacant-frames-are-reused",
        "host_memory",
        "core/pager/allocate.c",
        "&& pages->counts[PAGES_VACANT] > 0) { wait_poll",
        "&& false) { wait_poll",
    ),
    Mutant(
        "pinned-memory-lingers",
        "host_memory",
        DECAY,
        "return pager->host_delay_s;",
        "return 0;",
    ),
    Mutant(
        "pinned-memory-goes-in-time", "host_memory", "shim/cuda/memory/memory.c", "decay_thread_start();", ""
    ),
    Mutant(
        "stale-pages-are-unpinned",
        "host_memory",
        DECAY,
        "pager->bounded_for_s >= host_age",
        "false",
    ),
    Mutant(
        "the-limit-grows",
        "shared_card",
        LIMITS,
        "limit_bytes + headroom_bytes < room_bytes",
        "false",
    ),
    Mutant(
        "the-limit-shrinks",
        "shared_card",
        LIMITS,
        "limit_bytes + headroom_bytes / 2 > room_bytes",
        "false",
    ),
    Mutant(
        "a-job-that-fits-may-use-the-headroom",
        "shared_card",
        LIMITS,
        "bool may_borrow =",
        "bool may_borrow = false &&",
    ),
    Mutant(
        "the-cache-needs-no-frames",
        "host_memory",
        SPACE,
        "bool may_reserve =",
        "bool may_reserve = false &&",
    ),
    Mutant(
        "addresses-grow",
        "segments",
        "core/pager/allocate.c",
        "space_grow(space, size_bytes)",
        "false",
    ),
    Mutant(
        "a-pointer-past-the-end-holds-the-tensor",
        "ends",
        CLAIMS,
        "extent == NULL || extent->start == address",
        "false",
    ),
    Mutant(
        "cudnn-holds-its-workspace",
        "cudnn",
        CUDNN,
        "library_call_add(call, workspace, 0, USES);",
        "",
    ),
    Mutant("a-pack-in-doubt-is-unbounded", "cudnn", CUDNN, "pack != NULL && has_workspace", "true"),
    Mutant(
        "changed-pieces-are-copied",
        "clean",
        STAGES,
        "&& !digests_differ(&move->digests[piece], &kept[piece])",
        "",
    ),
    Mutant(
        "a-copy-has-the-digests-of-its-arrival",
        "clean",
        STAGES,
        "memcpy(frame->digests, move->digests,",
        "memset(frame->digests, 0,",
    ),
    Mutant("no-copy-without-digests", "clean", STAGES, "move->uses_copy = false;", ""),
    Mutant(
        "no-comparison-without-digests",
        "clean",
        STAGES,
        "move->uses_copy && move->digests != NULL;",
        "move->uses_copy;",
    ),
    Mutant(
        "a-piece-that-fails-gives-up-the-move",
        "clean",
        STAGES,
        "} else { pages_give_up_move(pages, move->page); }",
        "}",
    ),
    Mutant(
        "a-given-up-move-has-no-more-stages",
        "clean",
        "core/pager/migrate/migrator.c",
        "was_moving && stages_advance",
        "stages_advance",
    ),
    Mutant(
        "the-digest-depends-on-position",
        "clean",
        DIGEST,
        "getentropy((char *)&process_key + done, 256) == 0",
        "true",
    ),
    Mutant(
        "the-probe-checks-the-digests",
        "clean",
        "shim/cuda/probe/digests.c",
        "digests_differ(&memory->digests[piece], &expected)",
        "false",
    ),
    Mutant(
        "clean-pages-can-be-turned-off",
        "clean",
        "shim/process/process.c",
        "options->clean_pages == CLEAN_PAGES_ON",
        "true",
    ),
    Mutant("a-pinned-page-keeps-no-copy", "clean", PAGES, "!live || page->device_locks > 0", "!live"),
    Mutant(
        "copies-are-bounded-by-the-overflow",
        "clean",
        CLEANLINESS,
        "totals->most_on_host / COPIES_DIVISOR",
        "1000",
    ),
    Mutant(
        "wasted-copies-back-off",
        "clean",
        CLEANLINESS,
        "page->skipped < (1U << page->wasted) - 1",
        "false",
    ),
    Mutant(
        "evictions-are-digested-again",
        "verification",
        STAGES,
        "matches(migrator, move, MISMATCH_WRITTEN_IN_MOVE)",
        "true",
    ),
    Mutant(
        "returns-are-compared",
        "verification",
        STAGES,
        "knows_past && !matches",
        "false && !matches",
    ),
    Mutant("a-mismatch-stops-all-moves", "verification", WAITING, "&& state_stop_moves(pager)", ""),
    Mutant(
        "writes-in-place-are-no-mismatch",
        "verification",
        PAGES,
        "frame->has_digests = false; page->mapped =",
        "page->mapped =",
    ),
    Mutant(
        "a-verified-fetch-is-unmapped",
        "verification",
        STAGES,
        "move->toward == TIER_DEVICE) { pages_unmap(pages, page);",
        "false) {",
    ),
    Mutant(
        "unfetched-pages-are-poisoned",
        "verification",
        LAUNCH,
        "if (pager->setup.verifies)",
        "if (false)",
    ),
    Mutant(
        "fetched-pages-are-poisoned",
        "verification",
        "core/pager/migrate/migrator.c",
        "(migrator_wants_poison(migrator, page) &&",
        "(false &&",
    ),
    Mutant(
        "new-tensors-are-not-poisoned",
        "verification",
        PAGES,
        "page->has_discarded &= !is_whole;",
        "",
    ),
    Mutant(
        "a-frame-that-is-taken-is-no-copy",
        "clean",
        "core/pager/memory/frames.c",
        "*frame->keeper = NULL;",
        "",
    ),
    Mutant(
        "clean-pages-are-not-copied",
        "clean",
        PAGES,
        "maps_at_once(pages, target), keeps_copy",
        "maps_at_once(pages, target), false",
    ),
    Mutant(
        "host-pages-are-mapped-late",
        "clean",
        PAGES,
        "return frame->tier == TIER_DEVICE ||",
        "return true ||",
    ),
    Mutant(
        "overwriting-lost-bytes-is-no-loss",
        "late_pointers",
        "core/pager/liveness/revival.c",
        " || touch->use.overwrites",
        "",
    ),
    Mutant(
        "fetches-ahead-leave-a-launch-its-frames",
        "property",
        PREFETCH,
        "reclaim_frames_in_sight(space) > spared_frames",
        "true",
    ),
    Mutant(
        "an-operand-does-not-hold-the-tensor-before",
        "cudnn",
        "shim/hooks/launch.c",
        "library_call_drop_known(thread.call, footprint, first);",
        "",
    ),
]
