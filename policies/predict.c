/* Evicts what is needed last and fetches what is needed next, both as early as is useful.
 *
 * The step before gives each page's next use and the number of live pages at each coming
 * moment. Take away the pages that will still be on the host then, and what is left is the
 * demand for device frames. The device page needed last goes out as soon as demand would
 * overflow before its next use. The host page needed next comes in as soon as demand
 * leaves room for it all the way to that use. So the link works long before a launch waits.
 *
 * A page with no prediction, or whose predicted use never came, is taken to be needed as
 * far ahead as its last use lies behind. With no predictions at all, that is LRU. */
#include "policies/forecast.h"
#include "policies/recency.h"

#include <bsd/sys/tree.h>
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
    OVERDUE_LAUNCHES = 64,
    BUSY_SKIPS = 64,
};

struct entry {
    struct recent recent;
    RB_ENTRY(entry) node;
    struct schedule *schedule; /* the one it is in, or NULL */
    uint64_t due;
    enum place place;
    bool is_clean;
    uint64_t rent_bytes; /* used in place since it came to the host */
};

RB_HEAD(schedule, entry);

struct predict {
    const struct policy_view *view;
    struct recent *unpredicted;       /* on the device */
    struct schedule on_device[2];     /* by whether it is cheap: clean, or never to come back */
    struct schedule to_fetch, to_die; /* on the host */
    uint32_t clean_count, on_host, unpredicted_on_host;
    uint32_t page_end;        /* no page from here on was ever seen */
    uint32_t forecast_period; /* 0 while there is no forecast */
    uint32_t most_live;       /* in it */
    struct forecast forecast;
    struct entry entries[];
};

static int compare(const struct entry *a, const struct entry *b) {
    return a->due != b->due ? (a->due < b->due ? -1 : 1) : (a > b) - (a < b);
}

RB_GENERATE_INTERNAL(schedule, entry, node, compare, __attribute__((unused)) static)

static void *create(const struct policy_view *view) {
    struct predict *policy = calloc(1, sizeof *policy + view->page_count * sizeof *policy->entries);
    if (policy != NULL) {
        policy->view = view;
    }
    return policy;
}

static uint32_t page_of(const struct predict *policy, const struct entry *entry) {
    return entry != NULL ? (uint32_t)(entry - policy->entries) : NO_PAGE;
}

static enum readiness readiness_of(const struct predict *policy, const struct entry *entry) {
    return policy->view->readiness(policy->view->space, page_of(policy, entry));
}

static void count_on_host(struct predict *policy, const struct entry *entry, int32_t change) {
    if (entry->place == PLACE_HOST && entry->schedule == NULL) {
        policy->unpredicted_on_host += (uint32_t)change;
    } else if (entry->place == PLACE_HOST && policy->forecast_period != 0) {
        forecast_add_before(&policy->forecast, entry->due, -change);
    }
}

static void update(void *state, uint32_t page, struct page_facts facts) {
    struct predict *policy = state;
    struct entry *entry = &policy->entries[page];
    uint64_t now = policy->view->now;
    struct schedule *schedule = NULL;
    policy->page_end = MAX(policy->page_end, page + 1);
    if (facts.place == PLACE_DEVICE && facts.patience != 0 &&
        now + facts.patience < facts.next_use.time) {
        facts.next_use = (struct next_use){now + facts.patience, false};
    }
    if (facts.place != PLACE_NONE && facts.next_use.time != 0 &&
        facts.next_use.time + OVERDUE_LAUNCHES > now) {
        schedule = facts.place == PLACE_DEVICE
                       ? &policy->on_device[facts.is_clean || facts.next_use.dies]
                   : facts.next_use.dies ? &policy->to_die
                                         : &policy->to_fetch;
    }
    recency_update(&policy->unpredicted, &entry->recent, page,
                   facts.place == PLACE_DEVICE && schedule == NULL, facts.used_now, now);
    policy->clean_count += (uint32_t)facts.is_clean - entry->is_clean;
    entry->is_clean = facts.is_clean;
    policy->on_host += (uint32_t)(facts.place == PLACE_HOST) - (entry->place == PLACE_HOST);
    if (schedule == entry->schedule && facts.place == entry->place &&
        facts.next_use.time == entry->due) {
        return;
    }
    count_on_host(policy, entry, -1);
    if (entry->schedule != NULL) {
        RB_REMOVE(schedule, entry->schedule, entry);
    }
    entry->rent_bytes = facts.place == entry->place ? entry->rent_bytes : 0;
    entry->place = facts.place;
    entry->due = facts.next_use.time;
    entry->schedule = schedule;
    if (schedule != NULL) {
        RB_INSERT(schedule, schedule, entry);
    }
    count_on_host(policy, entry, 1);
}

static void forget_overdue(struct predict *policy, struct schedule *schedule) {
    struct entry *entry = NULL;
    while ((entry = RB_MIN(schedule, schedule)) != NULL &&
           entry->due + OVERDUE_LAUNCHES <= policy->view->now) {
        uint32_t page = page_of(policy, entry);
        update(policy, page, policy->view->foresee_again(policy->view->space, page));
    }
}

