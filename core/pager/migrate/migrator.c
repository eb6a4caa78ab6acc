#include "core/pager/migrate/migrator.h"
#include "core/pager/migrate/stages.h"

static uint32_t queued_on(const struct migrator *migrator, enum lane lane) {
    return (uint32_t)(migrator->lanes[lane].queued - migrator->lanes[lane].finished);
}

/* Each move in flight occupies a second frame, so a device with few frames gets shorter queues. */
bool migrator_has_room(const struct migrator *migrator, enum tier toward) {
    uint32_t depth = MIN(MIGRATOR_DEPTH, 2 + migrator->pages->view.capacity / 64);
    return queued_on(migrator, (enum lane)toward) < depth &&
           migrator->in_flight[toward] < depth * (MOST_MOVES / TIERS / MIGRATOR_DEPTH);
}

bool migrator_is_idle(const struct migrator *migrator) {
    return migrator->started == migrator->ended;
}

uint32_t migrator_not_copying(const struct migrator *migrator, enum tier toward) {
    return migrator->in_flight[toward] - queued_on(migrator, (enum lane)toward);
}

static bool start_move(struct migrator *migrator, const struct page *page, struct frame *target) {
    enum tier toward = page_heading(page);
    if (!migrator_has_room(migrator, toward)) {
        return false;
    }
    struct move *move = migrator->moves;
    while (move->page != NULL) {
        move++;
    }
    *move = (struct move){.page = page,
                          .number = migrator->started,
                          .since_seq = migrator->pages->timeline->done_seq,
                          .toward = toward};
    if (!stages_begin(migrator, move, target)) {
        move->page = NULL;
        return false;
    }
    migrator->started++;
    migrator->in_flight[toward]++;
    stages_launch_digests(migrator);
    return true;
}

/* Starts a move into `target`, a frame that was taken for this move, or NULL if none was available.
 * Returns false, and gives the frame back, if the move cannot start. */
static bool start_move_into(struct migrator *migrator, const struct page *page,
                            struct frame *target) {
    bool has_started = target != NULL && start_move(migrator, page, target);
    if (target != NULL && !has_started) {
        frames_give(&migrator->pages->frames, target);
    }
    return has_started;
}

/* Like start_move_into, for a page that has no bytes to copy. */
static bool swap_into(struct pages *pages, const struct page *page, struct frame *target) {
    bool done = target != NULL && pages_swap_frame(pages, page, target);
    if (target != NULL && !done) {
        frames_give(&pages->frames, target);
    }
    return done;
}

bool migrator_discard(struct migrator *migrator, const struct page *page) {
    struct pages *pages = migrator->pages;
    return page->allocations == 0 ? pages_unback(pages, page)
                                  : swap_into(pages, page, frames_reserve(&pages->frames));
}

bool migrator_wants_poison(const struct migrator *migrator, const struct page *page) {
    return migrator->verifies && pages_is_reserved(migrator->pages, page) && page->has_discarded;
}

bool migrator_poison(struct migrator *migrator, const struct page *page, enum tier tier) {
    return start_move_into(migrator, page, frames_take(&migrator->pages->frames, tier));
}

void migrator_recover_host_frame(struct migrator *migrator) {
    struct pages *pages = migrator->pages;
    const struct page *donor = pages->frames.tiers[TIER_HOST].unused == NULL
                                   ? pages_first_movable(pages, PAGES_SPARE_HOST_FRAME)
                                   : NULL;
    if (donor != NULL) {
        migrator_discard(migrator, donor);
    }
}

static struct frame *take_host_frame(struct migrator *migrator) {
    migrator_recover_host_frame(migrator);
    return frames_take(&migrator->pages->frames, TIER_HOST);
}

static bool has_bytes_to_keep(const struct pages *pages, const struct page *page) {
    return page_is_live(page) && !pages_is_reserved(pages, page);
}

bool migrator_fetch_takes_move(const struct migrator *migrator, const struct page *page) {
    return page_is_live(page) || migrator->verifies;
}

static bool start_without_copy(struct migrator *migrator, const struct page *page) {
    struct pages *pages = migrator->pages;
    if (page_is_on(page, TIER_DEVICE)) {
        return swap_into(pages, page, frames_reserve(&pages->frames));
    }
    if (migrator->verifies && page->allocations > 0 && !pages_is_reserved(pages, page)) {
        migrator_discard(migrator, page);
    }
    return (migrator_wants_poison(migrator, page) &&
            migrator_poison(migrator, page, TIER_DEVICE)) ||
           swap_into(pages, page, frames_take(&pages->frames, TIER_DEVICE));
}

bool migrator_start(struct migrator *migrator, const struct page *page) {
    struct pages *pages = migrator->pages;
    if (page->copy != NULL) {
        /* A host copy counts as an unused frame, and other pages' reservations may need all of the
         * unused frames. */
        return frames_claim_one(&pages->frames, TIER_HOST) &&
               start_move(migrator, page, page->copy);
    }
    if (has_bytes_to_keep(pages, page)) {
        return start_move_into(migrator, page,
                               page_is_on(page, TIER_HOST)
                                   ? frames_take(&pages->frames, TIER_DEVICE)
                                   : take_host_frame(migrator));
    }
    bool has_started = start_without_copy(migrator, page);
    migrator->skipped_bytes += has_started ? pages->view.page_bytes : 0;
    return has_started;
}

/* Queues the move's next stage, or ends the move. A move that fails sets `broken`. Otherwise a
 * thread that is waiting for a free frame would start one failing move after another without
 * end. */
static void advance(struct migrator *migrator, struct move *move) {
    const struct page *page = move->page;
    const struct frame *old_frame = page->frame;
    bool was_moving = page_is_moving(page);
    if (was_moving && stages_advance(migrator, move)) {
        return;
    }
    uint64_t span = was_moving && migrator->ended % REMAP_TIMED_EVERY == 0
                        ? stages_start_timing_host(migrator, SPAN_REMAP)
                        : 0;
    pages_end_move(migrator->pages, page, move->toward == TIER_DEVICE && move->uses_copy);
    stages_stop_timing_host(migrator, span);
    migrator->broken |= was_moving && page->frame == old_frame;
    migrator->in_flight[move->toward]--;
    migrator->ended++;
    move->page = NULL;
}

void migrator_poll(struct migrator *migrator) {
    const struct gpu *gpu = migrator->pages->frames.gpu;
    migrator->broken = false;
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct lane_queue *queue = &migrator->lanes[lane];
        tracker_fence(&queue->tracker, gpu, true);
        migrator->broken |= !tracker_poll(&queue->tracker, gpu);
        while (queue->finished < queue->launched &&
               queue->finished + 1 < tracker_pending_seq(&queue->tracker)) {
            advance(migrator, queue->moves[queue->finished++ % MOST_MOVES]);
        }
    }
    stages_launch_digests(migrator);
}

bool migrator_is_active_before(const struct migrator *migrator, uint64_t started) {
    for (size_t i = 0; i < MOST_MOVES && !migrator_is_idle(migrator); i++) {
        const struct move *move = &migrator->moves[i];
        if (move->page != NULL && move->number < started && page_is_moving(move->page)) {
            return true;
        }
    }
    return false;
}

void migrator_give_up_all(struct migrator *migrator) {
    for (size_t i = 0; i < MOST_MOVES && !migrator_is_idle(migrator); i++) {
        if (migrator->moves[i].page != NULL) {
            pages_give_up_move(migrator->pages, migrator->moves[i].page);
        }
    }
}
