#include "core/pager/launch.h"

enum { RETRY_REFUSED_FRAMES_LAUNCHES = 4096, LEAD_LAUNCHES = 32 };

#define FOR_EACH_CLAIM(item, footprint)                  \
    for (const struct claim *item = (footprint)->claims; \
         (item) < (footprint)->claims + (footprint)->count; (item)++)

/* Walks the pages of a footprint's spans; it can rest between steps. */
struct cursor {
    const struct claim *claim;
    struct page *page;
};

bool launch_announce(struct pager *pager, struct launch *launch) {
    struct space *home = pager->spaces[launch->device];
    launch->scanned = pager_under_pressure(pager);
    if (home != NULL) {
        history_add_launch(home->history, launch->signature, launch->scanned);
        home->pages.view.now = home->history->steps.now;
        home->pages.view.period = history_period(home->history);
        if (home->pages.view.now % RETRY_REFUSED_FRAMES_LAUNCHES == 0) {
            frames_forget_refusals(&home->pages.frames);
            if (launch->scanned &&
                frames_available(&home->pages.frames, TIER_HOST) < SPARE_FRAMES) {
                pager_review_host_limit(pager);
            }
        }
    }

    if (launch->scanned) {
        footprint_begin(launch->footprint, pager, launch->device, true);
    }
    return launch->scanned;
}

/* Keeps the used pages from being chosen as victims, and tells the policy of their use.
 * Returns how many are on the host. */
static uint32_t hold_pages(const struct footprint *footprint) {
    uint32_t missing = 0;
    FOR_EACH_CLAIM(claim, footprint) {
        if (claim->crossings == MAY_TOUCH) {
            continue;
        }
        struct space *space = claim->space;
        struct pages *pages = &space->pages;
        FOR_EACH_PAGE (page, pages, claim->start, claim->end) {
            bool covers = claim->is_whole && pages_overlap(pages, page, claim->start, claim->end) ==
                                                 pages->view.page_bytes;
            if (page->holds++ == 0 && !page_is_live(page)) {
                pages_refile(pages, page);
            }
            if (page_is_on(page, TIER_DEVICE)) {
                migrator_give_up(&space->migrator, page);
                space->hits++;
            } else {
                space->misses++;
                missing += !page_is_moving(page);
            }
            page->next_use = covers ? claim->next_use : extents_next_use(&space->extents, page);
            pages_note_use(pages, page);
        }
    }
    return missing;
}

static bool cursor_next(struct cursor *cursor, const struct footprint *footprint) {
    if (cursor->page != NULL &&
        cursor->page != pages_at(&cursor->claim->space->pages, cursor->claim->end - 1)) {
        cursor->page++;
        return true;
    }
    cursor->claim = cursor->claim == NULL ? footprint->claims : cursor->claim + 1;
    if (cursor->claim == footprint->claims + footprint->count) {
        return false;
    }
    cursor->page = pages_at(&cursor->claim->space->pages, cursor->claim->start);
    return true;
}

static bool is_worth_fetching(const struct claim *claim, const struct page *page) {
    struct pages *pages = &claim->space->pages;
    if (pages->policy_state == NULL) {
        return false;
    }
    uint64_t link_bytes = pages_overlap(pages, page, claim->start, claim->end) * claim->crossings;
    return !page_is_live(page) || pages->policy->leaves_in_place == NULL ||
           !pages->policy->leaves_in_place(pages->policy_state, pages_number(pages, page),
                                           link_bytes);
}

/* Moves ahead would only lengthen an unbounded launch's wait. A launch that still needs frames
 * has first call on them, so it lets moves ahead start only after its own attempt. */
static bool wait_a_little(struct pager *pager, const struct launch *launch, struct wait *wait) {
    if (launch->bounded && (wait->changed || wait->since_ns == 0) &&
        launch->footprint->home != NULL) {
        reclaim_move_ahead(launch->footprint->home);
    }
    return pager_wait(pager, wait);
}

static void start_fetches(struct pager *pager, const struct launch *launch, uint32_t missing,
                          struct wait *wait) {
    struct cursor cursor = {0};
    while (missing > 0 && cursor_next(&cursor, launch->footprint)) {
        struct page *page = cursor.page;
        if (cursor.claim->crossings == MAY_TOUCH || !page_is_on(page, TIER_HOST) ||
            page_is_moving(page)) {
            continue;
        }
        enum progress progress =
            is_worth_fetching(cursor.claim, page) ? PROGRESS_LATER : PROGRESS_MADE;
        while (progress == PROGRESS_LATER && page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
            progress = reclaim_fetch(cursor.claim->space, page, missing);
            if (progress == PROGRESS_LATER && !wait_a_little(pager, launch, wait)) {
                return;
            }
        }
        missing--;
    }
}

/* Rule 2. The lock is given up while waiting, so the last pass over the pages must find
 * none moving without having waited. */
