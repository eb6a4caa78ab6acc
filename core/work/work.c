#include "core/work/work.h"

enum { RETRY_REFUSED_FRAMES_LAUNCHES = 4096, LEAD_LAUNCHES = 32 };

#define FOR_EACH_SPAN(item, footprint)                 \
    for (const struct span *item = (footprint)->spans; \
         (item) < (footprint)->spans + (footprint)->count; (item)++)

/* Walks the pages of a footprint's spans; it can rest between steps. */
struct cursor {
    const struct span *span;
    struct page *page;
};

bool work_announce(struct manager *manager, struct work *work) {
    struct cache *home = manager->caches[work->device];
    work->scanned = manager_under_pressure(manager);
    if (home != NULL) {
        history_add_launch(home->history, work->signature, work->scanned);
        home->pages.view.now = home->history->steps.now;
        home->pages.view.period = history_period(home->history);
        if (home->pages.view.now % RETRY_REFUSED_FRAMES_LAUNCHES == 0) {
            frames_forget_refusals(&home->pages.frames);
            if (work->scanned && frames_available(&home->pages.frames, TIER_HOST) < SPARE_FRAMES) {
                manager_review_host_limit(manager);
            }
        }
    }

    if (work->scanned) {
        footprint_begin(work->footprint, manager, work->device, true);
    }
    return work->scanned;
}

/* Keeps the used pages from being chosen as victims, and tells the policy of their use.
 * Returns how many are on the host. */
static uint32_t hold_pages(const struct footprint *footprint) {
    uint32_t missing = 0;
    FOR_EACH_SPAN (span, footprint) {
        if (span->crossings == MAY_TOUCH) {
            continue;
        }
        struct cache *cache = span->cache;
        struct pages *pages = &cache->pages;
        FOR_EACH_PAGE (page, pages, span->start, span->end) {
            bool covers = span->is_whole && pages_overlap(pages, page, span->start, span->end) ==
                                                pages->view.page_bytes;
            if (page->holds++ == 0 && !page_is_live(page)) {
                pages_refile(pages, page);
            }
            if (page_is_on(page, TIER_DEVICE)) {
                mover_give_up(&cache->mover, page);
                cache->hits++;
            } else {
                cache->misses++;
                missing += !page_is_moving(page);
            }
            page->prospect = covers ? span->prospect : pieces_prospect(&cache->pieces, page);
            pages_note_use(pages, page);
        }
    }
    return missing;
}

static bool cursor_next(struct cursor *cursor, const struct footprint *footprint) {
    if (cursor->page != NULL &&
        cursor->page != pages_at(&cursor->span->cache->pages, cursor->span->end - 1)) {
        cursor->page++;
        return true;
    }
    cursor->span = cursor->span == NULL ? footprint->spans : cursor->span + 1;
    if (cursor->span == footprint->spans + footprint->count) {
        return false;
    }
    cursor->page = pages_at(&cursor->span->cache->pages, cursor->span->start);
    return true;
}

static bool is_worth_fetching(const struct span *span, const struct page *page) {
    struct pages *pages = &span->cache->pages;
    if (pages->policy_state == NULL) {
        return false;
    }
    uint64_t link_bytes = pages_overlap(pages, page, span->start, span->end) * span->crossings;
    return !page_is_live(page) || pages->policy->leaves_in_place == NULL ||
           !pages->policy->leaves_in_place(pages->policy_state, pages_number(pages, page),
                                           link_bytes);
}

/* Moves ahead would only lengthen an unbounded launch's wait. A launch that still needs frames
 * has first call on them, so it lets moves ahead start only after its own attempt. */
static bool wait_a_little(struct manager *manager, const struct work *work, struct wait *wait) {
    if (work->bounded && (wait->changed || wait->since_ns == 0) && work->footprint->home != NULL) {
        supply_move_ahead(work->footprint->home);
    }
    return manager_wait(manager, wait);
}

static void start_fetches(struct manager *manager, const struct work *work, uint32_t missing,
                          struct wait *wait) {
    struct cursor cursor = {0};
    while (missing > 0 && cursor_next(&cursor, work->footprint)) {
        struct page *page = cursor.page;
        if (cursor.span->crossings == MAY_TOUCH || !page_is_on(page, TIER_HOST) ||
            page_is_moving(page)) {
            continue;
        }
        enum progress progress =
            is_worth_fetching(cursor.span, page) ? PROGRESS_LATER : PROGRESS_MADE;
        while (progress == PROGRESS_LATER && page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
            progress = supply_fetch(cursor.span->cache, page, missing);
            if (progress == PROGRESS_LATER && !wait_a_little(manager, work, wait)) {
                return;
            }
        }
        missing--;
    }
}

/* Rule 2. The lock is given up while waiting, so the last pass over the pages must find
 * none moving without having waited. */
