/* The `predict` policy, which is the default. It assumes that the next step will repeat the last,
 * and starts evictions and fetches early enough that the copies overlap with compute.
 * policies/policy.h defines the basic terms.
 *
 * A page is *due* at the launch that next uses or frees it, and the interval from a use until then
 * is a *gap*. The policy has six parts, which are best read in this order:
 *
 * - The *record* (record.h) logs each use of each page in the last step, and the gap after the use.
 * - The *outline* (outline.h) predicts the coming launches from the record, and groups them into
 *   short runs called *slots*.
 * - The *cover* (cover.h) is the set of pages to keep on the host during their gaps, so that the
 *   other live pages fit on the device in every slot. It is chosen by a variant of Belady's
 *   algorithm.
 * - The *plan* (plan.h) compares the time that the cover's copies take with the time left for them,
 *   and says how many evictions and fetches should start now.
 * - The *agenda* (agenda.h) keeps the actual pages sorted by when they are due. The outline, the
 *   cover and the plan work only with counts of pages.
 * - The *schedule* (schedule.h) decides when to compute the outline, the cover and the plan again.
 *
 * This file implements the policy's callbacks. It takes pages from the agenda for the moves that
 * the plan allows.
 *
 * A page with no prediction is assumed to be due as far in the future as its last use is in the
 * past. With no predictions at all, the policy therefore evicts in LRU order. */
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

/* Returns the benefit of evicting the page now: its cover_worth if there is an outline, and
 * otherwise the number of launches until the page is due. */
static float worth_of(const struct predict *predict, const struct entry *entry) {
    const struct situation *situation = &predict->agenda.situation;
    if (situation->outline == NULL) {
        return (float)saturating_sub(entry->due, predict->view->now);
    }
    return cover_worth(&predict->schedule.cover, entry->kind, situation->first,
                       MAX(entry->slot, situation->first));
}

/* Returns the page whose eviction has the greater benefit, or `b` in a tie. Either may be NULL. */
static struct entry *better_of(const struct predict *predict, struct entry *a, struct entry *b) {
    return a == NULL || (b != NULL && worth_of(predict, b) >= worth_of(predict, a)) ? b : a;
}

/* Returns the least recently used device page that has no prediction and is not held. Returns NULL
 * if there is none, or if the page is assumed to be needed before the launch `due`. The assumed
 * next use is `now` plus the time since the page's last use. */
static struct entry *oldest_unpredicted(struct predict *predict, uint64_t due) {
    const struct recent *oldest = recency_oldest(predict->agenda.unpredicted, predict->view);
    bool is_later = oldest != NULL && 2 * predict->view->now - oldest->last_use >= due;
    return is_later ? &predict->entries[oldest->page] : NULL;
}

static bool is_ready(const struct predict *predict, const struct entry *entry) {
    return entry != NULL && agenda_readiness_of(&predict->agenda, entry) == PAGE_READY;
}

/* Chooses among the page of each kind that is due last and the least recently used page with no
 * prediction. A launch is waiting for the frame, so a busy page is never preferred to a ready page
 * whose kind comes earlier in `enum gap_kind`, even if the busy page needs fewer copies. */
static uint32_t victim(void *state) {
    struct predict *predict = state;
    struct agenda *agenda = &predict->agenda;
    catch_up(predict);
    struct entry *best = NULL;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        struct entry *entry = agenda_last_of(agenda, &agenda->on_device[kind]);
        if (is_ready(predict, entry) || !is_ready(predict, best)) {
            best = better_of(predict, best, entry);
        }
    }
    return agenda_page_of(agenda,
                          oldest_unpredicted(predict, best != NULL ? best->due : 0) ?: best);
}

/* Returns whether the plan would evict a device page during its gap, if the page is next needed at
 * the launch `due`. */
static bool leaves_before(const struct predict *predict, uint64_t due) {
    const struct schedule *schedule = &predict->schedule;
    return outline_slot_of(&schedule->outline, predict->agenda.situation.first, due) >=
           schedule->plan.leaving_due;
}

