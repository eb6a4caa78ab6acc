#include "policies/predict/agenda.h"

static int compare(const struct entry *a, const struct entry *b) {
    return a->due != b->due ? (a->due < b->due ? -1 : 1) : (a > b) - (a < b);
}

RB_GENERATE_INTERNAL(queue, entry, node, compare, __attribute__((unused)) static)

/* Adds `change` to the count of pages with the entry's place, kind and due slot. An overdue page
 * counts as due in the current slot. */
static void count(struct agenda *agenda, const struct entry *entry, int32_t change) {
    struct situation *situation = &agenda->situation;
    if (situation->outline != NULL && entry->place != PLACE_NONE) {
        struct census *census =
            entry->place == PLACE_DEVICE ? &situation->on_device : &situation->on_host;
        census->pages[entry->kind][MAX(entry->slot, situation->first)] += change;
    }
}

/* Finds the slot in which the page is due, and counts the page there. A page whose next use is
 * unknown counts as due after the end of the outline. */
static void count_in(struct agenda *agenda, struct entry *entry) {
    const struct outline *outline = agenda->situation.outline;
    if (outline != NULL && entry->place != PLACE_NONE) {
        entry->slot = entry->queue != NULL
                          ? outline_slot_of(outline, agenda->situation.first, entry->due)
                          : outline->slot_count;
        count(agenda, entry, 1);
    }
}

/* Returns whether consecutive launches are using this device page. Such a page will not be evicted,
 * so it need not be reinserted in its queue at every launch. Its `due` may then fall behind by up
 * to half of OVERDUE_LAUNCHES. */
static bool stays_in_use(const struct agenda *agenda, const struct entry *entry,
                         struct page_facts facts) {
    uint64_t now = agenda->view->now;
    return facts.used_now && facts.place == PLACE_DEVICE && facts.next_use.time == now + 1 &&
           entry->due <= now && entry->due + OVERDUE_LAUNCHES / 2 > now;
}

void agenda_update(struct agenda *agenda, uint32_t page, struct page_facts facts) {
    struct entry *entry = &agenda->entries[page];
    uint64_t now = agenda->view->now;
    enum gap_kind kind = facts.next_use.dies && facts.next_use.time != 0 ? GAP_DYING
                         : facts.is_clean                                ? GAP_CLEAN
                                                                         : GAP_DIRTY;
    struct queue *queue = NULL;
    agenda->page_end = MAX(agenda->page_end, page + 1);
    if (facts.place != PLACE_NONE && facts.next_use.time != 0 &&
        facts.next_use.time + OVERDUE_LAUNCHES > now) {
        queue = facts.place == PLACE_DEVICE ? &agenda->on_device[kind]
                : kind == GAP_DYING         ? &agenda->to_die
                                            : &agenda->to_fetch;
    }
    recency_update(&agenda->unpredicted, &entry->recent, page,
                   facts.place == PLACE_DEVICE && queue == NULL, facts.used_now, now);
    if (queue == entry->queue && facts.place == entry->place &&
        (facts.next_use.time == entry->due || stays_in_use(agenda, entry, facts))) {
        return;
    }
    count(agenda, entry, -1);
    if (entry->queue != NULL) {
        RB_REMOVE(queue, entry->queue, entry);
    }
    if (facts.place != entry->place) {
        entry->rent_bytes = 0;
        entry->moved_at = entry->place != PLACE_NONE ? now : 0;
    }
    entry->place = facts.place;
    entry->due = facts.next_use.time;
    entry->kind = queue != NULL ? kind : GAP_DIRTY;
    entry->queue = queue;
    if (queue != NULL) {
        RB_INSERT(queue, queue, entry);
    }
    count_in(agenda, entry);
}

static void predict_again(struct agenda *agenda, const struct entry *entry) {
    uint32_t page = agenda_page_of(agenda, entry);
    agenda_update(agenda, page, agenda->view->predict_again(agenda->view->space, page));
}

static void forget_overdue(struct agenda *agenda, struct queue *queue) {
    const struct entry *entry = NULL;
    while ((entry = RB_MIN(queue, queue)) != NULL &&
           entry->due + OVERDUE_LAUNCHES <= agenda->view->now) {
        predict_again(agenda, entry);
    }
}

