#include "core/pager/memory/pages.h"

#include <utlist.h>

/* No allocation overlaps a vacant page, so later work cannot legally touch it, even work whose
 * footprint was not taken. */
static bool is_vacant(const struct page *page) {
    return page->allocations == 0 && page->deferred_frees == 0 && !page->is_orphaned;
}

/* Whether the page is idle. Safety rules 2, 3 and 4 of docs/architecture.md require this before
 * every remap of a page that work may have touched. */
static bool is_idle(const struct pages *pages, const struct page *page) {
    const struct timeline *timeline = pages->timeline;
    return timeline_is_done(timeline, page->busy) && timeline_allows_remap(timeline) &&
           (is_vacant(page) || timeline_is_done(timeline, timeline->unscanned));
}

/* Safety rule 7. local_done_seq ignores streams that have an unfinished collective. That is safe
 * because the ignored work is bounded, and has claimed the pages that it uses. */
static bool is_free_done(const struct pages *pages, const struct page *page) {
    return page->free_seq <= pages->timeline->local_done_seq;
}

bool pages_may_move(const struct pages *pages, const struct page *page) {
    return page->target == NULL && is_idle(pages, page) &&
           (page_is_live(page) || is_free_done(pages, page));
}

const struct page *pages_first_movable(const struct pages *pages, enum page_list list) {
    const struct page *page = pages->lists[list];
    for (int skips = 0; page != NULL && skips < BUSY_SKIPS; skips++) {
        if (pages_may_move(pages, page)) {
            return page;
        }
        page = page->links[list].next;
    }
    return NULL;
}

static struct page *writable(const struct page *page) {
    ASSERT_LOCKED();
    return (struct page *)page;
}

static void set_listed(struct pages *pages, struct page *page, enum page_list list, bool listed) {
    if (listed && page->links[list].prev == NULL) {
        DL_APPEND2(pages->lists[list], page, links[list].prev, links[list].next);
        pages->counts[list]++;
        if (list == PAGES_VACANT || list == PAGES_SPARE_HOST_FRAME) {
            page->unused_since = pages->frames.now;
        }
    } else if (!listed && page->links[list].prev != NULL) {
        DL_DELETE2(pages->lists[list], page, links[list].prev, links[list].next);
        page->links[list].prev = NULL;
        pages->counts[list]--;
    }
}

/* A page with only a reservation has PLACE_NONE, because it has no bytes on the host and will take
 * a device frame when it is used. */
static enum place place_of(const struct pages *pages, const struct page *page) {
    const struct frame *frame = page_is_moving(page) ? page->target : page->frame;
    if (frame == NULL || page->device_locks > 0 || !page_is_live(page) ||
        pages_is_reserved(pages, page)) {
        return PLACE_NONE;
    }
    return frame->tier == TIER_DEVICE ? PLACE_DEVICE : PLACE_HOST;
}

struct page_facts pages_facts(const struct pages *pages, const struct page *page) {
    return (struct page_facts){.place = place_of(pages, page),
                               .next_use = page->next_use,
                               .importance =
                                   page->hints > 0 ? page->importance : DEFAULT_IMPORTANCE,
                               .is_clean = page->copy != NULL && page->cleanliness.wasted == 0 &&
                                           place_of(pages, page) == PLACE_DEVICE};
}

/* Updates the policy if the page's place has changed, or if `has_news` says that its other facts
 * have changed. */
static void tell_policy(struct pages *pages, struct page *page, bool used, bool has_news) {
    enum place place = place_of(pages, page);
    if (pages->policy_state != NULL &&
        (place != page->place || (has_news && place != PLACE_NONE))) {
        struct page_facts facts = pages_facts(pages, page);
        facts.used_now = used;
        pages->policy->update(pages->policy_state, pages_number(pages, page), facts);
    }
    pages->live_on_host += (uint32_t)(place == PLACE_HOST) - (page->place == PLACE_HOST);
    pages->cleanliness.most_on_host = MAX(pages->cleanliness.most_on_host, pages->live_on_host);
    page->place = place;
}

static void drop_copy(struct pages *pages, struct page *page) {
    struct frame *copy = page->copy;
    if (copy != NULL) {
        frames_take_copy(&pages->frames, copy);
        frames_give(&pages->frames, copy);
        tell_policy(pages, page, false, true);
    }
}

bool pages_decide_on_copy(struct pages *pages, const struct page *page) {
    return page->device_locks == 0 &&
           cleanliness_decide_on_copy(&writable(page)->cleanliness, &pages->cleanliness,
                                      pages->frames.copy_count);
}