/* Returns whether this host page should be accessed in place at its next use, instead of being
 * prefetched. All of the following must hold:
 *
 * - The plan prefers access in place.
 * - The next use makes at most one pass over the page.
 * - The page is not clean, since a clean page can be evicted again without a copy.
 * - If fetched, the page would be evicted again in the gap after that use.
 *
 * The next use is assumed to be like the latest use, and the gap after the next use to be as long
 * as the gap before the latest use. */
static bool stays_on_host(struct predict *predict, const struct entry *entry) {
    const struct page_use *use = record_at(&predict->record, entry->trail.last_use);
    return predict->schedule.plan.prefers_in_place && use != NULL && !use->is_repeated &&
           !use->is_clean && leaves_before(predict, entry->due + entry->trail.gap_before);
}

/* Returns a ready device page of this kind that the allowance `victims` covers, or NULL. */
static struct entry *ready_among(struct predict *predict, enum gap_kind kind,
                                 struct victims victims) {
    struct agenda *agenda = &predict->agenda;
    return victims.count > 0
               ? agenda_last_ready(agenda, &agenda->on_device[kind], victims.earliest_due)
               : NULL;
}

/* Returns whether this page is dirty and evicting a clean page would have a greater benefit, even
 * if the clean page is busy. Starting fetches early does not justify evicting such a dirty page.
 * Without this test, a job that only reads its weights would copy a few more of them to the host in
 * every step. */
static bool is_outdone_by_clean(struct predict *predict, struct entry *entry) {
    struct agenda *agenda = &predict->agenda;
    if (entry == NULL || entry->kind != GAP_DIRTY) {
        return false;
    }
    struct entry *clean = agenda_last_of(agenda, &agenda->on_device[GAP_CLEAN]);
    return better_of(predict, clean, entry) != entry;
}

/* Prefers the pages that the cover chose, and then tries the plan's allowances for other pages.
 * Pages with no prediction count as dirty, so one of them is taken only if the plan allows a dirty
 * page to be evicted. */
static uint32_t evict_ahead(void *state) {
    struct predict *predict = state;
    const struct policy_view *view = predict->view;
    const struct plan *plan = &predict->schedule.plan;
    if (!catch_up(predict) || plan->evictions <= 0) {
        return NO_PAGE;
    }
    /* Once the peak fits, further evictions mainly make room for fetches. They are not needed if
     * the next page to fetch will be accessed in place. */
    const struct entry *first = agenda_next_to_fetch(&predict->agenda, NULL);
    if (plan->overflowing <= 0 && first != NULL && stays_on_host(predict, first)) {
        return NO_PAGE;
    }
    struct entry *best = NULL;
    bool takes_dirty = plan->chosen[GAP_DIRTY].count > 0;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        best = better_of(predict, best, ready_among(predict, kind, plan->chosen[kind]));
    }
    for (enum purpose purpose = 0; purpose < PURPOSES && best == NULL; purpose++) {
        takes_dirty |= plan->others[purpose].count > 0;
        for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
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

/* Returns the ready host page that is due first. A page that is left for access in place counts
 * against the plan's fetches, although it is not fetched. */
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

/* Adds `link_bytes` to the page's *rent*, which is the PCIe traffic that accessing the page in
 * place has caused (see leaves_in_place). When launches use tensors at random, a fetch pays off
 * only if the page is used much more often than the LRU page that the fetch would evict. In that
 * case the rent restarts from zero whenever the LRU page has been used since the count began. */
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

/* A fetch that a launch waits for costs about as much as one pass over the whole page in place. So
 * the page is always fetched if the launch would send more than the page's size over PCIe.
 * Otherwise a fetch pays off only if the page then stays on the device until its next use.
 *
 * Without a plan or a prediction, the choice is the ski rental problem: the page is accessed in
 * place until its rent reaches a threshold from tunables.h, and is then fetched. */
static bool leaves_in_place(void *state, uint32_t page, uint64_t link_bytes) {
    struct predict *predict = state;
    struct entry *entry = &predict->entries[page];
    uint64_t page_bytes = predict->view->page_bytes;
    if (link_bytes > page_bytes) {
        return false;
    }
    add_rent(predict, entry, link_bytes);
    if (catch_up(predict) && entry->queue != NULL) {
        return entry->kind == GAP_DYING || leaves_before(predict, entry->due);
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
