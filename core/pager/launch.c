/* The entry points around each launch, copy and memset. pager.h shows the order of the calls.
 *
 * While the job fits, work is only numbered. Under pressure, the footprint is first turned into
 * claims (liveness/claims.h). The pager then holds the pages that the work uses, fetches those on
 * the host, waits for their moves, and claims every page that the work may touch. After the
 * submission, it keeps the host from running too far ahead of the GPU.
 *
 * `home` is the space of the device that runs the work, or NULL if that device is not managed. The
 * numbered safety rules are those of docs/architecture.md. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/liveness/revival.h"
#include "core/pager/pager.h"
#include "core/pager/placement/fetch.h"
#include "core/pager/placement/poison.h"
#include "core/pager/placement/prefetch.h"

bool pager_announce_launch(struct pager *pager, struct launch *launch) {
    ASSERT_LOCKED();
    struct space *home = pager->spaces[launch->device];
    state_update_capacities(pager);
    launch->scanned = any_space_under_pressure(pager);
    if (home != NULL) {
        history_add_launch(home->history, launch->signature, launch->scanned);
        launch->step_finder = &home->history->steps;
        home->pages.view.now = home->history->steps.now;
        home->pages.view.period = history_period(home->history);
        home->pages.view.is_erratic = history_is_erratic(home->history);
        if (launch->scanned && home->pages.view.now % REVIEW_LAUNCHES == 0) {
            pager_review_device_limit(pager, launch->device, 0);
            pace_follow_load(&home->pace, home->migrator.moved_bytes[TIER_DEVICE],
                             &home->pages.cleanliness.link_load);
        }
        if (home->pages.view.now % RETRY_REFUSED_FRAMES_LAUNCHES == 0) {
            frames_forget_refusals(&home->pages.frames);
            if (launch->scanned &&
                frames_available(&home->pages.frames, TIER_HOST) < SPARE_FRAMES) {
                pager_review_host_limit(pager);
            }
        }
    }
    return launch->scanned;
}

void pager_widen_footprint(const struct pager *pager, struct footprint *footprint) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        const struct pages *pages = &space->pages;
        FOR_EACH_REGION (region, pages) {
            uint64_t used = saturating_sub(MIN(pages->high_water, region->end), region->first);
            footprint_widen(footprint, region->start, region->start + (used << pages->shift) + 1);
        }
    }
}

/* Tells the policy of this use of the page, and predicts the next use. The policy's own record of
 * the page is exact where tensors have the same addresses in every step. If the policy has no
 * prediction, the next use comes from the history of the page's tensors. */
static struct next_use next_use_of(const struct claim *claim, const struct page *page) {
    struct pages *pages = &claim->space->pages;
    uint64_t bytes = pages_overlap(pages, page, claim->start, claim->end);
    if (pages->policy->learn_use == NULL) {
        return (struct next_use){0};
    }
    struct next_use recalled = pages->policy->learn_use(
        pages->policy_state, pages_number(pages, page), bytes * claim->use.passes);
    if (recalled.time != 0) {
        return recalled;
    }
    return claim->is_whole && bytes == pages->view.page_bytes
               ? claim->next_use
               : extents_next_use(&claim->space->extents, page);
}

/* Keeps the used pages from being evicted, and tells the policy of their use. Returns how many of
 * them are on the host, not yet moving and not already held. */
static uint32_t hold_pages(const struct claims *claims) {
    uint32_t missing = 0;
    FOR_EACH_CLAIM (claim, claims) {
        if (!claim_is_used(claim)) {
            continue;
        }
        struct space *space = claim->space;
        struct pages *pages = &space->pages;
        FOR_EACH_PAGE (page, pages, claim->start, claim->end) {
            pages_hold(pages, page, next_use_of(claim, page));
            if (page_is_on(page, TIER_DEVICE)) {
                space->hits++;
            } else {
                space->misses++;
                missing += !page_is_moving(page) && page->holds == 1;
            }
        }
    }
    return missing;
}

static bool is_worth_fetching(const struct claim *claim, const struct page *page) {
    struct pages *pages = &claim->space->pages;
    if (pages->policy_state == NULL || page_is_in_collective(page)) {
        return false;
    }
    uint64_t link_bytes = pages_overlap(pages, page, claim->start, claim->end) * claim->use.passes;
    return !page_is_live(page) || pages_is_reserved(pages, page) ||
           pages->policy->leaves_in_place == NULL ||
           !pages->policy->leaves_in_place(pages->policy_state, pages_number(pages, page),
                                           link_bytes);
}