void pages_note_comparison(struct pages *pages, const struct page *page, bool was_clean) {
    cleanliness_learn(&writable(page)->cleanliness, &pages->cleanliness, was_clean);
    if (pages->policy->learn_comparison != NULL && page_is_moving(page)) {
        pages->policy->learn_comparison(pages->policy_state, pages_number(pages, page), was_clean);
    }
}

void pages_drop_copies(struct pages *pages, uint32_t age) {
    while (pages->frames.copies != NULL) {
        struct frame *copy = pages->frames.copies;
        struct page *page = (struct page *)((char *)copy->keeper - offsetof(struct page, copy));
        if (!frames_is_old(&pages->frames, page->unused_since, age)) {
            return;
        }
        drop_copy(pages, page);
        copy->unused_since = page->unused_since;
    }
}

/* Brings the lists and the policy up to date after a change to the page. */
static void refile(struct pages *pages, struct page *page) {
    bool backed = page->frame != NULL;
    bool live = backed && page_is_live(page);
    bool vacant = backed && is_vacant(page);
    set_listed(pages, page, PAGES_DISCARDABLE,
               page_is_on(page, TIER_DEVICE) && page_can_spare_frame(page));
    set_listed(pages, page, PAGES_UNMAPPED, backed && !vacant && !page->mapped);
    set_listed(pages, page, PAGES_VACANT, vacant);
    set_listed(pages, page, PAGES_ON_HOST, page_is_on(page, TIER_HOST));
    set_listed(pages, page, PAGES_SPARE_HOST_FRAME,
               page_is_on(page, TIER_HOST) && page_can_spare_frame(page) &&
                   !pages_is_reserved(pages, page));
    pages->view.live_pages += (uint32_t)live - page->counted_live;
    page->counted_live = live;
    if (page->copy != NULL && (!live || page->device_locks > 0)) {
        pages_note_comparison(pages, page, false);
        drop_copy(pages, page);
    }
    if (!live && page->holds == 0) {
        page->next_use = (struct next_use){0};
    }
    tell_policy(pages, page, false, false);
}

void pages_join_allocation(struct pages *pages, const struct page *shown) {
    struct page *page = writable(shown);
    ASSERT(page->frame != NULL);
    page->allocations++;
    page->is_kept |= pages->timeline->captures > 0 || pages->keeps_all;
    refile(pages, page);
    pages_renew(pages, page, false);
}

void pages_leave_allocation(struct pages *pages, const struct page *shown) {
    struct page *page = writable(shown);
    ASSERT(page->allocations > 0);
    page->free_seq = pages->timeline->seq;
    if (--page->allocations == 0) {
        page->is_kept = false;
        pages_give_up_move(pages, page);
    }
    refile(pages, page);
}

void pages_add_live(struct pages *pages, uint64_t start, uint64_t end, int sign) {
    FOR_EACH_PAGE (shown, pages, start, end) {
        struct page *page = writable(shown);
        uint64_t bytes = pages_overlap(pages, page, start, end);
        bool had_live_bytes = page->live_bytes > 0;
        ASSERT(sign > 0 || page->live_bytes >= bytes);
        page->live_bytes += bytes * (uint64_t)(int64_t)sign;
        if (sign < 0) {
            page->free_seq = pages->timeline->seq;
        }
        if (had_live_bytes != (page->live_bytes > 0)) {
            refile(pages, page);
        }
    }
}

void pages_add_deferred_free(struct pages *pages, uint64_t start, uint64_t end, int sign) {
    pages_add_live(pages, start, end, sign);
    FOR_EACH_PAGE (shown, pages, start, end) {
        struct page *page = writable(shown);
        ASSERT(sign > 0 || page->deferred_frees > 0);
        page->deferred_frees += (uint32_t)sign;
        if (page->allocations == 0) {
            refile(pages, page);
        }
    }
}

void pages_keep_allocated(struct pages *pages) {
    for (uint32_t number = 0; number < pages->high_water; number++) {
        struct page *page = writable(&pages->table[number]);
        if (page->allocations > 0 && !page->is_kept) {
            page->is_kept = true;
            refile(pages, page);
        }
    }
}

void pages_orphan(struct pages *pages, const struct page *page, bool is_orphaned) {
    if (page->is_orphaned != is_orphaned && (page->is_kept || !is_orphaned)) {
        writable(page)->is_orphaned = is_orphaned;
        writable(page)->free_seq = pages->timeline->seq;
        refile(pages, writable(page));
    }
}

void pages_cede(const struct page *page, bool is_ceded) {
    ASSERT(page->frame == NULL || !is_ceded);
    writable(page)->is_ceded = is_ceded;
}

