#include "work/queue.h"
#include "ranks/exchange.h"
#include "work/stream.h"

#include <stdlib.h>

#define NEVER UINT64_MAX

enum { QUEUE_DEPTH = 1024, SPIN_POLLS = 3, WATCHED_POLLS = 16 };

struct mark_op {
    struct op op;
    struct mark *mark;
};

static CUstream busy_streams;

/* Detects polling loops. It records the failed polls since the program last did anything else: each
 * mark or stream that was polled, how often, and the earliest time at which an answer can
 * change. */
static struct {
    const void *asked[WATCHED_POLLS];
    unsigned times[WATCHED_POLLS];
    unsigned count;
    uint64_t next_change_ns;
} spin;

void *op_create(const struct op_type *type, size_t size_bytes) {
    struct op *op = sim_alloc(size_bytes);
    op->type = type;
    op->size_bytes = size_bytes;
    return op;
}

struct op *op_clone(const struct op *op) {
    struct op *clone = memcpy(sim_alloc(op->size_bytes), op, op->size_bytes);
    clone->next = NULL;
    if (op->type->cloned != NULL) {
        op->type->cloned(clone);
    }
    return clone;
}

void op_destroy(struct op *op) {
    if (op->type->destroyed != NULL) {
        op->type->destroyed(op);
    }
    free(op);
}

void mark_release(struct mark *mark) {
    if (mark != NULL && --mark->references == 0) {
        free(mark);
    }
}

static void drop_mark(struct op *op) {
    mark_release(((struct mark_op *)op)->mark);
}

static bool run_mark(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)toucher;
    struct mark *mark = ((struct mark_op *)op)->mark;
    mark->reached = true;
    mark->time_ns = *time_ns;
    return true;
}

static bool run_follow(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)toucher;
    const struct mark *mark = ((struct mark_op *)op)->mark;
    *time_ns = MAX(*time_ns, mark->time_ns);
    return mark->reached;
}

static const struct op_type mark_type = {.run = run_mark, .destroyed = drop_mark};
static const struct op_type follow_type = {.run = run_follow, .destroyed = drop_mark};

void queue_append(CUstream stream, struct op *op) {
    op->serial = ++sim.serial;
    op->submitted_ns = sim.stats.clock_ns;
    if (stream->head == NULL) {
        stream->head = op;
        stream->next_busy = busy_streams;
        busy_streams = stream;
    } else {
        stream->tail->next = op;
    }
    stream->tail = op;
    stream->depth++;
    if (op->type->submitted != NULL) {
        op->type->submitted(op, stream);
    }
}

static void append_mark_op(CUstream stream, const struct op_type *type, struct mark *mark) {
    struct mark_op *op = op_create(type, sizeof *op);
    op->mark = mark;
    mark->references++;
    queue_append(stream, &op->op);
}

struct mark *queue_mark(CUstream stream) {
    struct mark *mark = sim_alloc(sizeof *mark);
    *mark = (struct mark){.stream = stream, .references = 1};
    append_mark_op(stream, &mark_type, mark);
    return mark;
}

void queue_follow(CUstream stream, struct mark *mark) {
    append_mark_op(stream, &follow_type, mark);
}

static void pop(CUstream stream) {
    struct op *op = stream->head;
    stream->head = op->next;
    stream->depth--;
    op_destroy(op);
    if (stream->head == NULL) {
        CUstream *link = &busy_streams;
        while (*link != stream) {
            link = &(*link)->next_busy;
        }
        *link = stream->next_busy;
    }
}

static uint64_t advance(CUstream stream, const struct mark *mark, uint64_t limit_ns);

/* Runs the stream's first op if the op starts by `limit_ns`. Returns 0 if the op ran. Otherwise
 * returns the time at which to try again, or NEVER if the op waits for something with no known
 * time, such as a host function. */
static uint64_t run_head(CUstream stream, uint64_t limit_ns) {
    struct op *op = stream->head;
    uint64_t time_ns = MAX(op->submitted_ns, stream->end_ns);
    if (time_ns > limit_ns) {
        return time_ns;
    }
    if (op->type == &follow_type) {
        const struct mark *mark = ((struct mark_op *)op)->mark;
        uint64_t later_ns = advance(mark->stream, mark, limit_ns);
        if (later_ns != 0) {
            return later_ns;
        }
    }
    struct toucher toucher = {
        .context = stream->context, .serial = op->serial, .in_operator = op->in_operator};
    bool finished = op->type->run(op, &toucher, &time_ns);
    space_touched_until(&toucher, finished ? time_ns : 0);
    if (!finished) {
        op->submitted_ns = sim.stats.clock_ns;
        return NEVER;
    }
    stream->end_ns = time_ns;
    pop(stream);
    return 0;
}

static uint64_t advance(CUstream stream, const struct mark *mark, uint64_t limit_ns) {
    uint64_t later_ns = 0;
    while (later_ns == 0 && (mark != NULL ? !mark->reached : stream->head != NULL)) {
        later_ns = run_head(stream, limit_ns);
    }
    return later_ns;
}

