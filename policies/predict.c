/* Evicts what is needed last and fetches what is needed next, both as early as is useful.
 *
 * The device page needed last goes out once demand would overflow before its next use. The host
 * page needed next comes in as soon as demand leaves room for it all the way to that use. So PCIe
 * works long before a launch waits.
 *
 * A page with no prediction is taken to be needed as far ahead as its last use lies behind. With no
 * predictions at all, that is LRU. */
#include "policies/agenda.h"

#include <stdlib.h>

enum {
    /* Frames kept for pages whose tensors died too recently to be reused. Without them
     * the host would wait for the GPU before each remap, and the GPU for the host after it. */
    SLACK_DIVISOR = 96,
    /* The gap between the two thresholds, so that no page shuttles and pays for two remaps. */
    HYSTERESIS_DIVISOR = 256,
    IMMINENT_DIVISOR = 32,
    ERRATIC_RENT_PAGES = 8,
    /* Launches differ in length, so moves begin this many times as early as the mean would ask. */
    LEAD_FACTOR = 3,
    STREAMING_PAGES = 4, /* enough room for fetches to follow each other */
};

static uint32_t usable_frames(const struct policy_view *view) {
    return view->capacity - view->capacity / SLACK_DIVISOR;
}

static uint32_t hysteresis(const struct policy_view *view) {
    return view->capacity / HYSTERESIS_DIVISOR;
}

/* The fewest spare frames between now and `end`. Negative means an overflow. */
static int64_t room_before(const struct agenda *agenda, uint64_t end) {
    const struct policy_view *view = agenda->view;
    int64_t demand = forecast_peak(&agenda->forecast, view->now, end);
    return (int64_t)usable_frames(view) - (demand - agenda->unpredicted_on_host);
}

/* The better of a page and the unpredicted page that was used longest ago, and when it is needed.
 */
static struct entry *or_oldest(struct agenda *agenda, struct entry *best, uint64_t *due) {
    uint64_t now = agenda->view->now;
    *due = best != NULL ? best->due : 0;
    const struct recent *oldest = recency_oldest(agenda->unpredicted, agenda->view);
    if (oldest != NULL && (best == NULL || 2 * now - oldest->last_use >= *due)) {
        *due = 2 * now - oldest->last_use;
        return &agenda->entries[oldest->page];
    }
    return best;
}

/* A cheap page costs one copy and not two, so it need stay away only half as long. */
static struct entry *better_of(const struct agenda *agenda, struct entry *cheap,
                               struct entry *dirty) {
    uint64_t now = agenda->view->now;
    if (cheap == NULL || dirty == NULL) {
        return cheap ?: dirty;
    }
    bool is_in_time = agenda_readiness_of(agenda, cheap) == PAGE_READY ||
                      agenda_readiness_of(agenda, dirty) != PAGE_READY;
    return is_in_time && 2 * saturating_sub(cheap->due, now) >= saturating_sub(dirty->due, now)
               ? cheap
               : dirty;
}

static uint32_t victim(void *state) {
    struct agenda *agenda = state;
    agenda_catch_up(agenda);
    struct entry *best = better_of(agenda, agenda_last_of(agenda, &agenda->on_device[true]),
                                   agenda_last_of(agenda, &agenda->on_device[false]));
    return agenda_page_of(agenda, or_oldest(agenda, best, &(uint64_t){0}));
}

static uint32_t worst_overflow(const struct agenda *agenda) {
    return (uint32_t)saturating_sub(agenda->most_live, usable_frames(agenda->view));
}

/* Whether moves that begin later would be too late for some overflow before `due`. Until PCIe has
 * been timed, it is taken to need a whole step for the worst overflow. */
static bool is_urgent(const struct agenda *agenda, uint64_t due) {
    const struct policy_view *view = agenda->view;
    float lead_a_page =
        LEAD_FACTOR * (view->launches_a_copy > 0
                           ? view->launches_a_copy
                           : (float)view->period / (float)(worst_overflow(agenda) + 1));
    uint64_t imminent = view->period / IMMINENT_DIVISOR + 1;
    for (uint64_t ahead = imminent;; ahead *= 2) {
        uint64_t end = MIN(due, view->now + ahead);
        int64_t room = room_before(agenda, end);
        if (room < 0 &&
            (ahead == imminent || (float)-room * lead_a_page >= (float)(end - view->now))) {
            return true;
        }
        if (end == due || ahead >= view->period) {
            return false;
        }
    }
}

