/* The `predict` policy moves pages by a plan that it computes from the last step.
 *
 * The *record* (record.h) holds the step's uses of pages. The *agenda* (agenda.h) sorts the pages
 * by when they are *due*, that is, next used or freed. The *outline* (outline.h) cuts the coming
 * launches into short runs called *slots*. The *cover* (cover.h) chooses idle pages to keep on the
 * host wherever the live pages *overflow* the device. The *plan* (plan.h) says how many of the
 * copies should start now, and the *schedule* (schedule.h) decides when to compute all this again.
 * This file picks the pages for those copies.
 *
 * A page with no prediction is taken to be needed as far ahead as its last use lies behind. With no
 * predictions at all, that is LRU. */
#include "policies/predict/schedule.h"

#include <stdlib.h>

struct predict {
    const struct policy_view *view;
    struct agenda agenda;
    struct schedule schedule;
    struct record record;
    struct entry entries[];
};

static void *create(const struct policy_view *view) {
    struct predict *predict =
        calloc(1, sizeof *predict + view->page_count * sizeof *predict->entries);
    if (predict != NULL) {
        predict->view = predict->agenda.view = view;
        predict->agenda.entries = predict->entries;
        record_init(&predict->record, view);
    }
    return predict;
}

static bool catch_up(struct predict *predict) {
    return schedule_catch_up(&predict->schedule, &predict->agenda, &predict->record);
}

static struct next_use learn_use(void *state, uint32_t page, uint64_t link_bytes) {
    struct predict *predict = state;
    schedule_earn(&predict->schedule, CREDIT_A_USE);
    return record_use(&predict->record, &predict->entries[page].trail, page, link_bytes);
}

static void learn_comparison(void *state, uint32_t page, bool was_clean) {
    struct predict *predict = state;
    record_comparison(&predict->record, &predict->entries[page].trail, was_clean);
}

static void update(void *state, uint32_t page, struct page_facts facts) {
    struct predict *predict = state;
    struct entry *entry = &predict->entries[page];
    record_facts(&predict->record, &entry->trail, &facts);
    if (entry->place != PLACE_NONE && facts.place != PLACE_NONE && facts.place != entry->place) {
        schedule_count_move(&predict->schedule, facts.place, entry->kind);
    }
    agenda_update(&predict->agenda, page, facts);
}

static float worth_of(const struct predict *predict, const struct entry *entry) {
    const struct situation *situation = &predict->agenda.situation;
    if (situation->outline == NULL) {
        return (float)saturating_sub(entry->due, predict->view->now);
    }
    return cover_worth(&predict->schedule.cover, entry->kind, situation->first,
                       MAX(entry->slot, situation->first));
}

/* Returns the page that is worth more to evict, or `b` in a tie. Either may be NULL. */
static struct entry *better_of(const struct predict *predict, struct entry *a, struct entry *b) {
    return a == NULL || (b != NULL && worth_of(predict, b) >= worth_of(predict, a)) ? b : a;
}

/* Returns the least recently used device page that has no prediction and is not held, or NULL if
 * that page is taken to be needed before `due`. */
static struct entry *oldest_unpredicted(struct predict *predict, uint64_t due) {
    const struct recent *oldest = recency_oldest(predict->agenda.unpredicted, predict->view);
    bool is_later = oldest != NULL && 2 * predict->view->now - oldest->last_use >= due;
    return is_later ? &predict->entries[oldest->page] : NULL;
}

static bool is_ready(const struct predict *predict, const struct entry *entry) {
    return entry != NULL && agenda_readiness_of(&predict->agenda, entry) == PAGE_READY;
}

/* Compares the last-due page of each kind, and then the oldest unpredicted page. A launch is
 * waiting, so a busy page never displaces a ready one whose kind comes earlier in `enum idle_kind`,
 * even if it takes fewer copies. */
static uint32_t victim(void *state) {
    struct predict *predict = state;
    struct agenda *agenda = &predict->agenda;
    catch_up(predict);
    struct entry *best = NULL;
    for (enum idle_kind kind = 0; kind < IDLE_KINDS; kind++) {
        struct entry *entry = agenda_last_of(agenda, &agenda->on_device[kind]);
        if (is_ready(predict, entry) || !is_ready(predict, best)) {
            best = better_of(predict, best, entry);
        }
    }
    return agenda_page_of(agenda,
                          oldest_unpredicted(predict, best != NULL ? best->due : 0) ?: best);
}

/* Whether the plan would evict a device page that is due at that launch before then. */
static bool leaves_before(const struct predict *predict, uint64_t due) {
    const struct schedule *schedule = &predict->schedule;
    return outline_slot_of(&schedule->outline, predict->agenda.situation.first, due) >=
           schedule->plan.leaving_due;
}

/* Whether to leave this host page to be used in place rather than fetch it ahead. That requires
 * that the plan prefers it, that the next use makes at most one pass over the page, and that the
 * page would then be evicted again. The next use and the idle time after it are taken to be like
 * the latest use and the idle time before it. A clean page is always fetched, since it can leave
 * again without a copy. */
static bool stays_on_host(struct predict *predict, const struct entry *entry) {
    const struct page_use *use = record_at(&predict->record, entry->trail.last_use);
    return predict->schedule.plan.prefers_in_place && use != NULL && !use->is_repeated &&
           !use->is_clean && leaves_before(predict, entry->due + entry->trail.gap_before);
}