static void finish_moves(struct manager *manager, const struct work *work, struct wait *wait) {
    for (bool waited = true; waited;) {
        waited = false;
        FOR_EACH_SPAN (span, work->footprint) {
            struct mover *mover = &span->cache->mover;
            if (mover_is_idle(mover)) {
                continue;
            }
            FOR_EACH_PAGE (page, &span->cache->pages, span->start, span->end) {
                while (page_is_moving(page)) {
                    waited = true;
                    if (page->move->target->tier == TIER_HOST ||
                        !wait_a_little(manager, work, wait)) {
                        mover_give_up(mover, page);
                    }
                }
            }
        }
    }
}

/* Rules 1 and 7: maps what the work may touch, keeps it still, and counts it as written. */
static bool claim_pages(const struct footprint *footprint, uint64_t seq) {
    bool mapped = true;
    FOR_EACH_SPAN (span, footprint) {
        struct cache *cache = span->cache;
        struct pages *pages = &cache->pages;
        if (span->has_new) {
            pieces_make_live(&cache->pieces, span->start, span->end);
        }
        FOR_EACH_PAGE (page, pages, span->start, span->end) {
            page->busy_seq = seq;
            mapped = mapped && (page->mapped || pages_map(pages, page));
            if (span->crossings != MAY_TOUCH) {
                cache->in_place_bytes += page_is_on(page, TIER_HOST)
                                             ? pages_overlap(pages, page, span->start, span->end)
                                             : 0;
                if (--page->holds == 0 && !page_is_live(page)) {
                    pages_refile(pages, page);
                }
            }
        }
    }
    return mapped;
}

/* Times how long the work's stream stands idle from now on. Returns the lap, or 0. */
static uint64_t begin_stall(const struct work *work, bool may_stall) {
    return may_stall ? stopwatch_start(&work->footprint->home->mover.stopwatch, work->lane->stream,
                                       work->bounded ? LAP_STALL : LAP_UNBOUNDED_STALL, 0)
                     : 0;
}

static void end_stall(const struct work *work, uint64_t lap) {
    if (lap != 0) {
        stopwatch_stop(&work->footprint->home->mover.stopwatch, work->lane->stream, lap);
    }
}

static bool prepare(struct manager *manager, struct work *work) {
    const struct cache *home = work->footprint->home;
    struct wait wait = {0};
    work->bounded = work->bounded && !work->footprint->incomplete;
    manager->pressured_launches++;
    manager->unbounded_launches += !work->bounded;
    uint64_t misses_before = home != NULL ? home->misses : 0;
    uint32_t missing = hold_pages(work->footprint);
    uint64_t lap =
        begin_stall(work, home != NULL && (home->misses > misses_before ||
                                           (!work->bounded && !mover_is_idle(&home->mover))));
    if (missing > 0 && !manager->timeline.blind) {
        manager_poll(manager);
        start_fetches(manager, work, missing, &wait);
    }
    if (work->bounded) {
        finish_moves(manager, work, &wait);
    } else {
        manager_finish_moves(manager, &wait);
    }
    bool mapped = claim_pages(work->footprint, manager->timeline.seq + 1);
    FOR_EACH_CACHE (cache, manager) {
        mapped = mapped && (work->bounded || cache_map_all(cache));
    }
    end_stall(work, lap);
    return mapped;
}

enum status work_begin(struct manager *manager, struct work *work) {
    bool mapped = !work->scanned || prepare(manager, work);
    uint64_t seq = timeline_begin(&manager->timeline, work->lane);
    if (!mapped) {
        timeline_end(&manager->timeline, work->lane, false);
        return STATUS_NO_MEMORY;
    }
    if (!work->bounded) {
        manager->timeline.unbounded_seq = seq;
    }
    if (!work->scanned) {
        manager->timeline.unscanned_seq = seq;
    }
    if (!work->bounded || !work->scanned) {
        FOR_EACH_CACHE (cache, manager) {
            pieces_make_all_live(&cache->pieces);
        }
    }
    struct cache *home = manager->caches[work->device];
    if (home != NULL) {
        *history_live_pages(home->history, home->pages.view.now) = home->pages.view.live_pages;
    }
    return STATUS_OK;
}

/* A host that ran far ahead would plan with pages that the GPU is still using, and frames that it
 * has yet to free, so the link would stand idle. It waits instead, and keeps the moves going. */
static void keep_pace(struct manager *manager) {
    const struct timeline *timeline = &manager->timeline;
    uint64_t seq = timeline->seq;
    struct wait wait = {.changed = true};
    while ((!wait.changed || manager_drive(manager)) && timeline->done_seq + LEAD_LAUNCHES < seq &&
           timeline_allows_remap(timeline) && manager_wait(manager, &wait)) {
    }
}

void work_end(struct manager *manager, struct work *work) {
    timeline_end(&manager->timeline, work->lane, work->scanned);
    if (work->is_kernel && work->actor != NULL) {
        lifetimes_launched(manager, work->actor);
    }
    if (work->scanned && work->bounded) {
        /* The remap calls of moves in flight keep the host from its next launch. */
        const struct cache *home = work->footprint->home;
        uint64_t lap = begin_stall(work, home != NULL && !mover_is_idle(&home->mover));
        keep_pace(manager);
        end_stall(work, lap);
    }
}