/* Polls and refills the copy queues after every few remaps. A large new tensor needs many remap
 * calls, and the queued copies would otherwise run out meanwhile. `*remaps` is the space's remap
 * count at the last refill. */
static void keep_moving(struct pager *pager, const struct wait *wait, uint32_t missing,
                        uint64_t *remaps) {
    struct space *space = wait->moves_ahead;
    if (space != NULL && space->pages.remaps >= *remaps + REMAPS_BETWEEN_POLLS) {
        wait_poll(pager);
        prefetch_move_ahead(space, missing);
        *remaps = space->pages.remaps;
    }
}

static void start_fetches_unlocking(struct pager *pager, const struct claims *claims,
                                    uint32_t missing, struct wait *wait) {
    uint64_t remaps = wait->moves_ahead != NULL ? wait->moves_ahead->pages.remaps : 0;
    FOR_EACH_CLAIM (claim, claims) {
        if (!claim_is_used(claim)) {
            continue;
        }
        FOR_EACH_PAGE (page, &claim->space->pages, claim->start, claim->end) {
            if (!page_is_on(page, TIER_HOST) || page_is_moving(page)) {
                continue;
            }
            if (is_worth_fetching(claim, page) &&
                fetch_start_unlocking(pager, claim->space, page, MAX(missing, 1), wait) ==
                    STATUS_BLOCKED) {
                return;
            }
            missing -= missing > 0;
            keep_moving(pager, wait, missing, &remaps);
        }
    }
}

/* Ends every move of a claimed page, as safety rule 2 requires. It waits for fetches, and gives up
 * evictions. Waiting releases the lock, and another thread may then start a move, so the loop
 * repeats until a whole pass finds no page moving. */
static void finish_moves_unlocking(struct pager *pager, const struct claims *claims,
                                   struct wait *wait) {
    for (bool waited = true; waited;) {
        waited = false;
        FOR_EACH_CLAIM (claim, claims) {
            if (migrator_is_idle(&claim->space->migrator)) {
                continue;
            }
            FOR_EACH_PAGE (page, &claim->space->pages, claim->start, claim->end) {
                while (page_is_moving(page)) {
                    waited = true;
                    if (page_heading(page) == TIER_HOST || !wait_unlocking(pager, wait)) {
                        pages_give_up_move(&claim->space->pages, page);
                    }
                }
            }
        }
    }
}

/* The bytes that a launch uses. `host_bytes` is the part that is on the host, and `link_bytes`
 * counts each host byte once for every time that it crosses PCIe. */
struct used {
    uint64_t bytes, host_bytes, link_bytes;
};

/* Maps the pages that the work may touch (safety rule 1), stops them from moving until the work is
 * done, and makes new tensors live (safety rule 7). Returns false if a page cannot be mapped. */
static bool claim_pages(const struct claims *claims, const struct launch *launch,
                        struct used *used) {
    bool mapped = true;
    FOR_EACH_CLAIM (claim, claims) {
        used->bytes += claim_is_used(claim) ? claim->end - claim->start : 0;
        struct space *space = claim->space;
        struct pages *pages = &space->pages;
        if (claim->has_new) {
            extents_make_live(&space->extents, claim->start, claim->end);
        }
        FOR_EACH_PAGE (page, pages, claim->start, claim->end) {
            if (launch->bounded && pages_is_reserved(pages, page)) {
                migrator_recover_host_frame(&space->migrator);
            }
            mapped &= pages_claim(pages, page, launch, claim_is_used(claim));
            if (claim_is_used(claim) && page_is_on(page, TIER_HOST)) {
                uint64_t bytes = pages_overlap(pages, page, claim->start, claim->end);
                space->in_place_bytes += bytes;
                used->host_bytes += bytes;
                used->link_bytes += bytes * claim->use.passes;
                history_launch(space->history, pages->view.now)->pages_in_place +=
                    (float)(bytes * claim->use.passes) / (float)pages->view.page_bytes;
            }
        }
    }
    return mapped;
}

/* Starts timing a *stall*: how long the work's stream stands idle after launch number `ahead` while
 * it waits for the pager. Returns the timed span's number, or 0 if the stall is not timed. */