/* A page that must be back before the worst overflow would move twice, so it goes only if there is
 * no time to wait for a better one. A clean page loses nothing by waiting. */
static bool is_to_go(const struct agenda *agenda, const struct entry *entry, uint64_t due) {
    const struct policy_view *view = agenda->view;
    if (entry == NULL || agenda_readiness_of(agenda, entry) != PAGE_READY ||
        due < view->now + view->period / IMMINENT_DIVISOR) {
        return false;
    }
    /* To leave for an overflow shortly before its own use would only trade it for another page. A
     * clean page makes room for fetches, and the earlier those come, the more pages must move. */
    due -= (due - view->now) / (entry->is_clean ? 2 : 8);
    int64_t room = room_before(agenda, due);
    bool covers_worst = room <= room_before(agenda, view->now + view->period) + hysteresis(view);
    return room < 0 && ((covers_worst && !entry->is_clean) || is_urgent(agenda, due));
}

/* The forecast does not know that the pages which come back will push others out in their turn. So
 * it is not followed beyond what the worst overflow needs. */
static uint32_t evict_ahead(void *state) {
    struct agenda *agenda = state;
    if (!agenda_catch_up(agenda) ||
        agenda->on_host > worst_overflow(agenda) + hysteresis(agenda->view) + STREAMING_PAGES) {
        return NO_PAGE;
    }
    struct entry *dirty = agenda_last_of(agenda, &agenda->on_device[false]);
    struct entry *best = better_of(agenda, agenda_last_of(agenda, &agenda->on_device[true]), dirty);
    uint64_t due = 0;
    const struct entry *entry = or_oldest(agenda, best, &due);
    if (is_to_go(agenda, entry, due)) {
        return agenda_page_of(agenda, entry);
    }
    /* PCIe should not stand idle for the sake of clean pages that are too few. */
    bool are_too_few = entry == best && best != dirty && dirty != NULL &&
                       room_before(agenda, dirty->due) + agenda->clean_count < 0;
    return are_too_few && is_to_go(agenda, dirty, dirty->due) ? agenda_page_of(agenda, dirty)
                                                              : NO_PAGE;
}

static uint32_t fetch_ahead(void *state) {
    struct agenda *agenda = state;
    const struct entry *entry = agenda_catch_up(agenda) ? agenda_first_to_fetch(agenda) : NULL;
    bool fits = entry != NULL && room_before(agenda, entry->due) > hysteresis(agenda->view);
    return fits ? agenda_page_of(agenda, entry) : NO_PAGE;
}

/* A fetch that a launch waits for costs about as much as using the whole page once in place.
 * It pays only if the page then stays until its next use. With no forecast to tell, the page
 * is rented until the rent adds up to a part of the price, or to many times it where a fetched page
 * is unlikely to stay. */
static bool leaves_in_place(void *state, uint32_t page, uint64_t link_bytes) {
    struct agenda *agenda = state;
    struct entry *entry = &agenda->entries[page];
    uint64_t page_bytes = agenda->view->page_bytes;
    if (link_bytes > page_bytes) {
        return false;
    }
    entry->rent_bytes += link_bytes;
    if (agenda_catch_up(agenda) && entry->schedule != NULL) {
        return entry->schedule == &agenda->to_die || room_before(agenda, entry->due) <= 0 ||
               (link_bytes < page_bytes / 4 && entry->rent_bytes < page_bytes);
    }
    return entry->rent_bytes <
           (agenda->view->is_erratic ? page_bytes * ERRATIC_RENT_PAGES : page_bytes / 8);
}

const struct policy policy_predict = {
    .create = agenda_create,
    .destroy = free,
    .update = agenda_update,
    .victim = victim,
    .leaves_in_place = leaves_in_place,
    .evict_ahead = evict_ahead,
    .fetch_ahead = fetch_ahead,
};
