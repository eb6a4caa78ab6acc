#include "policies/agenda.h"

#include <stdlib.h>

enum { OVERDUE_LAUNCHES = 64, BUSY_SKIPS = 64, PAGES_A_LAUNCH = 4 };

static int compare(const struct entry *a, const struct entry *b) {
    return a->due != b->due ? (a->due < b->due ? -1 : 1) : (a > b) - (a < b);
}

RB_GENERATE_INTERNAL(schedule, entry, node, compare, __attribute__((unused)) static)

void *agenda_create(const struct policy_view *view) {
    struct agenda *agenda = calloc(1, sizeof *agenda + view->page_count * sizeof *agenda->entries);
    if (agenda != NULL) {
        agenda->view = view;
    }
    return agenda;
}

static void count_on_host(struct agenda *agenda, const struct entry *entry, int32_t change) {
    if (entry->place == PLACE_HOST && entry->schedule == NULL) {
        agenda->unpredicted_on_host += (uint32_t)change;
    } else if (entry->place == PLACE_HOST && agenda->forecast_period != 0) {
        forecast_add_before(&agenda->forecast, entry->due, -change);
    }
}

void agenda_update(void *state, uint32_t page, struct page_facts facts) {
    struct agenda *agenda = state;
    struct entry *entry = &agenda->entries[page];
    uint64_t now = agenda->view->now;
    struct schedule *schedule = NULL;
    agenda->page_end = MAX(agenda->page_end, page + 1);
    if (facts.place == PLACE_DEVICE && facts.patience != 0 &&
        now + facts.patience < facts.next_use.time) {
        facts.next_use = (struct next_use){now + facts.patience, false};
    }
    if (facts.place != PLACE_NONE && facts.next_use.time != 0 &&
        facts.next_use.time + OVERDUE_LAUNCHES > now) {
        schedule = facts.place == PLACE_DEVICE
                       ? &agenda->on_device[facts.is_clean || facts.next_use.dies]
                   : facts.next_use.dies ? &agenda->to_die
                                         : &agenda->to_fetch;
    }
    recency_update(&agenda->unpredicted, &entry->recent, page,
                   facts.place == PLACE_DEVICE && schedule == NULL, facts.used_now, now);
    agenda->clean_count += (uint32_t)facts.is_clean - entry->is_clean;
    entry->is_clean = facts.is_clean;
    agenda->on_host += (uint32_t)(facts.place == PLACE_HOST) - (entry->place == PLACE_HOST);
    if (schedule == entry->schedule && facts.place == entry->place &&
        facts.next_use.time == entry->due) {
        return;
    }
    count_on_host(agenda, entry, -1);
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
    count_on_host(agenda, entry, 1);
}

static void forget_overdue(struct agenda *agenda, struct schedule *schedule) {
    struct entry *entry = NULL;
    while ((entry = RB_MIN(schedule, schedule)) != NULL &&
           entry->due + OVERDUE_LAUNCHES <= agenda->view->now) {
        uint32_t page = agenda_page_of(agenda, entry);
        agenda_update(agenda, page, agenda->view->foresee_again(agenda->view->space, page));
    }
}

/* The forecast covers two periods and serves for one, so it always reaches a period ahead. */
static void rebuild_forecast(struct agenda *agenda) {
    const struct policy_view *view = agenda->view;
    forecast_reset(&agenda->forecast, view->now, 2 * (uint64_t)view->period);
    agenda->most_live = 0;
    for (uint64_t ahead = 0; ahead < view->period; ahead++) {
        int32_t live = (int32_t)view->live_pages_at(view->space, view->now + ahead - view->period);
        agenda->most_live = MAX(agenda->most_live, (uint32_t)live);
        forecast_raise(&agenda->forecast, view->now + ahead, live);
        forecast_raise(&agenda->forecast, view->now + ahead + view->period, live);
    }
    forecast_seal(&agenda->forecast);
    struct entry *entry = NULL;
    RB_FOREACH (entry, schedule, &agenda->to_fetch) {
        count_on_host(agenda, entry, 1);
    }
    RB_FOREACH (entry, schedule, &agenda->to_die) {
        count_on_host(agenda, entry, 1);
    }
}

/* It looks at every page, so it is done only as often as the launches pay for. */
static void foresee_unpredicted(struct agenda *agenda) {
    agenda->wants_foresight = false;
    agenda->foresees_at = agenda->view->now + agenda->page_end / PAGES_A_LAUNCH;
    for (uint32_t page = 0; page < agenda->page_end; page++) {
        if (agenda->entries[page].place != PLACE_NONE && agenda->entries[page].schedule == NULL) {
            agenda_update(agenda, page, agenda->view->foresee_again(agenda->view->space, page));
        }
    }
}

bool agenda_catch_up(struct agenda *agenda) {
    const struct policy_view *view = agenda->view;
    if (view->now == agenda->caught_up_at) {
        return agenda->forecast_period != 0;
    }
    agenda->caught_up_at = view->now;
    forget_overdue(agenda, &agenda->on_device[false]);
    forget_overdue(agenda, &agenda->on_device[true]);
    forget_overdue(agenda, &agenda->to_fetch);
    forget_overdue(agenda, &agenda->to_die);
    uint64_t age = view->now - agenda->forecast.start;
    if (view->period != agenda->forecast_period || age >= MAX(view->period, OVERDUE_LAUNCHES / 4)) {
        agenda->forecast_period = view->period;
        if (view->period != 0) {
            rebuild_forecast(agenda);
            agenda->wants_foresight = true;
        }
    }
    if (agenda->wants_foresight && view->now >= agenda->foresees_at) {
        foresee_unpredicted(agenda);
    }
    return agenda->forecast_period != 0;
}

static struct entry *first_due_at(struct schedule *schedule, uint64_t due) {
    struct entry *first = NULL;
    for (struct entry *at = RB_ROOT(schedule); at != NULL;) {
        first = at->due >= due ? at : first;
        at = at->due >= due ? RB_LEFT(at, node) : RB_RIGHT(at, node);
    }
    return first;
}

struct entry *agenda_last_of(struct agenda *agenda, struct schedule *schedule) {
    uint64_t now = agenda->view->now;
    struct entry *best = RB_MAX(schedule, schedule);
    while (best != NULL && agenda_readiness_of(agenda, best) == PAGE_HELD) {
        best = RB_PREV(schedule, schedule, best);
    }
    struct entry *other = best;
    for (int skips = 0; other != NULL && skips < BUSY_SKIPS; skips++) {
        if (saturating_sub(other->due, now) < saturating_sub(best->due, now) / 4 * 3) {
            break;
        }
        if (agenda_readiness_of(agenda, other) == PAGE_READY) {
            return other;
        }
        /* Pages that are due together were mostly used together, and are all as busy. */
        struct entry *first = skips % 2 == 1 ? first_due_at(schedule, other->due) : other;
        other = RB_PREV(schedule, schedule, first);
    }
    return best;
}

struct entry *agenda_first_to_fetch(struct agenda *agenda) {
    struct entry *entry = RB_MIN(schedule, &agenda->to_fetch);
    for (int skips = 0; entry != NULL && skips < BUSY_SKIPS; skips++) {
        if (agenda_readiness_of(agenda, entry) == PAGE_READY) {
            return entry;
        }
        entry = RB_NEXT(schedule, &agenda->to_fetch, entry);
    }
    return NULL;
}