static uint64_t begin_stall(struct space *home, const struct launch *launch, uint64_t ahead) {
    if (tracker_is_full(launch->tracker)) {
        return 0;
    }
    struct stopwatch *stopwatch = &home->migrator.stopwatch;
    uint64_t span = stopwatch_start(stopwatch, launch->tracker->stream,
                                    launch->bounded ? SPAN_STALL : SPAN_UNBOUNDED_STALL, 0);
    stopwatch_note(stopwatch, span, PACE_NOTE_LAUNCH, ahead);
    home->pace.stall_launch = ahead;
    return span;
}

static void end_span(struct space *home, const struct launch *launch, uint64_t span) {
    if (span != 0) {
        stopwatch_stop(&home->migrator.stopwatch, launch->tracker->stream, span);
    }
}

/* Starts timing the launch, if the slowdown estimate needs that. A few of these timings also give
 * the policy its transfer rate for kernels that use host pages in place. */
static void time_launch(const struct pager *pager, struct launch *launch, struct used used) {
    struct space *home = pager->spaces[launch->device];
    struct stopwatch *stopwatch = &home->migrator.stopwatch;
    uint32_t key = slowdown_key(launch->signature, used.bytes);
    uint64_t resident_ns = 0;
    if (launch->graph != NULL) {
        struct graph_cost cost = launch->cost_of_graph(launch->graph);
        used.link_bytes = cost.link_bytes;
        resident_ns = cost.resident_ns;
    }
    if (slowdown_add_launch(&home->slowdown, key, used.link_bytes,
                            !migrator_is_idle(&home->migrator)) &&
        !tracker_is_full(launch->tracker)) {
        bool is_sample = used.host_bytes >= TIMED_IN_PLACE_BYTES &&
                         pager->pressured_launches % IN_PLACE_TIMED_EVERY == 0;
        launch->own_span = stopwatch_start(stopwatch, launch->tracker->stream, SPAN_LAUNCH,
                                           is_sample ? used.host_bytes : 0);
        stopwatch_note(stopwatch, launch->own_span, SLOWDOWN_NOTE_KEY, key);
        stopwatch_note(stopwatch, launch->own_span, SLOWDOWN_NOTE_LINK_BYTES, used.link_bytes);
        stopwatch_note(stopwatch, launch->own_span, SLOWDOWN_NOTE_RESIDENT_NS, resident_ns);
    }
}

/* Turns the footprint into claims, and marks the launch as unbounded if the claims may not cover
 * all that it can touch. */
static const struct claims *take_claims(struct pager *pager, struct launch *launch,
                                        const struct footprint *footprint) {
    static const struct claims none;
    launch->bounded &= launch->thread != NULL &&
                       claims_take(&launch->thread->claims, pager, launch->device, footprint, true);
    return launch->thread != NULL ? &launch->thread->claims : &none;
}

/* Makes the pages of a launch under pressure ready for it. Returns false if a page cannot be
 * mapped. */
static bool prepare_unlocking(struct pager *pager, struct launch *launch,
                              const struct footprint *footprint) {
    struct space *home = pager->spaces[launch->device];
    launch->uses_lost_bytes = !revival_scan(pager, launch->thread, footprint);
    const struct claims *claims = take_claims(pager, launch, footprint);
    /* An unbounded launch waits for every move, so starting the policy's early moves would only
     * delay it. */
    struct wait wait = {.moves_ahead = launch->bounded ? home : NULL};
    pager->pressured_launches++;
    pager->unbounded_launches += !launch->bounded;
    uint64_t misses_before = home != NULL ? home->misses : 0;
    uint32_t missing = hold_pages(claims);
    bool is_timed =
        home != NULL &&
        (home->misses > misses_before || (!launch->bounded && !migrator_is_idle(&home->migrator)) ||
         home->pages.view.now > home->pace.stall_launch + TIMED_STALL_LAUNCHES);
    uint64_t span = is_timed ? begin_stall(home, launch, home->pages.view.now - 1) : 0;
    if (missing > 0 && !pager->timeline.are_moves_suspended) {
        wait_poll(pager);
        start_fetches_unlocking(pager, claims, missing, &wait);
    }
    if (pager->setup.verifies) {
        poison_start_unlocking(pager, launch->bounded ? claims : NULL, &wait);
    }
    if (launch->bounded) {
        finish_moves_unlocking(pager, claims, &wait);
    } else {
        wait_for_moves_unlocking(pager, &wait);
    }
    struct used used = {0};
    bool mapped = claim_pages(claims, launch, &used);
    FOR_EACH_SPACE (space, pager) {
        mapped = mapped && (launch->bounded || space_map_all(space));
    }
    end_span(home, launch, span);
    if (mapped && home != NULL && !launch->is_collective) {
        time_launch(pager, launch, used);
    }
    return mapped;
}