void pages_lock_on_device(struct pages *pages, const struct page *shown, int sign) {
    struct page *page = writable(shown);
    ASSERT(sign > 0 || page->device_locks > 0);
    page->device_locks += (uint32_t)sign;
    if (page->device_locks > 0 && page_is_on(page, TIER_DEVICE)) {
        pages_give_up_move(pages, page);
    }
    refile(pages, page);
}

void pages_hint(struct pages *pages, const struct page *shown, int sign, float importance) {
    struct page *page = writable(shown);
    ASSERT(sign > 0 || page->hints > 0);
    page->hints += (uint32_t)sign;
    page->importance = importance;
    tell_policy(pages, page, false, true);
}

void pages_expect(const struct page *page, struct next_use next_use) {
    writable(page)->next_use = next_use;
}

void pages_renew(struct pages *pages, const struct page *shown, bool is_whole) {
    struct page *page = writable(shown);
    page->has_discarded &= !is_whole;
    if (page->links[PAGES_DISCARDABLE].prev != NULL) {
        set_listed(pages, page, PAGES_DISCARDABLE, false);
        set_listed(pages, page, PAGES_DISCARDABLE, true);
    }
}

static bool map_frame(struct pages *pages, struct page *page, struct frame *frame) {
    /* Work may now write the frame in place. */
    frame->has_digests = false;
    page->mapped = pages->frames.gpu->map(pages->frames.device, pages_address(pages, page),
                                          pages->view.page_bytes, frame->handle);
    pages->remaps += page->mapped;
    pages->failed_remaps += !page->mapped;
    return page->mapped;
}

bool pages_map(struct pages *pages, const struct page *shown) {
    struct page *page = writable(shown);
    if (pages_is_reserved(pages, page)) {
        struct frame *frame = frames_redeem(&pages->frames);
        if (frame == NULL) {
            pages->failed_remaps++;
            return false;
        }
        frames_give(&pages->frames, page->frame);
        page->frame = frame;
    }
    if (!page->mapped && page->frame != NULL) {
        map_frame(pages, page, page->frame);
        refile(pages, page);
        return page->mapped;
    }
    return true;
}

void pages_hold(struct pages *pages, const struct page *shown, struct next_use next_use) {
    struct page *page = writable(shown);
    page->last_use = pages->view.now;
    if (page->holds++ == 0 && !page_is_live(page)) {
        refile(pages, page);
    }
    if (page_is_on(page, TIER_DEVICE)) {
        pages_give_up_move(pages, page);
    }
    page->next_use = next_use;
    tell_policy(pages, page, true, true);
}

bool pages_claim(struct pages *pages, const struct page *shown, const struct launch *launch,
                 bool was_held) {
    struct page *page = writable(shown);
    ASSERT(!page_is_moving(page));
    ASSERT(!was_held || page->holds > 0);
    timeline_stamp(pages->timeline, &page->busy, launch->tracker);
    if (launch->is_collective) {
        timeline_stamp(pages->timeline, &page->collectives, launch->tracker);
        set_listed(pages, page, PAGES_IN_COLLECTIVE, true);
        refile(pages, page);
    }
    bool mapped = pages_map(pages, page);
    if (was_held && --page->holds == 0 && !page_is_live(page)) {
        refile(pages, page);
    }
    return mapped;
}

void pages_end_collectives(struct pages *pages) {
    if (pages->collective_progress == pages->timeline->collective_progress) {
        return;
    }
    pages->collective_progress = pages->timeline->collective_progress;
    struct page *page = NULL;
    struct page *next = NULL;
    DL_FOREACH_SAFE2 (pages->lists[PAGES_IN_COLLECTIVE], page, next,
                      links[PAGES_IN_COLLECTIVE].next) {
        if (timeline_is_done(pages->timeline, page->collectives)) {
            set_listed(pages, page, PAGES_IN_COLLECTIVE, false);
            refile(pages, page);
        }
    }
}

/* Gives the page another frame or none, and returns the old frame to the pool, as a host copy if
 * `keeps_copy`.
 *
 * On failure the page keeps its old frame (safety rule 6). If even that frame cannot be mapped
 * again, the page is listed as unmapped, so that no work that may touch the page is submitted until
 * it is mapped. */
