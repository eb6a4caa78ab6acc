#include "core/pager/liveness/lifetimes.h"

#include <utlist.h>

enum { RECENT_DEFERRED_FREES = 32 };

static void count_deferred(struct pager *pager, const struct deferred_free *deferred, int sign) {
    pages_add_deferred_free(&space_at(pager, deferred->start)->pages, deferred->start,
                            deferred->end, sign);
}

static void end_grace(struct pager *pager, struct deferred_free *deferred) {
    if (deferred->start < deferred->end) {
        count_deferred(pager, deferred, -1);
        deferred->end = deferred->start;
    }
}

/* Ends the grace period of the deferred frees within the range. It looks only at the last `newest`
 * deferred frees of each thread. */
static void end_grace_within(struct pager *pager, uint64_t start, uint64_t end, uint32_t newest) {
    struct thread_state *thread = NULL;
    DL_FOREACH (pager->threads, thread) {
        for (uint32_t i = thread->deferred_count - MIN(newest, thread->deferred_count);
             i < thread->deferred_count; i++) {
            if (deferred_at(thread, i)->start >= start && deferred_at(thread, i)->end <= end) {
                end_grace(pager, deferred_at(thread, i));
            }
        }
    }
}

static void end_oldest_grace(struct pager *pager, struct thread_state *thread) {
    end_grace(pager, deferred_at(thread, 0));
    thread->oldest = (thread->oldest + 1) % MOST_DEFERRED_FREES;
    thread->deferred_count--;
}

/* Removes the thread's oldest deferred free before its grace period is over. Its extents become
 * live again, so that the bytes are kept until the range is next freed or reused. A stream-ordered
 * free has left no extents, so its bytes are not kept. */
static void revive_oldest(struct pager *pager, struct thread_state *thread) {
    const struct deferred_free *deferred = deferred_at(thread, 0);
    if (deferred->start < deferred->end) {
        extents_revive(&space_at(pager, deferred->start)->extents, deferred->start, deferred->end);
    }
    end_oldest_grace(pager, thread);
}

void lifetimes_end_thread(struct pager *pager, struct thread_state *thread) {
    while (thread->deferred_count > 0) {
        revive_oldest(pager, thread);
    }
}

void lifetimes_defer_free(struct pager *pager, struct thread_state *thread, uint64_t start,
                          uint64_t end, bool is_unallocated) {
    if (thread->deferred_count == MOST_DEFERRED_FREES) {
        revive_oldest(pager, thread);
    }
    struct deferred_free *deferred = deferred_at(thread, thread->deferred_count++);
    *deferred =
        (struct deferred_free){start, end, thread->launches + GRACE_LAUNCHES, is_unallocated};
    count_deferred(pager, deferred, 1);
}

void lifetimes_launched(struct pager *pager, struct thread_state *thread) {
    thread->launches++;
    while (thread->deferred_count > 0 && deferred_at(thread, 0)->last_launch <= thread->launches) {
        end_oldest_grace(pager, thread);
    }
}

/* A long-running unbounded kernel may have been given pointers to tensors that were allocated after
 * its launch, and may have written them. */
void lifetimes_waited(struct pager *pager) {
    if (!timeline_is_done(&pager->timeline, pager->timeline.unbounded)) {
        FOR_EACH_SPACE (space, pager) {
            extents_make_all_live(&space->extents);
        }
    }
}

void lifetimes_forget(struct pager *pager, uint64_t start, uint64_t end) {
    end_grace_within(pager, start, end, MOST_DEFERRED_FREES);
}

void lifetimes_forget_recent(struct pager *pager, uint64_t start, uint64_t end) {
    end_grace_within(pager, start, end, RECENT_DEFERRED_FREES);
}

void lifetimes_forget_unallocated(struct pager *pager) {
    struct thread_state *thread = NULL;
    DL_FOREACH (pager->threads, thread) {
        for (uint32_t i = 0; i < thread->deferred_count; i++) {
            if (deferred_at(thread, i)->is_unallocated) {
                end_grace(pager, deferred_at(thread, i));
            }
        }
    }
}

bool lifetimes_find_deferred_frees(const struct pager *pager, uint64_t address, uint64_t *start,
                                   uint64_t *end) {
    bool found = false;
    struct thread_state *thread = NULL;
    DL_FOREACH (pager->threads, thread) {
        for (uint32_t i = 0; i < thread->deferred_count; i++) {
            const struct deferred_free *deferred = deferred_at(thread, i);
            if (deferred->start <= address && address < deferred->end) {
                *start = MIN(*start, deferred->start);
                *end = MAX(*end, deferred->end);
                found = true;
            }
        }
    }
    return found;
}