/* The forecast covers two periods and serves for one, so it always reaches a period ahead. */
static void rebuild_forecast(struct predict *policy) {
    const struct policy_view *view = policy->view;
    forecast_reset(&policy->forecast, view->now, 2 * (uint64_t)view->period);
    policy->most_live = 0;
    for (uint64_t ahead = 0; ahead < view->period; ahead++) {
        int32_t live = (int32_t)view->live_pages_at(view->space, view->now + ahead - view->period);
        policy->most_live = MAX(policy->most_live, (uint32_t)live);
        forecast_raise(&policy->forecast, view->now + ahead, live);
        forecast_raise(&policy->forecast, view->now + ahead + view->period, live);
    }
    forecast_seal(&policy->forecast);
    struct entry *entry = NULL;
    RB_FOREACH (entry, schedule, &policy->to_fetch) {
        count_on_host(policy, entry, 1);
    }
    RB_FOREACH (entry, schedule, &policy->to_die) {
        count_on_host(policy, entry, 1);
    }
}

static void foresee_unpredicted(struct predict *policy) {
    for (uint32_t page = 0; page < policy->page_end; page++) {
        if (policy->entries[page].place != PLACE_NONE && policy->entries[page].schedule == NULL) {
            update(policy, page, policy->view->foresee_again(policy->view->space, page));
        }
    }
}

/* Brings the policy up to the present. False if it has no forecast. */
static bool catch_up(struct predict *policy) {
    const struct policy_view *view = policy->view;
    forget_overdue(policy, &policy->on_device[false]);
    forget_overdue(policy, &policy->on_device[true]);
    forget_overdue(policy, &policy->to_fetch);
    forget_overdue(policy, &policy->to_die);
    uint64_t age = view->now - policy->forecast.start;
    if (view->period != policy->forecast_period || age >= MAX(view->period, OVERDUE_LAUNCHES / 4)) {
        policy->forecast_period = view->period;
        if (view->period != 0) {
            rebuild_forecast(policy);
            foresee_unpredicted(policy);
        }
    }
    return policy->forecast_period != 0;
}

static uint32_t usable_frames(const struct policy_view *view) {
    return view->capacity - view->capacity / SLACK_DIVISOR;
}

static uint32_t hysteresis(const struct policy_view *view) {
    return view->capacity / HYSTERESIS_DIVISOR;
}

/* The fewest spare frames between now and `end`. Negative means an overflow. */
static int64_t room_before(const struct predict *policy, uint64_t end) {
    const struct policy_view *view = policy->view;
    int64_t demand = forecast_peak(&policy->forecast, view->now, end);
    return (int64_t)usable_frames(view) - (demand - policy->unpredicted_on_host);
}

static struct entry *first_due_at(struct schedule *schedule, uint64_t due) {
    struct entry *first = NULL;
    for (struct entry *at = RB_ROOT(schedule); at != NULL;) {
        first = at->due >= due ? at : first;
        at = at->due >= due ? RB_LEFT(at, node) : RB_RIGHT(at, node);
    }
    return first;
}

/* It prefers a ready page that is needed nearly as late. */
static struct entry *last_of(struct predict *policy, struct schedule *schedule) {
    uint64_t now = policy->view->now;
    struct entry *best = RB_MAX(schedule, schedule);
    while (best != NULL && readiness_of(policy, best) == PAGE_HELD) {
        best = RB_PREV(schedule, schedule, best);
    }
    struct entry *other = best;
    for (int skips = 0; other != NULL && skips < BUSY_SKIPS; skips++) {
        if (saturating_sub(other->due, now) < saturating_sub(best->due, now) / 4 * 3) {
            break;
        }
        if (readiness_of(policy, other) == PAGE_READY) {
            return other;
        }
        /* Pages that are due together were mostly used together, and are all as busy. */
        struct entry *first = skips % 2 == 1 ? first_due_at(schedule, other->due) : other;
        other = RB_PREV(schedule, schedule, first);
    }
    return best;
}

/* The better of a page and the unpredicted page that was used longest ago, and when it is needed.
 */
static struct entry *or_oldest(struct predict *policy, struct entry *best, uint64_t *due) {
    uint64_t now = policy->view->now;
    *due = best != NULL ? best->due : 0;
    const struct recent *oldest = recency_oldest(policy->unpredicted, policy->view);
    if (oldest != NULL && (best == NULL || 2 * now - oldest->last_use >= *due)) {
        *due = 2 * now - oldest->last_use;
        return &policy->entries[oldest->page];
    }
    return best;
}

/* A cheap page costs one copy and not two, so it need stay away only half as long. */
static struct entry *better_of(const struct predict *policy, struct entry *cheap,
                               struct entry *dirty) {
    uint64_t now = policy->view->now;
    if (cheap == NULL || dirty == NULL) {
        return cheap ?: dirty;
    }
    bool is_in_time =
        readiness_of(policy, cheap) == PAGE_READY || readiness_of(policy, dirty) != PAGE_READY;
    return is_in_time && 2 * saturating_sub(cheap->due, now) >= saturating_sub(dirty->due, now)
               ? cheap
               : dirty;
}