static struct entry *ready_among(struct predict *predict, enum idle_kind kind,
                                 struct victims victims) {
    struct agenda *agenda = &predict->agenda;
    return victims.count > 0
               ? agenda_last_ready(agenda, &agenda->on_device[kind], victims.earliest_due)
               : NULL;
}

/* Whether this page is dirty, and a clean page is worth more, even one that cannot leave yet. An
 * early start for fetches does not justify evicting such a page. A job that only reads its weights
 * would otherwise write out a few more of them in every step. */
static bool is_outdone_by_clean(struct predict *predict, struct entry *entry) {
    struct agenda *agenda = &predict->agenda;
    if (entry == NULL || entry->kind != IDLE_DIRTY) {
        return false;
    }
    struct entry *clean = agenda_last_of(agenda, &agenda->on_device[IDLE_CLEAN]);
    return better_of(predict, clean, entry) != entry;
}

static uint32_t evict_ahead(void *state) {
    struct predict *predict = state;
    const struct policy_view *view = predict->view;
    const struct plan *plan = &predict->schedule.plan;
    if (!catch_up(predict) || plan->evictions <= 0) {
        return NO_PAGE;
    }
    const struct entry *first = agenda_next_to_fetch(&predict->agenda, NULL);
    if (plan->overflowing <= 0 && first != NULL && stays_on_host(predict, first)) {
        return NO_PAGE;
    }
    struct entry *best = NULL;
    bool takes_dirty = plan->chosen[IDLE_DIRTY].count > 0;
    for (enum idle_kind kind = 0; kind < IDLE_KINDS; kind++) {
        best = better_of(predict, best, ready_among(predict, kind, plan->chosen[kind]));
    }
    for (enum purpose purpose = 0; purpose < PURPOSES && best == NULL; purpose++) {
        takes_dirty |= plan->others[purpose].count > 0;
        for (enum idle_kind kind = 0; kind < IDLE_KINDS; kind++) {
            best = better_of(predict, best, ready_among(predict, kind, plan->others[purpose]));
        }
        if (purpose == FOR_FETCHES && is_outdone_by_clean(predict, best)) {
            return NO_PAGE;
        }
    }
    uint64_t due = best != NULL ? best->due : view->now + view->period / 2;
    struct entry *oldest = takes_dirty ? oldest_unpredicted(predict, due) : NULL;
    bool takes_oldest =
        oldest != NULL && agenda_readiness_ahead(&predict->agenda, oldest) == PAGE_READY;
    return agenda_page_of(&predict->agenda, takes_oldest ? oldest : best);
}

static uint32_t fetch_ahead(void *state) {
    struct predict *predict = state;
    struct agenda *agenda = &predict->agenda;
    const struct plan *plan = &predict->schedule.plan;
    if (!catch_up(predict)) {
        return NO_PAGE;
    }
    struct entry *entry = NULL;
    int32_t left = plan->fetches;
    for (int skips = 0; skips < PAGES_SKIPPED && left > 0; skips++) {
        entry = agenda_next_to_fetch(agenda, entry);
        if (entry == NULL) {
            break;
        }
        if (agenda_readiness_ahead(agenda, entry) != PAGE_READY) {
            continue;
        }
        if (!stays_on_host(predict, entry)) {
            return agenda_page_of(agenda, entry);
        }
        left--;
    }
    return NO_PAGE;
}

/* Adds to the page's *rent*, the bytes that it has sent over PCIe by being used in place. Where
 * tensors are used at random, a fetch pays only if the page is used much more often than the LRU
 * page that it would displace. So the count restarts if that page has been used since it began. */
static void add_rent(struct predict *predict, struct entry *entry, uint64_t link_bytes) {
    const struct policy_view *view = predict->view;
    const struct recent *oldest = predict->agenda.unpredicted;
    if (entry->rent_bytes == 0 || (view->is_erratic && view->live_pages > view->capacity &&
                                   oldest != NULL && oldest->last_use > entry->rented_at)) {
        entry->rent_bytes = 0;
        entry->rented_at = view->now;
    }
    entry->rent_bytes += link_bytes;
}

/* A fetch that a launch waits for costs about as much as using the whole page once in place. So
 * unless the launch makes more than one pass, a fetch pays only if the page then stays on the
 * device until its next use. With no plan or no prediction, this is the ski rental problem: the
 * page is used in place until its rent reaches a threshold from tunables.h. */
static bool leaves_in_place(void *state, uint32_t page, uint64_t link_bytes) {
    struct predict *predict = state;
    struct entry *entry = &predict->entries[page];
    uint64_t page_bytes = predict->view->page_bytes;
    if (link_bytes > page_bytes) {
        return false;
    }
    add_rent(predict, entry, link_bytes);
    if (catch_up(predict) && entry->queue != NULL) {
        return entry->kind == IDLE_DYING || leaves_before(predict, entry->due);
    }
    return entry->rent_bytes < (predict->view->is_erratic ? page_bytes * ERRATIC_RENT_PAGES
                                                          : page_bytes / RENT_DIVISOR);
}

const struct policy policy_predict = {
    .create = create,
    .destroy = free,
    .update = update,
    .victim = victim,
    .learn_use = learn_use,
    .learn_comparison = learn_comparison,
    .leaves_in_place = leaves_in_place,
    .evict_ahead = evict_ahead,
    .fetch_ahead = fetch_ahead,
};
