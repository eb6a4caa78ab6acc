"""The mutants of the hooks, and the state of the process."""

from mutant import Mutant

MUTANTS = [
    # Safety guards
    Mutant(
        "primary-calls-take-turns",
        "endings",
        "shim/hooks/context.c",
        "while (primary->depth > 0 &&",
        "while (false &&",
    ),
    Mutant(
        "a-lookup-checks-new-libraries", "plugins", "shim/hooks/dlsym.c", "imports_check();", ""
    ),
    Mutant(
        "a-graph-launch-checks-new-libraries", "plugins", "shim/hooks/graph.c", "before_work();", ""
    ),
    Mutant(
        "a-batch-checks-new-libraries",
        "plugins",
        "shim/hooks/copy.c",
        r"before_work(); \ TRANSFER(",
        "TRANSFER(",
    ),
    Mutant(
        "a-3d-batch-checks-new-libraries",
        "plugins",
        "shim/hooks/copy.c",
        r"before_work(); \ bool has_arrays",
        "bool has_arrays",
    ),
    Mutant(
        "pages-are-mapped-before-a-deep-load",
        "plugins",
        "shim/hooks/imports.c",
        "pager_suspend_moves(process.pager, true);",
        "",
    ),
    Mutant(
        "moves-resume-after-a-deep-load",
        "plugins",
        "shim/hooks/imports.c",
        "pager_suspend_moves(process.pager, false);",
        "",
    ),
    Mutant(
        "deep-bound-libraries-stop-moves",
        "plugins",
        "shim/hooks/imports.c",
        "pager_stop_moves(process.pager);",
        "",
    ),
    Mutant(
        "deep-bound-libraries-are-redirected",
        "plugins",
        "shim/hooks/imports.c",
        "links_redirect(suspect->slot, front);",
        "",
    ),
    Mutant(
        "lazy-slots-are-bound-to-the-shim",
        "plugins",
        "shim/hooks/imports.c",
        "links_bind_lazy(import, front);",
        "",
    ),
    Mutant(
        "kernel-is-found-last",
        "launches",
        "shim/hooks/launch.c",
        "struct stream_target target = streams_take_target_unlocking(stream); const "
        "struct kernel *kernel = find_kernel_unlocking(launch->function);",
        "const struct kernel *kernel = find_kernel_unlocking(launch->function); struct "
        "stream_target target = streams_take_target_unlocking(stream);",
    ),
    Mutant(
        "nccl-buffers-that-are-registered-stay",
        "ranks",
        "shim/hooks/nccl.c",
        "return size_bytes == 0 ||",
        "return true ||",
    ),
    Mutant(
        "lookups-reach-their-own-version",
        "libraries",
        "shim/hooks/unknown.c",
        "thread.given_scope = entry % MOST_SCOPES;",
        "",
    ),
    Mutant(
        "the-probe-is-hidden",
        "harm",
        "shim/process/hidden_child.c",
        "CLONE_VM | CLONE_FILES",
        "CLONE_VM | CLONE_FILES | SIGCHLD",
    ),
    Mutant(
        "ranks-pin-no-more-than-they-share",
        "ranks",
        "shim/process/ledger.c",
        "ledger_lower(before_bytes);",
        "",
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
    # Speed mechanisms
    Mutant(
        "frames-outlast-a-dropped-cache",
        "torch_cache",
        "shim/hooks/allocation.c",
        "if (cause == FREE_BY_PROGRAM)",
        "if (true)",
    ),
    Mutant(
        "cublas-found-by-dlsym",
        "libraries",
        "shim/hooks/dlsym.c",
        "5) == 0)) { return route_library_name(handle, name, caller);",
        "5) == 0)) {",
    ),
    Mutant(
        "a-replay-fetches",
        "graphs",
        "shim/hooks/graph.c",
        "replay_add_footprint(work->graph, footprint);",
        "",
    ),
    Mutant(
        "an-operand-does-not-hold-the-tensor-before",
        "cudnn",
        "shim/hooks/launch.c",
        "library_call_drop_known(thread.call, footprint, first);",
        "",
    ),
    Mutant(
        "clean-pages-can-be-turned-off",
        "clean",
        "shim/process/process.c",
        "options->clean_pages == CLEAN_PAGES_ON",
        "true",
    ),
]
