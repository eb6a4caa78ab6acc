#include "core/pager/liveness/lifetimes.h"

#include <stdlib.h>
#include <utlist.h>

enum { RECENT_DEFERRED_FREES = 32 };

struct thread_state *pager_add_thread(struct pager *pager) {
    ASSERT_LOCKED();
    struct thread_state *thread = calloc(1, sizeof *thread);
    if (thread != NULL) {
        DL_APPEND(pager->threads, thread);
    }
    return thread;
}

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

/* Looks at each thread's `newest` deferred frees only. */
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

/* For a deferred free that cannot be kept until its grace ends: its bytes stay live for good. */
static void revive_oldest(struct pager *pager, struct thread_state *thread) {
    const struct deferred_free *deferred = deferred_at(thread, 0);
    if (deferred->start < deferred->end) {
        extents_revive(&space_at(pager, deferred->start)->extents, deferred->start, deferred->end);
    }
    end_oldest_grace(pager, thread);
}

void pager_remove_thread(struct pager *pager, struct thread_state *thread) {
    ASSERT_LOCKED();
    while (thread->deferred_count > 0) {
        revive_oldest(pager, thread);
    }
    DL_DELETE(pager->threads, thread);
    free(thread->claims.items);
    free(thread);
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

void pager_tensor_born(struct pager *pager, uint64_t start, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    if (space != NULL &&
        extents_assign(&space->extents, start, start + size_bytes, EXTENT_TENSOR)) {
        space->tensor_bytes += size_bytes;
        space->most_tensor_bytes = MAX(space->most_tensor_bytes, space->tensor_bytes);
        FOR_EACH_PAGE (page, &space->pages, start, start + size_bytes) {
            uint64_t bytes = pages_overlap(&space->pages, page, start, start + size_bytes);
            pages_renew(&space->pages, page, bytes == space->pages.view.page_bytes);
        }
    }
}

void pager_tensor_freed(struct pager *pager, struct thread_state *thread, uint64_t start,
                        uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, start) : NULL;
    uint64_t end = start + size_bytes;
    if (extent == NULL || thread == NULL || end > extent->allocation->end) {
        return;
    }
    space->tensor_bytes = saturating_sub(space->tensor_bytes, size_bytes);
    hints_remove_all(&space->hints, start, end);
    history_add_death(space->history, &extent->usage);
    /* Bytes that were given out again follow their latest free, and not an earlier one. */
    if (pages_at(&space->pages, start)->deferred_frees > 0) {
        end_grace_within(pager, start, end, RECENT_DEFERRED_FREES);
    }
    lifetimes_defer_free(pager, thread, start, end, false);
    extents_assign(&space->extents, start, end, EXTENT_FREED);
}

void lifetimes_launched(struct pager *pager, struct thread_state *thread) {
    thread->launches++;
    while (thread->deferred_count > 0 && deferred_at(thread, 0)->last_launch <= thread->launches) {
        end_oldest_grace(pager, thread);
    }
}

/* A long-running kernel may have been told of tensors that are younger than itself. */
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