/* Like advance, but if the stream is blocked, runs the other streams too. An op that waits for a
 * value in memory may be unblocked by any of them. */
static uint64_t advance_with_help(CUstream stream, const struct mark *mark, uint64_t limit_ns) {
    uint64_t later_ns = advance(stream, mark, limit_ns);
    for (bool progress = later_ns == NEVER; progress;) {
        progress = false;
        later_ns = NEVER;
        for (CUstream other = busy_streams; other != NULL && !progress; other = other->next_busy) {
            uint64_t other_ns = run_head(other, limit_ns);
            progress = other_ns == 0;
            later_ns = MIN(later_ns, other_ns);
        }
        if (mark != NULL ? mark->reached : stream->head == NULL) {
            return 0;
        }
    }
    return later_ns;
}

void queue_tick(bool only_polls) {
    if (!only_polls) {
        spin.count = 0;
    }
    exchange_tick();
    while (sim.config.seed != 0 && busy_streams != NULL && sim_random() % 4 == 0) {
        CUstream stream = busy_streams;
        for (uint64_t skip = sim_random() % 8; skip > 0; skip--) {
            stream = stream->next_busy != NULL ? stream->next_busy : busy_streams;
        }
        run_head(stream, NEVER);
    }
}

/* A host that keeps polling the same things is spinning, and would continue until an answer
 * changes. After a few such polls, move its clock straight to that time. */
static void note_failed_poll(const void *asked, uint64_t change_ns) {
    spin.next_change_ns = spin.count == 0 ? change_ns : MIN(spin.next_change_ns, change_ns);
    unsigned i = 0;
    while (i < spin.count && spin.asked[i] != asked) {
        i++;
    }
    if (i == WATCHED_POLLS) {
        return;
    }
    if (i == spin.count) {
        spin.asked[spin.count++] = asked;
        spin.times[i] = 0;
    }
    if (++spin.times[i] == SPIN_POLLS) {
        sim.stats.clock_ns = MAX(sim.stats.clock_ns, spin.next_change_ns);
        spin.count = 0;
    }
}

static bool poll_now(CUstream stream, const struct mark *mark) {
    uint64_t later_ns = advance_with_help(stream, mark, sim.stats.clock_ns);
    if (later_ns == NEVER) {
        /* This poll costs no virtual time, because the number of such polls depends on real
         * time. */
        return false;
    }
    later_ns = later_ns != 0 ? later_ns : mark != NULL ? mark->time_ns : stream->end_ns;
    bool done = later_ns <= sim.stats.clock_ns;
    sim_spend_us(1);
    if (done) {
        spin.count = 0;
    } else {
        note_failed_poll(mark != NULL ? (const void *)mark : stream, later_ns);
    }
    return done;
}

/* Holds a reference to the mark, because another thread may release it during call_pause. */
bool queue_poll(CUstream stream, struct mark *mark) {
    if (mark != NULL) {
        mark->references++;
    }
    while (exchange_any_queued() && advance(stream, mark, sim.stats.clock_ns) == NEVER &&
           exchange_awaits_lagging_peer()) {
        call_pause();
        exchange_tick();
    }
    bool is_done = poll_now(stream, mark);
    mark_release(mark);
    return is_done;
}

void queue_wait(CUstream stream, const struct mark *mark) {
    while (advance_with_help(stream, mark, NEVER) != 0) {
        call_pause();
    }
    sim.stats.clock_ns = MAX(sim.stats.clock_ns, mark != NULL ? mark->time_ns : stream->end_ns);
}

/* Waits only for work that was submitted before the call, because other threads may keep
 * submitting. */
void queue_wait_context(CUcontext context) {
    struct mark **marks = NULL;
    size_t count = 0;
    for (CUstream stream = stream_first(); stream != NULL; stream = stream->next) {
        if ((context == NULL || stream->context == context) && queue_is_busy(stream)) {
            marks = sim_resize(marks, (count + 1) * sizeof(void *));
            marks[count++] = queue_mark(stream);
        }
    }
    for (size_t i = 0; i < count; i++) {
        queue_wait(marks[i]->stream, marks[i]);
        mark_release(marks[i]);
    }
    free(marks);
}

void queue_run_ahead(CUstream stream) {
    advance_with_help(stream, NULL, NEVER);
}

void queue_run_until(CUstream stream, uint64_t limit_ns) {
    advance(stream, NULL, limit_ns);
}

void queue_throttle(CUstream stream) {
    while (stream->depth > QUEUE_DEPTH) {
        if (run_head(stream, NEVER) == 0) {
            sim.stats.clock_ns = MAX(sim.stats.clock_ns, stream->end_ns);
        } else if (advance_with_help(stream, NULL, NEVER) != 0) {
            call_pause();
        }
    }
}
