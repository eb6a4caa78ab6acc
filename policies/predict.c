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
    SLACK_DIVISOR = 48,
    /* The gap between the two thresholds, so that no page shuttles and pays for two remaps. */
    HYSTERESIS_DIVISOR = 256,
    IMMINENT_DIVISOR = 32,
    OVERDUE_LAUNCHES = 64,
    BUSY_SKIPS = 64,
};

struct entry {
    struct recent recent;
    RB_ENTRY(entry) node;
    struct schedule *schedule; /* the one it is in, or NULL */
    uint64_t due;
    enum place place;
    uint64_t rent_bytes; /* used in place since it came to the host */
};

RB_HEAD(schedule, entry);

struct predict {
    const struct policy_view *view;
    struct recent *unpredicted;                  /* on the device */
    struct schedule on_device, to_fetch, to_die; /* the last two are on the host */
    uint32_t unpredicted_on_host;
    uint32_t forecast_period; /* 0 while there is no forecast */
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
    if (facts.place != PLACE_NONE && facts.next_use.time != 0 &&
        facts.next_use.time + OVERDUE_LAUNCHES > now) {
        schedule = facts.place == PLACE_DEVICE ? &policy->on_device
                   : facts.next_use.dies       ? &policy->to_die
                                               : &policy->to_fetch;
    }
    recency_update(&policy->unpredicted, &entry->recent, page,
                   facts.place == PLACE_DEVICE && schedule == NULL, facts.used_now, now);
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
        update(policy, page_of(policy, entry), (struct page_facts){.place = entry->place});
    }
}

/* The forecast covers two periods and serves for one, so it always reaches a period ahead. */
static void rebuild_forecast(struct predict *policy) {
    const struct policy_view *view = policy->view;
    forecast_reset(&policy->forecast, view->now, 2 * (uint64_t)view->period);
    for (uint64_t ahead = 0; ahead < view->period; ahead++) {
        int32_t live = (int32_t)view->live_pages_at(view->space, view->now + ahead - view->period);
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

/* Brings the policy up to the present. False if it has no forecast. */
static bool catch_up(struct predict *policy) {
    const struct policy_view *view = policy->view;
    forget_overdue(policy, &policy->on_device);
    forget_overdue(policy, &policy->to_fetch);
    forget_overdue(policy, &policy->to_die);
    uint64_t age = view->now - policy->forecast.start;
    if (view->period != policy->forecast_period || age >= MAX(view->period, OVERDUE_LAUNCHES / 4)) {
        policy->forecast_period = view->period;
        if (view->period != 0) {
            rebuild_forecast(policy);
        }
    }
    return policy->forecast_period != 0;
}

/* The fewest spare frames between now and `end`. Negative means an overflow. */
static int64_t room_before(const struct predict *policy, uint64_t end) {
    const struct policy_view *view = policy->view;
    int64_t demand = forecast_peak(&policy->forecast, view->now, end);
    return (int64_t)view->capacity - view->capacity / SLACK_DIVISOR -
           (demand - policy->unpredicted_on_host);
}

/* The page needed last, and when. It prefers a ready page that is needed nearly as late. */
static struct entry *needed_last(struct predict *policy, uint64_t *due) {
    uint64_t now = policy->view->now;
    struct entry *best = RB_MAX(schedule, &policy->on_device);
    while (best != NULL && readiness_of(policy, best) == PAGE_HELD) {
        best = RB_PREV(schedule, &policy->on_device, best);
    }
    struct entry *other = best;
    for (int skips = 0; other != NULL && skips < BUSY_SKIPS; skips++) {
        if (saturating_sub(other->due, now) < saturating_sub(best->due, now) / 4 * 3) {
            break;
        }
        if (readiness_of(policy, other) == PAGE_READY) {
            best = other;
            break;
        }
        other = RB_PREV(schedule, &policy->on_device, other);
    }
    *due = best != NULL ? best->due : 0;
    const struct recent *oldest = recency_oldest(policy->unpredicted, policy->view);
    if (oldest != NULL && (best == NULL || 2 * now - oldest->last_use >= *due)) {
        *due = 2 * now - oldest->last_use;
        return &policy->entries[oldest->page];
    }
    return best;
}

static uint32_t victim(void *state) {
    uint64_t due = 0;
    catch_up(state);
    return page_of(state, needed_last(state, &due));
}

/* A page that must be back before the worst overflow would be written out twice, so it goes
 * only for an overflow that is about to happen. */
static bool relieves(const struct predict *policy, uint64_t due) {
    const struct policy_view *view = policy->view;
    int64_t room = room_before(policy, due);
    return room < 0 &&
           (room <= room_before(policy, view->now + view->period) +
                        view->capacity / HYSTERESIS_DIVISOR ||
            room_before(policy, MIN(due, view->now + view->period / IMMINENT_DIVISOR)) < 0);
}

static uint32_t evict_ahead(void *state) {
    uint64_t due = 0;
    const struct entry *entry = catch_up(state) ? needed_last(state, &due) : NULL;
    bool goes = entry != NULL && readiness_of(state, entry) == PAGE_READY && relieves(state, due);
    return goes ? page_of(state, entry) : NO_PAGE;
}

static uint32_t fetch_ahead(void *state) {
    struct predict *policy = state;
    struct entry *entry = catch_up(policy) ? RB_MIN(schedule, &policy->to_fetch) : NULL;
    for (int skips = 0; entry != NULL && skips < BUSY_SKIPS; skips++) {
        if (readiness_of(policy, entry) == PAGE_READY) {
            bool fits =
                room_before(policy, entry->due) > policy->view->capacity / HYSTERESIS_DIVISOR;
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
    if (catch_up(policy) && entry->schedule != NULL) {
        return entry->schedule == &policy->to_die || room_before(policy, entry->due) <= 0;
    }
    entry->rent_bytes += link_bytes;
    return entry->rent_bytes < page_bytes / 8;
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
