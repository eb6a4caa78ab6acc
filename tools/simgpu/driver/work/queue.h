/* Asynchronous execution on the virtual clock. Each stream is a queue of "ops", where an op is one
 * kernel, copy, event record, wait or other piece of stream work.
 *
 * Ops run lazily. A submitted op does nothing until something depends on it: a wait, a query, or a
 * full queue. That is the latest moment that CUDA allows, so a caller that forgets to synchronize
 * sees stale data or faults. With a non-zero SIMGPU_SEED, ops also run early at random. In both
 * cases an op is timed as if it had started as soon as it could.
 *
 * Running an op applies its effects and computes its end time, which may be ahead of the host's
 * clock. The host's clock catches up only when the host waits or spins. */
#ifndef SIMGPU_QUEUE_H
#define SIMGPU_QUEUE_H

#include "memory/space.h"

struct op;

/* The callbacks of one kind of op. */
struct op_type {
    /* Runs the op, and advances `*time_ns` from the op's start to its end. Returns false if the op
     * cannot finish yet, in which case it is called again later. */
    bool (*run)(struct op *op, struct toucher *toucher, uint64_t *time_ns);
    void (*cloned)(struct op *op);    /* optional; takes references for a new copy */
    void (*destroyed)(struct op *op); /* optional; drops the op's references */
    /* Optional; called once the op is on a stream's queue. */
    void (*submitted)(struct op *op, CUstream stream);
};

/* The first member of every kind of op. op_clone copies the whole enclosing struct with memcpy. */
struct op {
    const struct op_type *type;
    struct op *next;
    size_t size_bytes;     /* of the enclosing struct */
    uint64_t serial;       /* sim.serial at submission */
    uint64_t submitted_ns; /* the earliest time at which the op may start */
    bool is_uncomputed;    /* a kernel that is not executed, so its results are made up */
    bool in_operator;      /* submitted inside an operator (work/operators.h) */
    bool has_node_type;    /* added to a graph explicitly, so node_type is set */
    CUgraphNodeType node_type;
};

/* A point in a stream, as recorded by an event. `time_ns` is valid once `reached` is true. */
struct mark {
    CUstream stream;
    unsigned references;
    bool reached;
    uint64_t time_ns;
};

struct CUstream_st {
    CUstream next;      /* in the list of all streams */
    CUstream next_busy; /* in the list of streams with queued ops */
    CUcontext context;
    unsigned flags;
    int priority;
    bool destroyed;
    struct op *head, *tail;
    size_t depth;    /* the number of queued ops */
    uint64_t end_ns; /* when the last op that ran ends */
    /* The serial of the program's last op on this stream, for the implicit ordering with the legacy
     * stream. queue_append does not set this field, so the driver's own marks do not count. */
    uint64_t last_serial;
    /* This stream already waits for the legacy stream's ops up to this serial. */
    uint64_t legacy_serial;
    /* The legacy stream already waits for this stream's ops up to this serial. */
    uint64_t joined_serial;
    struct capture *capture; /* NULL unless the stream is capturing */
    bool capture_unjoined;   /* it has captured work that no other stream has waited for */
};

/* Returns whether the stream has queued ops, or an op that ends after the host's current time. */
static inline bool queue_is_busy(CUstream stream) {
    return stream->head != NULL || stream->end_ns > sim.stats.clock_ns;
}

/* Returns a zeroed struct of `size_bytes` that begins with a struct op of this type. */
void *op_create(const struct op_type *type, size_t size_bytes);
struct op *op_clone(const struct op *op);
void op_destroy(struct op *op);

/* Queues the op and takes ownership of it. Unlike stream_submit, this ignores stream capture and
 * the legacy stream's implicit ordering. */
void queue_append(CUstream stream, struct op *op);
/* Queues a mark and returns a reference to it, which the caller drops with mark_release. */
struct mark *queue_mark(CUstream stream);
/* Makes the stream's later ops wait until the mark is reached. */
void queue_follow(CUstream stream, struct mark *mark);
void mark_release(struct mark *mark);

/* Called on entry to the driver. Advances NCCL kernels, and runs ops early at random if there is a
 * seed. Unless `only_polls` is true, also restarts the detection of polling loops. */
void queue_tick(bool only_polls);
/* Returns whether the mark has been reached by the host's current time or, if `mark` is NULL,
 * whether the stream is idle. Repeated failed polls move the clock forward to the next change. The
 * lock may be released while an NCCL kernel waits for a peer. */
bool queue_poll(CUstream stream, struct mark *mark);
/* Blocks the host until the mark is reached or, if `mark` is NULL, until the stream is idle. The
 * lock may be released meanwhile. */
void queue_wait(CUstream stream, const struct mark *mark);
/* Blocks the host until the work already submitted to the context has ended. NULL means every
 * context. The lock may be released meanwhile. */
void queue_wait_context(CUcontext context);
/* Runs as many of the stream's ops as can run, without advancing the host's clock. If the stream is
 * blocked, also runs the other streams, since their ops may unblock it. */
void queue_run_ahead(CUstream stream);
/* Runs the stream's ops that start no later than `limit_ns`. */
void queue_run_until(CUstream stream, uint64_t limit_ns);
/* Blocks the host while the stream's queue is over its maximum depth. The lock may be released
 * meanwhile. */
void queue_throttle(CUstream stream);

#endif
