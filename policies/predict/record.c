#include "policies/predict/record.h"

void record_init(struct record *record, const struct policy_view *view) {
    record->view = view;
    record->ring = (struct ring){.size = RECORD_USES, .oldest = 1, .count = 1};
}

/* Returns the use's full launch number, of which the record stores only the low 32 bits. */
static uint64_t time_of(const struct record *record, const struct page_use *use) {
    return record->view->now - (uint32_t)((uint32_t)record->view->now - use->time);
}

/* Appends a use and returns its number. The ring grows, up to RECORD_MOST_USES, rather than drop a
 * use that is less than 1.25 steps old. */
static uint64_t add(struct record *record, struct page_use use) {
    const struct policy_view *view = record->view;
    struct ring *ring = &record->ring;
    if (ring_is_full(ring) && view->now - time_of(record, record_at(record, ring->oldest)) <
                                  view->period + view->period / 4) {
        RING_DOUBLE(ring, record->uses);
    }
    record->uses[ring_add(ring)] = use;
    return ring->count - 1;
}

static bool is_before(struct record *record, uint64_t number, uint64_t time) {
    const struct page_use *use = record_at(record, number);
    return use != NULL && time_of(record, use) < time;
}

uint64_t record_first_from(struct record *record, uint64_t time) {
    uint64_t low = record->ring.oldest;
    uint64_t high = record->ring.count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (is_before(record, middle, time)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Indexes the uses of the launch `time` by page. Those uses usually follow directly after the uses
 * that were indexed last, so the binary search is seldom needed. */
static void turn_to(struct record *record, uint64_t time) {
    bool follows =
        is_before(record, record->end - 1, time) && !is_before(record, record->end, time);
    record->first = follows ? record->end : record_first_from(record, time);
    for (record->end = record->first; is_before(record, record->end, time + 1); record->end++) {
        uint32_t page = record_at(record, record->end)->page;
        record->offsets[page % RECORD_OFFSETS] = (uint32_t)(record->end - record->first);
    }
}

/* Returns the use of the page by the launch one period ago, or NULL if none is found. */
static const struct page_use *recall(struct record *record, uint32_t page) {
    const struct policy_view *view = record->view;
    if (view->period == 0) {
        return NULL;
    }
    if (record->recalled_at != view->now) {
        record->recalled_at = view->now;
        turn_to(record, view->now - view->period);
    }
    uint64_t number = record->first + record->offsets[page % RECORD_OFFSETS];
    const struct page_use *use = number < record->end ? record_at(record, number) : NULL;
    return use != NULL && use->page == page ? use : NULL;
}

/* Replaces the use's predicted gap by the actual gap, which ends now, and returns that gap. A page
 * that dies is freed after the current launch, so its gap is one launch longer. */
static uint32_t end_gap(struct record *record, struct page_use *use, bool dies) {
    use->gap = (uint32_t)(record->view->now + dies - time_of(record, use));
    use->dies = dies;
    return use->gap;
}

struct next_use record_use(struct record *record, struct trail *trail, uint32_t page,
                           uint64_t link_bytes) {
    uint64_t now = record->view->now;
    struct page_use *use = record_at(record, trail->last_use);
    if (use == NULL || time_of(record, use) != now) {
        trail->gap_before = use != NULL ? end_gap(record, use, false) : 0;
        const struct page_use *past = recall(record, page) ?: &(struct page_use){0};
        trail->last_use = add(record, (struct page_use){.time = (uint32_t)now,
                                                        .page = page,
                                                        .gap = past->gap,
                                                        .dies = past->dies,
                                                        .was_changed = past->was_changed});
        use = record_at(record, trail->last_use);
    }
    use->is_repeated |= link_bytes > record->view->page_bytes;
    return (struct next_use){use->gap != 0 ? now + use->gap : 0, use->dies};
}

void record_facts(struct record *record, struct trail *trail, struct page_facts *facts) {
    struct page_use *use = record_at(record, trail->last_use);
    if (use == NULL) {
        return;
    }
    facts->is_clean &= !use->was_changed;
    if (facts->place == PLACE_NONE) {
        end_gap(record, use, true);
        trail->last_use = 0;
    } else if (time_of(record, use) == record->view->now) {
        use->gap = (uint32_t)saturating_sub(facts->next_use.time, record->view->now);
        use->dies = facts->next_use.dies;
        use->is_clean = facts->is_clean;
    }
}

void record_comparison(struct record *record, const struct trail *trail, bool was_clean) {
    struct page_use *use = record_at(record, trail->last_use);
    if (use != NULL) {
        use->is_clean = was_clean;
        use->was_changed = !was_clean;
    }
}
