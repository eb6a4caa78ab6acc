/* The records that the pager shares with its callers. They are separate from pager.h so that the
 * pager's inner layers can use them without being able to call its entry points. pager.h defines
 * the terms. */
#ifndef MEMSHIM_CORE_PAGER_TYPES_H
#define MEMSHIM_CORE_PAGER_TYPES_H

#include "core/budget.h"
#include "core/footprint.h"
#include "core/gpu.h"

struct pager;
struct policy;
struct steps;
/* One of the program's threads. Every function that takes a thread_state accepts NULL, except
 * pager_remove_thread. */
struct thread_state;
/* The record of how much of one stream's work is done. */
struct tracker;

struct pager_setup {
    uint64_t deadline_ns; /* how long the pager waits without progress before it gives up */
    /* Enables pager_drive, which starts moves ahead of need while the GPU works. It is false with
     * MEMSHIM_OVERLAP=off, where the shim also declares every kernel unbounded. */
    bool overlaps;
    bool keeps_copies; /* a fetched page may keep its host frame as a host copy (memory/pages.h) */
    bool verifies;     /* MEMSHIM_VERIFY=on: the GPU checks every page that moves */
};

/* What a timed span measures. */
enum span_kind {
    SPAN_COPY_TO_DEVICE = TIER_DEVICE,
    SPAN_COPY_TO_HOST = TIER_HOST,
    SPAN_STALL,           /* a stream's wait for the pager, before or after bounded work */
    SPAN_UNBOUNDED_STALL, /* a stream's wait for the pager before unbounded work */
    SPAN_MARK,            /* an instant, for the trace */
    SPAN_STEP,            /* an instant that marks a step, or a phase of a step */
    /* The kinds below are not passed to any span_listener. */
    /* The program's launch. The span's bytes are the host bytes that the launch uses in place if it
     * is a sample of the in-place transfer rate, and otherwise 0. */
    SPAN_LAUNCH,
    SPAN_REMAP,      /* the driver calls that end a move, timed on an idle stream */
    SPAN_PINNING,    /* an allocation that goes to the host, timed in the same way */
    SPAN_DIGEST,     /* one digest kernel, which may queue behind the program's kernels */
    SPAN_COLLECTIVE, /* NCCL's kernel, including its wait for the other ranks */
    SPAN_KINDS,
};

enum { SPAN_NOTES = 9 };

/* An interval on a stream, timed on the GPU's clock. */
struct timed_span {
    enum span_kind kind;
    uint64_t bytes;
    uint64_t notes[SPAN_NOTES]; /* values that the span's creator passes to its reader */
};

/* Receives a span once its timing has been read. `start_ns` counts from the start of the first span
 * that was timed on the device. */
typedef void span_listener(int device, const struct timed_span *span, uint64_t start_ns,
                           uint64_t duration_ns);

/* Either a page was written during its move, or it came back from the host with other bytes than it
 * left with. */
enum mismatch_kind { MISMATCH_WRITTEN_IN_MOVE, MISMATCH_CAME_BACK_CHANGED };

/* A failure that verification found. The range is the page's first piece whose digest was wrong. */
struct mismatch {
    enum mismatch_kind kind;
    uint64_t start, end;
    uint64_t since_seq; /* only work with a higher sequence number can have changed the piece */
};

/* How many bytes verification has covered. */
struct verified {
    uint64_t moved_bytes;    /* found not to have been written during their move */
    uint64_t returned_bytes; /* found to have come back from the host unchanged */
    uint64_t poisoned_bytes; /* discarded, and then filled with NaNs to expose any later read */
};

/* Callbacks for moves, steps and mismatches. `on_span` may be NULL. If it is set, every copy is
 * timed, and not only a sample. */
struct listeners {
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    span_listener *on_span, *on_step;
    /* Called when verification finds a mismatch. No page moves afterward. */
    void (*on_mismatch)(const struct mismatch *mismatch);
};

/* What the pager must know to decide when to record a fence (a CUDA event) on a stream. */
struct stream_traits {
    /* Only the stream's own thread can record on it, so a fence follows each submission at once. */
    bool own_thread_only;
    /* The stream is the legacy default stream, where an event waits for and delays the other
     * blocking streams. So its fence is recorded as soon as work goes to another stream. */
    bool orders_others;
};

/* The context or memory pool that an allocation belongs to. The pager only stores these values for
 * its caller. */
struct allocation_owner {
    const void *context;
    void *pool;
};

struct graph_cost {
    uint64_t link_bytes; /* the bytes that the graph's kernels send over PCIe by using host pages */
    /* The time that the graph's kernels take with all their pages on the device; 0 if unknown. */
    uint64_t resident_ns;
};

/* One piece of work on its way through the pager: a kernel, copy, memset or graph launch. The
 * caller fills in the fields that are not marked as the pager's to set. */
struct launch {
    struct tracker *tracker;
    struct thread_state *thread;
    int device;
    uint32_t signature; /* a hash that is equal for the same kind of work, used to find the step */
    bool bounded;   /* the footprint covers all that the work can touch; the pager may clear this */
    bool is_kernel; /* only kernels count toward the grace period of freed tensors */
    bool is_collective; /* an NCCL kernel, which runs until the other ranks have launched theirs */
    /* A library has been given pointers for a kernel that the library has yet to launch. So this
     * launch does not count toward the grace period of freed tensors. */
    bool prolongs_grace;
    bool scanned; /* set by pager_announce_launch if the pager needs the launch's footprint */
    /* Set by the pager if the footprint names a freed tensor whose bytes were already discarded. */
    bool uses_lost_bytes;
    /* `graph` is NULL except for a graph launch, whose footprint does not say how often each range
     * is used. Under pressure, the pager calls this function for such a launch after fetching its
     * pages, to estimate the time lost by use in place. */
    struct graph_cost (*cost_of_graph)(const void *graph);
    const void *graph;
    /* Set by pager_announce_launch: the step finder of the launch's device, to which the launch has
     * been added. NULL if the pager does not manage that device. */
    struct steps *step_finder;
    uint64_t own_span, collective_span; /* the numbers of timed spans; private to the pager */
};

enum { TRIM_ACTIONS = 32 };

/* A *trim* is a release of unused memory that is logged for the report. A periodic trim has
 * TRIGGER_USAGE if the device was nearly full, and otherwise TRIGGER_FRAGMENTATION. TRIGGER_REQUEST
 * means that the program asked for the trim. */
enum trim_trigger { TRIGGER_USAGE, TRIGGER_FRAGMENTATION, TRIGGER_REQUEST };

struct trim_action {
    enum trim_trigger trigger;
    uint64_t launch; /* how many launches the program had made */
    uint64_t released_bytes[TIERS];
};

struct trim_log {
    uint64_t count, released_bytes;
    struct trim_action actions[TRIM_ACTIONS]; /* the latest trims; trim n is at n % TRIM_ACTIONS */
};

struct span_totals {
    uint64_t count, bytes, duration_ns;
};

#endif