static void finish_moves(struct pager *pager, const struct launch *launch, struct wait *wait) {
    for (bool waited = true; waited;) {
        waited = false;
        FOR_EACH_CLAIM(claim, launch->footprint) {
            struct migrator *migrator = &claim->space->migrator;
            if (migrator_is_idle(migrator)) {
                continue;
            }
            FOR_EACH_PAGE (page, &claim->space->pages, claim->start, claim->end) {
                while (page_is_moving(page)) {
                    waited = true;
                    if (page->move->target->tier == TIER_HOST ||
                        !wait_a_little(pager, launch, wait)) {
                        migrator_give_up(migrator, page);
                    }
                }
            }
        }
    }
}

/* Rules 1 and 7: maps what the work may touch, keeps it still, and counts it as written. */
static bool claim_pages(const struct footprint *footprint, uint64_t seq) {
    bool mapped = true;
    FOR_EACH_CLAIM(claim, footprint) {
        struct space *space = claim->space;
        struct pages *pages = &space->pages;
        if (claim->has_new) {
            extents_make_live(&space->extents, claim->start, claim->end);
        }
        FOR_EACH_PAGE (page, pages, claim->start, claim->end) {
            page->busy_seq = seq;
            mapped = mapped && (page->mapped || pages_map(pages, page));
            if (claim->crossings != MAY_TOUCH) {
                space->in_place_bytes += page_is_on(page, TIER_HOST)
                                             ? pages_overlap(pages, page, claim->start, claim->end)
                                             : 0;
                if (--page->holds == 0 && !page_is_live(page)) {
                    pages_refile(pages, page);
                }
            }
        }
    }
    return mapped;
}

/* Times how long the work's stream stands idle from now on. Returns the timed span, or 0. */
static uint64_t begin_stall(const struct launch *launch, bool may_stall) {
    return may_stall ? stopwatch_start(&launch->footprint->home->migrator.stopwatch,
                                       launch->tracker->stream,
                                       launch->bounded ? SPAN_STALL : SPAN_UNBOUNDED_STALL, 0)
                     : 0;
}

static void end_stall(const struct launch *launch, uint64_t span) {
    if (span != 0) {
        stopwatch_stop(&launch->footprint->home->migrator.stopwatch, launch->tracker->stream, span);
    }
}

static bool prepare(struct pager *pager, struct launch *launch) {
    const struct space *home = launch->footprint->home;
    struct wait wait = {0};
    launch->bounded = launch->bounded && !launch->footprint->incomplete;
    pager->pressured_launches++;
    pager->unbounded_launches += !launch->bounded;
    uint64_t misses_before = home != NULL ? home->misses : 0;
    uint32_t missing = hold_pages(launch->footprint);
    uint64_t span = begin_stall(
        launch, home != NULL && (home->misses > misses_before ||
                                 (!launch->bounded && !migrator_is_idle(&home->migrator))));
    if (missing > 0 && !pager->timeline.blind) {
        pager_poll(pager);
        start_fetches(pager, launch, missing, &wait);
    }
    if (launch->bounded) {
        finish_moves(pager, launch, &wait);
    } else {
        pager_finish_moves(pager, &wait);
    }
    bool mapped = claim_pages(launch->footprint, pager->timeline.seq + 1);
    FOR_EACH_SPACE(space, pager) {
        mapped = mapped && (launch->bounded || space_map_all(space));
    }
    end_stall(launch, span);
    return mapped;
}

enum status launch_begin(struct pager *pager, struct launch *launch) {
    bool mapped = !launch->scanned || prepare(pager, launch);
    uint64_t seq = timeline_begin(&pager->timeline, launch->tracker);
    if (!mapped) {
        timeline_end(&pager->timeline, launch->tracker, false);
        return STATUS_NO_MEMORY;
    }
    if (!launch->bounded) {
        pager->timeline.unbounded_seq = seq;
    }
    if (!launch->scanned) {
        pager->timeline.unscanned_seq = seq;
    }
    if (!launch->bounded || !launch->scanned) {
        FOR_EACH_SPACE(space, pager) {
            extents_make_all_live(&space->extents);
        }
    }
    struct space *home = pager->spaces[launch->device];
    if (home != NULL) {
        *history_live_pages(home->history, home->pages.view.now) = home->pages.view.live_pages;
    }
    return STATUS_OK;
}

/* A host that ran far ahead would plan with pages that the GPU is still using, and frames that it
 * has yet to free, so the link would stand idle. It waits instead, and keeps the moves going. */
static void keep_pace(struct pager *pager) {
    const struct timeline *timeline = &pager->timeline;
    uint64_t seq = timeline->seq;
    struct wait wait = {.changed = true};
    while ((!wait.changed || pager_drive(pager)) && timeline->done_seq + LEAD_LAUNCHES < seq &&
           timeline_allows_remap(timeline) && pager_wait(pager, &wait)) {
    }
}

void launch_end(struct pager *pager, struct launch *launch) {
    timeline_end(&pager->timeline, launch->tracker, launch->scanned);
    if (launch->is_kernel && launch->thread != NULL) {
        lifetimes_launched(pager, launch->thread);
    }
    if (launch->scanned && launch->bounded) {
        /* The remap calls of moves in flight keep the host from its next launch. */
        const struct space *home = launch->footprint->home;
        uint64_t span = begin_stall(launch, home != NULL && !migrator_is_idle(&home->migrator));
        keep_pace(pager);
        end_stall(launch, span);
    }
}
