#include "core/pager/memory/pages.h"
#include "core/pager/migrate/migrator.h"

#include <utlist.h>

bool pages_may_move(const struct pages *pages, const struct page *page) {
    uint64_t seq = page_is_live(page) ? page->busy_seq : MAX(page->busy_seq, page->free_seq);
    return page->move == NULL && timeline_allows_remap(pages->timeline) &&
           timeline_is_past(pages->timeline, seq);
}

static void set_listed(struct pages *pages, struct page *page, enum page_list list, bool listed) {
    if (listed && page->links[list].prev == NULL) {
        DL_APPEND2(pages->lists[list], page, links[list].prev, links[list].next);
        pages->counts[list]++;
    } else if (!listed && page->links[list].prev != NULL) {
        DL_DELETE2(pages->lists[list], page, links[list].prev, links[list].next);
        page->links[list].prev = NULL;
        pages->counts[list]--;
    }
}

static enum place place_of(const struct page *page) {
    if (page->frame == NULL || page->pins > 0 || !page_is_live(page)) {
        return PLACE_NONE;
    }
    const struct frame *frame =
        page->move != NULL && !page->move->given_up ? page->move->target : page->frame;
    return frame->tier == TIER_DEVICE ? PLACE_DEVICE : PLACE_HOST;
}

static void tell_policy(struct pages *pages, struct page *page, bool used, bool has_news) {
    enum place place = place_of(page);
    if (pages->policy_state != NULL &&
        (place != page->place || (has_news && place != PLACE_NONE))) {
        float importance = page->hints > 0 ? page->importance : DEFAULT_IMPORTANCE;
        pages->policy->update(pages->policy_state, pages_number(pages, page),
                              (struct page_facts){place, used, page->next_use, importance});
    }
    pages->live_on_host += (uint32_t)(place == PLACE_HOST) - (page->place == PLACE_HOST);
    page->place = place;
}

void pages_refile(struct pages *pages, struct page *page) {
    bool backed = page->frame != NULL;
    bool live = backed && page_is_live(page);
    bool vacant = backed && page->allocations == 0 && page->deferred_frees == 0;
    set_listed(pages, page, PAGES_DISCARDABLE,
               page_is_on(page, TIER_DEVICE) && !live && page->holds == 0);
    set_listed(pages, page, PAGES_UNMAPPED, backed && !vacant && !page->mapped);
    set_listed(pages, page, PAGES_VACANT, vacant);
    set_listed(pages, page, PAGES_ON_HOST, page_is_on(page, TIER_HOST));
    pages->view.live_pages += (uint32_t)live - page->counted_live;
    page->counted_live = live;
    if (!live && page->holds == 0) {
        page->next_use = (struct next_use){0};
    }
    tell_policy(pages, page, false, false);
}

void pages_note_use(struct pages *pages, struct page *page) {
    tell_policy(pages, page, true, true);
}

void pages_note_importance(struct pages *pages, struct page *page) {
    tell_policy(pages, page, false, true);
}

void pages_renew(struct pages *pages, struct page *page) {
    if (page->links[PAGES_DISCARDABLE].prev != NULL) {
        set_listed(pages, page, PAGES_DISCARDABLE, false);
        set_listed(pages, page, PAGES_DISCARDABLE, true);
    }
}

void pages_add_live(struct pages *pages, uint64_t start, uint64_t end, int sign) {
    FOR_EACH_PAGE (page, pages, start, end) {
        bool had_live_bytes = page->live_bytes > 0;
        page->live_bytes += pages_overlap(pages, page, start, end) * (uint64_t)(int64_t)sign;
        if (sign < 0) {
            page->free_seq = pages->timeline->seq;
        }
        if (had_live_bytes != (page->live_bytes > 0)) {
            pages_refile(pages, page);
        }
    }
}

static bool map_frame(struct pages *pages, struct page *page, const struct frame *frame) {
    page->mapped = pages->frames.gpu->map(pages->frames.device, pages_address(pages, page),
                                          pages->view.page_bytes, frame->handle);
    pages->remaps += page->mapped;
    pages->failed_remaps += !page->mapped;
    return page->mapped;
}

bool pages_map(struct pages *pages, struct page *page) {
    if (!page->mapped && page->frame != NULL) {
        map_frame(pages, page, page->frame);
        pages_refile(pages, page);
        return page->mapped;
    }
    return true;
}

/* Rule 6. If even the old frame cannot be mapped again, the page keeps it, and is listed as
 * unmapped so that no work that may touch it is submitted before that is mended. */
bool pages_set_frame(struct pages *pages, struct page *page, struct frame *frame, bool maps) {
    bool was_mapped = page->mapped;
    if (was_mapped &&
        !pages->frames.gpu->unmap(pages_address(pages, page), pages->view.page_bytes)) {
        pages->failed_remaps++;
        return false;
    }
    page->mapped = false;
    bool done = !maps || map_frame(pages, page, frame);
    if (done) {
        if (page->frame != NULL) {
            frames_give(&pages->frames, page->frame);
        }
        pages->backed += (uint32_t)(frame != NULL) - (page->frame != NULL);
        pages->high_water = MAX(pages->high_water, pages_number(pages, page) + 1);
        page->frame = frame;
    } else if (was_mapped) {
        map_frame(pages, page, page->frame);
    }
    pages_refile(pages, page);
    return done;
}