enum status pager_begin_launch_unlocking(struct pager *pager, struct launch *launch,
                                         const struct footprint *footprint) {
    ASSERT_LOCKED();
    ASSERT(launch->scanned || !any_space_under_pressure(pager));
    bool mapped = !launch->scanned || prepare_unlocking(pager, launch, footprint);
    if (!mapped) {
        /* The pages have already been stamped with this launch's sequence number, so the timeline
         * must assign that number even though the launch will not run. */
        launch->bounded = true;
        timeline_begin(&pager->timeline, launch);
        timeline_end(&pager->timeline, launch->tracker, false);
        return STATUS_NO_MEMORY;
    }
    timeline_begin(&pager->timeline, launch);
    if (!launch->bounded || !launch->scanned) {
        FOR_EACH_SPACE (space, pager) {
            extents_make_all_live(&space->extents);
        }
    }
    struct space *home = pager->spaces[launch->device];
    if (home != NULL) {
        const struct policy_view *view = &home->pages.view;
        history_set_live_pages(home->history, view->live_pages);
        if (launch->scanned) {
            home->most_overflow = MAX(home->most_overflow,
                                      (uint32_t)saturating_sub(view->live_pages, view->capacity));
        }
    }
    if (home != NULL && launch->is_collective) {
        launch->collective_span =
            stopwatch_start(&home->collectives, launch->tracker->stream, SPAN_COLLECTIVE, 0);
    }
    return STATUS_OK;
}

/* Waits until the host is at most `lead` launches ahead of the GPU, and keeps the moves going
 * meanwhile. If the host ran far ahead, the policy would plan with pages that the GPU is still
 * using and frames that are not yet free, and PCIe would stand idle. This function does not wait
 * for a collective on another stream. */
static void keep_pace_unlocking(struct pager *pager, const struct tracker *tracker, uint32_t lead) {
    const struct timeline *timeline = &pager->timeline;
    uint64_t seq = timeline->seq;
    struct wait wait = {.changed = true};
    while ((!wait.changed || pager_drive(pager)) &&
           (timeline->local_done_seq + lead < seq || tracker->count > lead) &&
           timeline_allows_remap(timeline) && wait_unlocking(pager, &wait)) {
    }
}

void pager_end_launch_unlocking(struct pager *pager, struct launch *launch) {
    ASSERT_LOCKED();
    end_span(pager->spaces[launch->device], launch, launch->own_span);
    if (launch->collective_span != 0) {
        stopwatch_stop(&pager->spaces[launch->device]->collectives, launch->tracker->stream,
                       launch->collective_span);
    }
    timeline_end(&pager->timeline, launch->tracker, launch->scanned);
    if (launch->is_kernel && !launch->prolongs_grace && launch->thread != NULL) {
        lifetimes_launched(pager, launch->thread);
    }
    if (launch->scanned && launch->bounded) {
        /* The remap calls of moves in flight delay the host's next launch, so this wait is timed as
         * a stall. */
        struct space *home = pager->spaces[launch->device];
        uint64_t span = home != NULL && !migrator_is_idle(&home->migrator)
                            ? begin_stall(home, launch, home->pages.view.now)
                            : 0;
        keep_pace_unlocking(pager, launch->tracker,
                            home != NULL ? pace_lead(&home->pace) : SHORTEST_LEAD_LAUNCHES);
        end_span(home, launch, span);
    }
}

uint64_t pager_visit_used(struct pager *pager, struct launch *launch,
                          const struct footprint *footprint,
                          void (*visit)(uint64_t start, uint64_t end, unsigned passes)) {
    ASSERT_LOCKED();
    launch->uses_lost_bytes = !revival_scan(pager, launch->thread, footprint);
    if (launch->thread == NULL) {
        return 0;
    }
    claims_take(&launch->thread->claims, pager, launch->device, footprint, false);
    uint64_t used_bytes = 0;
    FOR_EACH_CLAIM (claim, &launch->thread->claims) {
        if (claim_is_used(claim)) {
            visit(claim->start, claim->end, claim->use.passes);
            used_bytes += claim->end - claim->start;
        }
    }
    const struct space *home = pager->spaces[launch->device];
    return home != NULL
               ? slowdown_resident_ns(&home->slowdown, slowdown_key(launch->signature, used_bytes))
               : 0;
}
