#include "core/cache/mover.h"

/* Enough copies are timed to know the link's rate. */
enum { FIRST_TIMED = 16, THEN_TIMED_EVERY = 128 };

static uint64_t in_flight(const struct move_queue *queue) {
    return queue->started - queue->ended;
}

/* Each move in flight ties up a second frame, which a small cache can ill spare. */
bool mover_has_room(const struct mover *mover, enum tier toward) {
    return in_flight(&mover->toward[toward]) <
           MIN(MOVER_DEPTH, 2 + mover->pages->view.capacity / 64);
}

bool mover_is_idle(const struct mover *mover) {
    return in_flight(&mover->toward[TIER_DEVICE]) + in_flight(&mover->toward[TIER_HOST]) == 0;
}

static bool queue_copy(struct mover *mover, struct move_queue *queue, uint64_t to, uint64_t from) {
    enum tier toward = (enum tier)(queue - mover->toward);
    uint64_t size_bytes = mover->pages->view.page_bytes;
    bool is_timed = queue->started < FIRST_TIMED || queue->started % THEN_TIMED_EVERY == 0 ||
                    mover->stopwatch.listener != NULL;
    uint64_t lap = is_timed ? stopwatch_start(&mover->stopwatch, queue->lane.stream,
                                              (enum lap_kind)toward, size_bytes)
                            : 0;
    bool queued = mover->pages->frames.gpu->copy(queue->lane.stream, to, from, size_bytes);
    stopwatch_stop(&mover->stopwatch, queued ? queue->lane.stream : NULL, lap);
    if (queued) {
        mover->on_copy(from, from + size_bytes, toward);
    }
    return queued;
}

static bool start_copy(struct mover *mover, struct page *page, struct frame *target) {
    struct pages *pages = mover->pages;
    const struct gpu *gpu = pages->frames.gpu;
    struct move_queue *queue = &mover->toward[target->tier];
    queue->lane.stream = gpu->copy_stream(pages->frames.device, target->tier);
    uint64_t to = frames_stage(&pages->frames, target);
    if (queue->lane.stream == NULL || to == 0 || !mover_has_room(mover, target->tier) ||
        !pages_map(pages, page) || !queue_copy(mover, queue, to, pages_address(pages, page))) {
        return false;
    }
    page->move = &queue->moves[queue->started++ % MOVER_DEPTH];
    *page->move = (struct move){.page = page, .target = target};
    queue->active++;
    queue->moved_bytes += pages->view.page_bytes;
    lane_add_work(&queue->lane, queue->started);
    lane_fence(&queue->lane, gpu, true);
    pages_refile(pages, page);
    return true;
}

bool mover_start(struct mover *mover, struct page *page) {
    struct pages *pages = mover->pages;
    enum tier toward = page_is_on(page, TIER_HOST) ? TIER_DEVICE : TIER_HOST;
    struct frame *target = frames_take(&pages->frames, toward);
    if (target == NULL) {
        return false;
    }
    bool live = page_is_live(page);
    if (live ? start_copy(mover, page, target)
             : pages_set_frame(pages, page, target, toward == TIER_DEVICE)) {
        mover->skipped_bytes += live ? 0 : pages->view.page_bytes;
        return true;
    }
    frames_give(&pages->frames, target);
    return false;
}

static void end_oldest(struct mover *mover, struct move_queue *queue) {
    struct pages *pages = mover->pages;
    struct move *move = &queue->moves[queue->ended++ % MOVER_DEPTH];
    struct page *page = move->page;
    page->move = NULL;
    queue->active -= !move->given_up;
    if (move->given_up || !pages_set_frame(pages, page, move->target, true)) {
        frames_give(&pages->frames, move->target);
        pages_refile(pages, page);
    }
}

void mover_poll(struct mover *mover) {
    const struct gpu *gpu = mover->pages->frames.gpu;
    mover->broken = false;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct move_queue *queue = &mover->toward[tier];
        lane_fence(&queue->lane, gpu, true);
        mover->broken |= !lane_poll(&queue->lane, gpu);
        while (in_flight(queue) > 0 && queue->ended + 1 < lane_pending_seq(&queue->lane)) {
            end_oldest(mover, queue);
        }
    }
}

void mover_give_up(struct mover *mover, struct page *page) {
    if (page_is_moving(page)) {
        page->move->given_up = true;
        mover->toward[page->move->target->tier].active--;
        mover->given_up++;
        pages_refile(mover->pages, page);
    }
}

void mover_give_up_all(struct mover *mover) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct move_queue *queue = &mover->toward[tier];
        for (uint64_t number = queue->ended; number < queue->started; number++) {
            mover_give_up(mover, queue->moves[number % MOVER_DEPTH].page);
        }
    }
}

void mover_reset(struct mover *mover) {
    mover_give_up_all(mover);
    for (enum tier tier = 0; tier < TIERS; tier++) {
        lane_clear(&mover->toward[tier].lane, mover->pages->frames.gpu);
    }
    mover_poll(mover);
}
