#include "core/pager/migrate/migrator.h"

/* Enough copies are timed to know PCIe's rate. */
enum { FIRST_TIMED = 16, THEN_TIMED_EVERY = 128 };

static uint64_t in_flight(const struct move_queue *queue) {
    return queue->started - queue->ended;
}

/* Each move in flight ties up a second frame, which a small space can ill spare. */
bool migrator_has_room(const struct migrator *migrator, enum tier toward) {
    return in_flight(&migrator->toward[toward]) <
           MIN(MIGRATOR_DEPTH, 2 + migrator->pages->view.capacity / 64);
}

bool migrator_is_idle(const struct migrator *migrator) {
    return in_flight(&migrator->toward[TIER_DEVICE]) + in_flight(&migrator->toward[TIER_HOST]) == 0;
}

static bool queue_copy(struct migrator *migrator, struct move_queue *queue, uint64_t to,
                       uint64_t from, uint64_t size_bytes) {
    enum tier toward = (enum tier)(queue - migrator->toward);
    bool is_timed = queue->started < FIRST_TIMED || queue->started % THEN_TIMED_EVERY == 0 ||
                    migrator->stopwatch.listener != NULL;
    uint64_t span = is_timed ? stopwatch_start(&migrator->stopwatch, queue->tracker.stream,
                                               (enum span_kind)toward, size_bytes)
                             : 0;
    bool queued = migrator->pages->frames.gpu->copy(queue->tracker.stream, to, from, size_bytes);
    stopwatch_stop(&migrator->stopwatch, queued ? queue->tracker.stream : NULL, span);
    return queued;
}

static bool start_copy(struct migrator *migrator, const struct page *page, struct frame *target) {
    struct pages *pages = migrator->pages;
    const struct gpu *gpu = pages->frames.gpu;
    struct move_queue *queue = &migrator->toward[target->tier];
    void *stream = gpu->copy_stream(pages->frames.device, target->tier);
    if (stream == NULL) {
        return false;
    }
    queue->tracker.stream = stream;
    uint64_t to = frames_stage(&pages->frames, target);
    uint64_t address = pages_address(pages, page);
    uint64_t from = page->mapped ? address : frames_stage(&pages->frames, page->frame);
    uint64_t offset = page->copy != NULL ? page->dirty_from : 0;
    uint64_t size_bytes = page->copy != NULL ? page->dirty_to - offset : pages->view.page_bytes;
    if (to == 0 || from == 0 || !migrator_has_room(migrator, target->tier) ||
        !queue_copy(migrator, queue, to + offset, from + offset, size_bytes)) {
        return false;
    }
    migrator->on_copy(address + offset, address + offset + size_bytes, target->tier);
    queue->moves[queue->started++ % MIGRATOR_DEPTH] = page;
    queue->moved_bytes += size_bytes;
    migrator->clean_bytes += pages->view.page_bytes - size_bytes;
    tracker_add_work(&queue->tracker, queue->started);
    tracker_fence(&queue->tracker, gpu, true);
    pages_begin_move(pages, page, target);
    return true;
}

bool migrator_discard(struct migrator *migrator, const struct page *page) {
    struct pages *pages = migrator->pages;
    if (page->allocations == 0) {
        return pages_unback(pages, page);
    }
    struct frame *promise = frames_promise(&pages->frames);
    bool done = promise != NULL && pages_swap_frame(pages, page, promise);
    if (promise != NULL && !done) {
        frames_give(&pages->frames, promise);
    }
    return done;
}

/* A frame that holds only dead bytes is taken before more memory is pinned. */
static struct frame *take_host_frame(struct migrator *migrator) {
    struct pages *pages = migrator->pages;
    const struct page *lender = pages->frames.tiers[TIER_HOST].idle == NULL
                                    ? pages_first_movable(pages, PAGES_LENDING)
                                    : NULL;
    if (lender != NULL) {
        migrator_discard(migrator, lender);
    }
    return frames_take(&pages->frames, TIER_HOST);
}

bool migrator_start(struct migrator *migrator, const struct page *page) {
    struct pages *pages = migrator->pages;
    if (page_is_clean(page)) {
        bool done = pages_revert(pages, page);
        migrator->clean_bytes += done ? pages->view.page_bytes : 0;
        return done;
    }
    if (page->copy != NULL) {
        return start_copy(migrator, page, page->copy);
    }
    bool copies = page_is_live(page) && !pages_is_promised(pages, page);
    struct frame *target = page_is_on(page, TIER_HOST) ? frames_take(&pages->frames, TIER_DEVICE)
                           : copies                    ? take_host_frame(migrator)
                                                       : frames_promise(&pages->frames);
    if (target == NULL) {
        return false;
    }
    if (copies ? start_copy(migrator, page, target) : pages_swap_frame(pages, page, target)) {
        migrator->skipped_bytes += copies ? 0 : pages->view.page_bytes;
        return true;
    }
    frames_give(&pages->frames, target);
    return false;
}

void migrator_poll(struct migrator *migrator) {
    const struct gpu *gpu = migrator->pages->frames.gpu;
    migrator->broken = false;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct move_queue *queue = &migrator->toward[tier];
        tracker_fence(&queue->tracker, gpu, true);
        migrator->broken |= !tracker_poll(&queue->tracker, gpu);
        while (in_flight(queue) > 0 && queue->ended + 1 < tracker_pending_seq(&queue->tracker)) {
            pages_end_move(migrator->pages, queue->moves[queue->ended++ % MIGRATOR_DEPTH]);
        }
    }
}

bool migrator_is_active_before(const struct migrator *migrator, const uint64_t started[TIERS]) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        const struct move_queue *queue = &migrator->toward[tier];
        for (uint64_t number = queue->ended; number < started[tier]; number++) {
            if (page_is_moving(queue->moves[number % MIGRATOR_DEPTH])) {
                return true;
            }
        }
    }
    return false;
}

void migrator_give_up_all(struct migrator *migrator) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct move_queue *queue = &migrator->toward[tier];
        for (uint64_t number = queue->ended; number < queue->started; number++) {
            pages_give_up_move(migrator->pages, queue->moves[number % MIGRATOR_DEPTH]);
        }
    }
}
