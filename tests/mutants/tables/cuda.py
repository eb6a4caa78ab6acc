"""The mutants of the shim's use of the driver."""

from mutant import Mutant

MUTANTS = [
    # Safety guards
    Mutant(
        "a-job-that-fits-is-offered-no-workspace",
        "cudnn_workspace",
        "shim/cuda/context/limits.c",
        "facts.overflows ? saturating_sub(granted_bytes, told.free_bytes) : 0",
        "saturating_sub(granted_bytes, told.free_bytes)",
    ),
    Mutant(
        "captures-end-with-their-stream",
        "endings",
        "shim/cuda/context/streams.c",
        "while (stream->captures > 0)",
        "while (false)",
    ),
    Mutant(
        "closed-streams-are-reaped",
        "endings",
        "shim/cuda/context/streams.c",
        "if (closed_count == 0)",
        "if (true)",
    ),
    Mutant(
        "copies-of-host-pages-are-staged",
        "transfers",
        "shim/cuda/copy/staged_copy.c",
        "return is_needed &&",
        "return false &&",
    ),
    Mutant(
        "copies-stay-in-bounds",
        "budgets",
        "shim/cuda/copy/transfer.c",
        "if (!is_in_bounds(&transfer))",
        "if (false)",
    ),
    Mutant(
        "an-unmapped-handle-keeps-its-claim",
        "ranks",
        "shim/cuda/device/host_frames.c",
        "+ unmapped_bytes,",
        ",",
    ),
    Mutant(
        "the-ipc-thread-outlives-a-shortage",
        "ipc_server",
        "shim/cuda/ipc/export.c",
        "return errno != EBADF &&",
        "return errno != EMFILE &&",
    ),
    Mutant(
        "a-loan-waits-for-the-last-importer",
        "ipc_server",
        "shim/cuda/ipc/loans.c",
        "other == NULL &&",
        "",
    ),
    Mutant(
        "a-loan-ends-with-a-death",
        "ipc_server",
        "shim/cuda/ipc/loans.c",
        "&& has_ended(importer)",
        "&& false",
    ),
    Mutant(
        "mappings-keep-memory-counted",
        "passed_through",
        "shim/cuda/memory/handles.c",
        "memory->references + memory->mappings == 0",
        "memory->references == 0",
    ),
    Mutant(
        "set-access-is-retried",
        "harm",
        "shim/cuda/probe/frame_kind.c",
        "retries < MOST_RETRIES",
        "false",
    ),
    Mutant(
        "a-pool-that-keeps-memory-keeps-the-grace",
        "lifetimes",
        "shim/cuda/submit/waiting.c",
        "!pools_keep_memory()",
        "true",
    ),
    # Speed mechanisms
    Mutant(
        "the-limit-grows",
        "shared_card",
        "shim/cuda/context/limits.c",
        "limit_bytes + headroom_bytes < room_bytes",
        "false",
    ),
    Mutant(
        "the-limit-shrinks",
        "shared_card",
        "shim/cuda/context/limits.c",
        "limit_bytes + headroom_bytes / 2 > room_bytes",
        "false",
    ),
    Mutant(
        "a-job-that-fits-may-use-the-headroom",
        "shared_card",
        "shim/cuda/context/limits.c",
        "bool may_borrow =",
        "bool may_borrow = false &&",
    ),
    Mutant(
        "moves-during-a-pageable-copy",
        "speed",
        "shim/cuda/copy/transfer.c",
        "thread.is_under_pressure && writes_pageable(first)",
        "false",
    ),
    Mutant(
        "reading-out-does-not-fetch", "speed", "shim/cuda/copy/transfer.c", ": COPIES_OUT", ": USES"
    ),
    Mutant(
        "the-digest-depends-on-position",
        "clean",
        "shim/cuda/kernels/digest_kernel.c",
        "getentropy((char *)&process_key + done, 256) == 0",
        "true",
    ),
    Mutant(
        "pinned-memory-goes-in-time",
        "host_memory",
        "shim/cuda/memory/memory.c",
        "decay_thread_start();",
        "",
    ),
    Mutant(
        "the-probe-checks-the-digests",
        "clean",
        "shim/cuda/probe/digests.c",
        "digests_differ(&memory->digests[piece], &expected)",
        "false",
    ),
    Mutant(
        "moves-go-on-while-the-program-waits",
        "speed",
        "shim/cuda/submit/waiting.c",
        "pager_drive_unlocking(process.pager, is_pending, thing);",
        "",
    ),
]