static bool set_frame(struct pages *pages, struct page *page, struct frame *frame, bool maps,
                      bool keeps_copy) {
    ASSERT(page->target == NULL && page->copy == NULL);
    bool was_mapped = page->mapped;
    if (was_mapped &&
        !pages->frames.gpu->unmap(pages_address(pages, page), pages->view.page_bytes)) {
        pages->failed_remaps++;
        return false;
    }
    page->mapped = false;
    bool done = !maps || map_frame(pages, page, frame);
    if (done) {
        if (keeps_copy) {
            frames_keep_copy(&pages->frames, page->frame, &page->copy);
            page->unused_since = pages->frames.now;
        } else if (page->frame != NULL) {
            frames_give(&pages->frames, page->frame);
        }
        pages->backed += (uint32_t)(frame != NULL) - (page->frame != NULL);
        pages->high_water = MAX(pages->high_water, pages_number(pages, page) + 1);
        page->frame = frame;
    } else if (was_mapped) {
        map_frame(pages, page, page->frame);
    }
    refile(pages, page);
    tell_policy(pages, page, false, page->copy != NULL);
    return done;
}

void pages_unmap(struct pages *pages, const struct page *shown) {
    struct page *page = writable(shown);
    ASSERT(is_idle(pages, page));
    if (!page->mapped) {
        return;
    }
    if (pages->frames.gpu->unmap(pages_address(pages, page), pages->view.page_bytes)) {
        page->mapped = false;
        refile(pages, page);
    } else {
        pages->failed_remaps++;
    }
}

bool pages_back(struct pages *pages, const struct page *page, struct frame *frame, bool maps) {
    ASSERT(page->frame == NULL && (maps || frame->tier == TIER_HOST));
    return set_frame(pages, writable(page), frame, maps, false);
}

bool pages_unback(struct pages *pages, const struct page *page) {
    ASSERT(page->allocations == 0 && !page_is_live(page) && page->holds == 0);
    ASSERT(is_idle(pages, page) && is_free_done(pages, page));
    return set_frame(pages, writable(page), NULL, false, false);
}

bool pages_swap_frame(struct pages *pages, const struct page *page, struct frame *frame) {
    ASSERT(page->frame != NULL && is_idle(pages, page));
    ASSERT(pages_is_reserved(pages, page) || (!page_is_live(page) && is_free_done(pages, page)));
    bool had_bytes = !pages_is_reserved(pages, page);
    bool done = set_frame(pages, writable(page), frame, frame->tier == TIER_DEVICE, false);
    if (done && had_bytes) {
        writable(page)->lost_seq = pages->timeline->seq;
        writable(page)->has_discarded = true;
    }
    return done;
}

/* Returns whether a move should map the page's new frame as it ends. A host frame is mapped only if
 * unbounded work ran recently, since more unbounded work would need it mapped. */
static bool maps_at_once(const struct pages *pages, const struct frame *frame) {
    const struct timeline *timeline = pages->timeline;
    return frame->tier == TIER_DEVICE ||
           (timeline->blocking_seq > 0 &&
            timeline->seq - timeline->blocking_seq < UNBOUNDED_RECENTLY_LAUNCHES);
}

void pages_begin_move(struct pages *pages, const struct page *shown, struct frame *target) {
    struct page *page = writable(shown);
    if (page->copy != NULL) {
        ASSERT(page->copy == target);
        frames_take_copy(&pages->frames, target);
    }
    ASSERT(page->target == NULL);
    ASSERT(target->tier == page_heading(page) || pages_is_reserved(pages, page));
    ASSERT(is_idle(pages, page));
    ASSERT(page_heading(page) == TIER_DEVICE || (page->device_locks == 0 && page->holds == 0));
    page->target = target;
    pages->moving[page_heading(page)]++;
    refile(pages, page);
}

void pages_give_up_move(struct pages *pages, const struct page *shown) {
    struct page *page = writable(shown);
    if (page_is_moving(page)) {
        page->gave_up = true;
        pages->moving[page_heading(page)]--;
        pages->given_up++;
        refile(pages, page);
    }
}

void pages_end_move(struct pages *pages, const struct page *shown, bool keeps_copy) {
    struct page *page = writable(shown);
    struct frame *target = page->target;
    bool remaps = page_is_moving(page);
    ASSERT(target != NULL);
    ASSERT(!remaps || (is_idle(pages, page) &&
                       (page_heading(page) == TIER_DEVICE || page->device_locks == 0)));
    pages->moving[page_heading(page)] -= remaps;
    page->moved_seq = remaps ? pages->timeline->seq : page->moved_seq;
    page->target = NULL;
    page->gave_up = false;
    if (!remaps || !set_frame(pages, page, target, maps_at_once(pages, target), keeps_copy)) {
        frames_give(&pages->frames, target);
        refile(pages, page);
    }
}