void agenda_forget_overdue(struct agenda *agenda) {
    if (agenda->view->now < agenda->forgets_at) {
        return;
    }
    agenda->forgets_at = agenda->view->now + OVERDUE_LAUNCHES / 8;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        forget_overdue(agenda, &agenda->on_device[kind]);
    }
    forget_overdue(agenda, &agenda->to_fetch);
    forget_overdue(agenda, &agenda->to_die);
}

void agenda_follow(struct agenda *agenda, const struct outline *outline) {
    agenda->situation.outline = NULL;
    if (outline == NULL) {
        return;
    }
    struct entry *end = agenda->entries + agenda->page_end;
    for (const struct entry *entry = agenda->entries; entry < end; entry++) {
        if (entry->place != PLACE_NONE && entry->queue == NULL) {
            predict_again(agenda, entry);
        }
    }
    agenda->situation = (struct situation){.outline = outline};
    for (struct entry *entry = agenda->entries; entry < end; entry++) {
        count_in(agenda, entry);
    }
}

void agenda_advance(struct agenda *agenda) {
    struct situation *situation = &agenda->situation;
    uint32_t current = outline_slot_of(situation->outline, situation->first, agenda->view->now);
    for (; situation->first < current; situation->first++) {
        for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
            int32_t *on_device = situation->on_device.pages[kind];
            int32_t *on_host = situation->on_host.pages[kind];
            on_device[current] += on_device[situation->first];
            on_host[current] += on_host[situation->first];
        }
    }
}

/* Returns the first page in the queue that is due at the launch `due` or later, or NULL. */
static struct entry *first_due_at(struct queue *queue, uint64_t due) {
    struct entry *first = NULL;
    for (struct entry *at = RB_ROOT(queue); at != NULL;) {
        first = at->due >= due ? at : first;
        at = at->due >= due ? RB_LEFT(at, node) : RB_RIGHT(at, node);
    }
    return first;
}

struct entry *agenda_last_of(struct agenda *agenda, struct queue *queue) {
    uint64_t now = agenda->view->now;
    struct entry *best = RB_MAX(queue, queue);
    while (best != NULL && agenda_readiness_of(agenda, best) == PAGE_HELD) {
        best = RB_PREV(queue, queue, best);
    }
    struct entry *other = best;
    for (int skips = 0; other != NULL && skips < PAGES_SKIPPED; skips++) {
        if (saturating_sub(other->due, now) < saturating_sub(best->due, now) / 4 * 3) {
            break;
        }
        if (agenda_readiness_of(agenda, other) == PAGE_READY) {
            return other;
        }
        /* Pages that are due at the same launch were mostly last used by the same launch, so they
         * tend to be busy at the same time. Every second skip therefore passes over all the pages
         * with this due time. */
        struct entry *first = skips % 2 == 1 ? first_due_at(queue, other->due) : other;
        other = RB_PREV(queue, queue, first);
    }
    return best;
}

struct entry *agenda_last_ready(struct agenda *agenda, struct queue *queue, uint32_t slot) {
    struct entry *entry = RB_MAX(queue, queue);
    for (int skips = 0; entry != NULL && entry->slot >= slot && skips < PAGES_SKIPPED; skips++) {
        enum readiness readiness = agenda_readiness_ahead(agenda, entry);
        if (readiness == PAGE_READY) {
            return entry;
        }
        /* Held pages do not count toward the limit. Busy pages are skipped as in agenda_last_of. */
        skips -= readiness == PAGE_HELD;
        bool skips_all = readiness == PAGE_BUSY && skips % 2 == 1;
        entry = RB_PREV(queue, queue, skips_all ? first_due_at(queue, entry->due) : entry);
    }
    return NULL;
}

struct entry *agenda_next_to_fetch(struct agenda *agenda, struct entry *entry) {
    return entry != NULL ? RB_NEXT(queue, &agenda->to_fetch, entry)
                         : RB_MIN(queue, &agenda->to_fetch);
}

/* Every due time changes by the same amount, so the trees stay sorted. */
void agenda_shift(struct agenda *agenda, int32_t launches) {
    for (struct entry *entry = agenda->entries; entry < agenda->entries + agenda->page_end;
         entry++) {
        if (entry->queue != NULL) {
            entry->due += (uint64_t)(int64_t)launches;
        }
    }
}