static uint32_t victim(void *state) {
    struct predict *policy = state;
    catch_up(policy);
    struct entry *best = better_of(policy, last_of(policy, &policy->on_device[true]),
                                   last_of(policy, &policy->on_device[false]));
    return page_of(policy, or_oldest(policy, best, &(uint64_t){0}));
}

static uint32_t worst_overflow(const struct predict *policy) {
    return (uint32_t)saturating_sub(policy->most_live, usable_frames(policy->view));
}

/* Whether moves that begin later would be too late for some overflow before `due`. Until PCIe has
 * been timed, it is taken to need a whole step for the worst overflow. */
static bool is_urgent(const struct predict *policy, uint64_t due) {
    const struct policy_view *view = policy->view;
    float lead_a_page =
        LEAD_FACTOR * (view->launches_a_copy > 0
                           ? view->launches_a_copy
                           : (float)view->period / (float)(worst_overflow(policy) + 1));
    uint64_t imminent = view->period / IMMINENT_DIVISOR + 1;
    for (uint64_t ahead = imminent;; ahead *= 2) {
        uint64_t end = MIN(due, view->now + ahead);
        int64_t room = room_before(policy, end);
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
static bool is_to_go(const struct predict *policy, const struct entry *entry, uint64_t due) {
    const struct policy_view *view = policy->view;
    if (entry == NULL || readiness_of(policy, entry) != PAGE_READY ||
        due < view->now + view->period / IMMINENT_DIVISOR) {
        return false;
    }
    /* To leave for an overflow shortly before its own use would only trade it for another page. A
     * clean page makes room for fetches, and the earlier those come, the more pages must move. */
    due -= (due - view->now) / (entry->is_clean ? 2 : 8);
    int64_t room = room_before(policy, due);
    bool covers_worst = room <= room_before(policy, view->now + view->period) + hysteresis(view);
    return room < 0 && ((covers_worst && !entry->is_clean) || is_urgent(policy, due));
}

/* The forecast does not know that the pages which come back will push others out in their turn. So
 * it is not followed beyond what the worst overflow needs. */
static uint32_t evict_ahead(void *state) {
    struct predict *policy = state;
    if (!catch_up(policy) ||
        policy->on_host > worst_overflow(policy) + hysteresis(policy->view) + STREAMING_PAGES) {
        return NO_PAGE;
    }
    struct entry *dirty = last_of(policy, &policy->on_device[false]);
    struct entry *best = better_of(policy, last_of(policy, &policy->on_device[true]), dirty);
    uint64_t due = 0;
    const struct entry *entry = or_oldest(policy, best, &due);
    if (is_to_go(policy, entry, due)) {
        return page_of(policy, entry);
    }
    /* PCIe should not stand idle for the sake of clean pages that are too few. */
    bool are_too_few = entry == best && best != dirty && dirty != NULL &&
                       room_before(policy, dirty->due) + policy->clean_count < 0;
    return are_too_few && is_to_go(policy, dirty, dirty->due) ? page_of(policy, dirty) : NO_PAGE;
}

static uint32_t fetch_ahead(void *state) {
    struct predict *policy = state;
    struct entry *entry = catch_up(policy) ? RB_MIN(schedule, &policy->to_fetch) : NULL;
    for (int skips = 0; entry != NULL && skips < BUSY_SKIPS; skips++) {
        if (readiness_of(policy, entry) == PAGE_READY) {
            bool fits = room_before(policy, entry->due) > hysteresis(policy->view);
            return fits ? page_of(policy, entry) : NO_PAGE;
        }
        entry = RB_NEXT(schedule, &policy->to_fetch, entry);
    }
    return NO_PAGE;
}

/* A fetch that a launch waits for costs about as much as using the whole page once in place.
 * It pays only if the page then stays until its next use. With no forecast to tell, the page
 * is rented until the rent adds up to the price. */
static bool leaves_in_place(void *state, uint32_t page, uint64_t link_bytes) {
    struct predict *policy = state;
    struct entry *entry = &policy->entries[page];
    uint64_t page_bytes = policy->view->page_bytes;
    if (link_bytes > page_bytes) {
        return false;
    }
    entry->rent_bytes += link_bytes;
    if (catch_up(policy) && entry->schedule != NULL) {
        return entry->schedule == &policy->to_die || room_before(policy, entry->due) <= 0 ||
               (link_bytes < page_bytes / 4 && entry->rent_bytes < page_bytes);
    }
    return entry->rent_bytes <
           (policy->view->is_erratic ? page_bytes * ERRATIC_RENT_PAGES : page_bytes / 8);
}

const struct policy policy_predict = {
    .create = create,
    .destroy = free,
    .update = update,
    .victim = victim,
    .leaves_in_place = leaves_in_place,
    .evict_ahead = evict_ahead,
    .fetch_ahead = fetch_ahead,
};
