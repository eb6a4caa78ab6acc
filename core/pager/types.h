/* The records that the pager shares with its callers. They are apart from pager.h so that the
 * pager's inner layers can use them without being able to call its entry points. */
#ifndef MEMSHIM_CORE_PAGER_TYPES_H
#define MEMSHIM_CORE_PAGER_TYPES_H

#include "core/budget.h"
#include "core/footprint.h"
#include "core/gpu.h"

struct pager;
struct policy;
struct steps;
/* One of the program's threads. Every function that takes a thread_state accepts NULL. */
struct thread_state;
/* How much of a stream's work is done. */
struct tracker;

struct pager_setup {
    uint64_t deadline_ns;
    bool overlaps;     /* pages may move while bounded work runs */
    bool keeps_copies; /* of fetched pages, on the host */
    bool verifies;
};

enum span_kind {
    SPAN_COPY_TO_DEVICE = TIER_DEVICE,
    SPAN_COPY_TO_HOST = TIER_HOST,
    SPAN_STALL,
    SPAN_UNBOUNDED_STALL,
    SPAN_MARK, /* an instant, for the trace */
    SPAN_STEP, /* an instant at the end of a step */
    /* The span listener is not told of the kinds below. */
    /* The program's launch. The span's bytes are the host bytes that the launch uses in place if it
     * is a sample of the in-place transfer rate, and otherwise 0. */
    SPAN_LAUNCH,
    SPAN_REMAP,      /* the calls that end a move, timed on a stream that is idle */
    SPAN_PINNING,    /* an allocation that goes to the host, timed in the same way */
    SPAN_DIGEST,     /* one digest kernel, which may queue behind the program's kernels */
    SPAN_COLLECTIVE, /* NCCL's kernel, including its wait for the other ranks */
    SPAN_KINDS,
};

enum { SPAN_NOTES = 9 };

/* A stretch of a stream, timed on the GPU's clock. */
struct timed_span {
    enum span_kind kind;
    uint64_t bytes;
    uint64_t notes[SPAN_NOTES]; /* for whoever reads the span */
};

typedef void span_listener(int device, const struct timed_span *span, uint64_t start_ns,
                           uint64_t duration_ns);

enum mismatch_kind { MISMATCH_WRITTEN_IN_MOVE, MISMATCH_CAME_BACK_CHANGED };

/* What verification found: the first piece of a page that was not as it should have been. */
struct mismatch {
    enum mismatch_kind kind;
    uint64_t start, end;
    uint64_t since_seq; /* only later work can have changed it */
};

/* What verification has done. */
struct verified {
    uint64_t moved_bytes;    /* that nothing wrote during their move */
    uint64_t returned_bytes; /* that came back from the host as they had left */
    uint64_t poisoned_bytes;
};

/* Callbacks for moves, steps and mismatches. `on_span` may be NULL. If it is set, every copy is
 * timed, and not only a sample. */
struct listeners {
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    span_listener *on_span, *on_step;
    /* Called when verification finds a mismatch. No page moves afterward. */
    void (*on_mismatch)(const struct mismatch *mismatch);
};

struct stream_traits {
    bool own_thread_only; /* no other thread can record on it, so it is fenced at once */
    bool orders_others;   /* a late fence would hold up other streams */
};

/* The caller's; the pager only keeps it. */
struct allocation_owner {
    const void *context;
    void *pool;
};

struct graph_cost {
    uint64_t link_bytes; /* that its kernels send over PCIe by using host pages */
    /* The time that the graph's kernels take with all their pages on the device; 0 if unknown. */
    uint64_t resident_ns;
};

struct launch {
    struct tracker *tracker;
    struct thread_state *thread;
    int device;
    uint32_t signature; /* the same for the same kind of work */
    bool bounded;
    bool is_kernel;
    bool is_collective; /* it runs until the other ranks have launched theirs */
    /* A library has been given pointers for a kernel that the library has yet to launch. So this
     * launch does not count toward the grace period of freed tensors. */
    bool prolongs_grace;
    bool scanned;         /* set by the announcement */
    bool uses_lost_bytes; /* of a freed tensor; set once its footprint has been read */
    /* Set for a graph launch, whose footprint does not say how often each range is used. The pager
     * calls this function after it has finished fetching pages for the launch. */
    struct graph_cost (*cost_of_graph)(const void *graph);
    const void *graph;
    /* Set by the announcement: the step finder of the launch's device, to which the launch has been
     * added. NULL if the pager does not manage that device. */
    struct steps *step_finder;
    uint64_t own_span, collective_span; /* timed spans; private to the pager */
};

enum { TRIM_ACTIONS = 32 };

enum trim_trigger { TRIGGER_USAGE, TRIGGER_FRAGMENTATION, TRIGGER_REQUEST };

struct trim_action {
    enum trim_trigger trigger;
    uint64_t launch;
    uint64_t released_bytes[TIERS];
};

struct trim_log {
    uint64_t count, released_bytes;
    struct trim_action actions[TRIM_ACTIONS]; /* the latest, at their number modulo the size */
};

struct span_totals {
    uint64_t count, bytes, duration_ns;
};

#endif
