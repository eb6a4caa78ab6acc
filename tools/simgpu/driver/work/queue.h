/* Asynchronous execution on the virtual clock.
 *
 * Submitted work does nothing until something depends on it: a wait, a query, or a
 * full queue. That is the latest legal moment, at which a missing wait shows. With a
 * seed, work also runs early at random. Either way it is timed as if it had started
 * when it could. */
#ifndef SIMGPU_QUEUE_H
#define SIMGPU_QUEUE_H

#include "memory/space.h"

struct op;

struct op_type {
    /* Moves `time_ns` from the op's start to its end. False if it cannot finish yet. */
    bool (*run)(struct op *op, struct toucher *toucher, uint64_t *time_ns);
    void (*cloned)(struct op *op);                     /* optional: take new references */
    void (*destroyed)(struct op *op);                  /* optional: drop them */
    void (*submitted)(struct op *op, CUstream stream); /* optional */
};

/* The head of every kind of work. What follows it must be safe to copy. */
struct op {
    const struct op_type *type;
    struct op *next;
    size_t size_bytes;
    uint64_t serial;
    uint64_t submitted_ns;
    bool is_uncomputed; /* a kernel whose results simgpu makes up */
    bool is_operators;  /* it was submitted inside an operator (work/operators.h) */
    bool has_node_type; /* it was added to a graph by hand, and not captured */
    CUgraphNodeType node_type;
};

/* A point in a stream. */
struct mark {
    CUstream stream;
    unsigned references;
    bool reached;
    uint64_t time_ns;
};

struct CUstream_st {
    CUstream next;
    CUstream next_busy;
    CUcontext context;
    unsigned flags;
    int priority;
    bool destroyed;
    struct op *head, *tail;
    size_t depth;
    uint64_t end_ns;        /* of the last op that ran */
    uint64_t last_serial;   /* of the last op submitted */
    uint64_t legacy_serial; /* how far it is ordered with the legacy stream, */
    uint64_t joined_serial; /* and the legacy stream with it */
    struct capture *capture;
    bool capture_unjoined;
};

static inline bool queue_is_busy(CUstream stream) {
    return stream->head != NULL || stream->end_ns > sim.stats.clock_ns;
}

void *op_create(const struct op_type *type, size_t size_bytes);
struct op *op_clone(const struct op *op);
void op_destroy(struct op *op);

void queue_append(CUstream stream, struct op *op);
struct mark *queue_mark(CUstream stream);
void queue_follow(CUstream stream, struct mark *mark);
void mark_release(struct mark *mark);

/* Called on entry to the driver. */
void queue_tick(bool only_polls);
bool queue_poll(CUstream stream, struct mark *mark);
/* Blocks the host until the mark, or if it is NULL until the stream is empty. */
void queue_wait(CUstream stream, const struct mark *mark);
/* NULL means every context. */
void queue_wait_context(CUcontext context);
/* Runs what can run in the stream, without the host waiting for it. */
void queue_run_ahead(CUstream stream);
/* Runs the stream's work that starts by then. */
void queue_run_until(CUstream stream, uint64_t limit_ns);
/* Blocks the host while the stream is full. */
void queue_throttle(CUstream stream);

#endif
