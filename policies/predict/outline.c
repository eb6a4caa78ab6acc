#include "policies/predict/outline.h"

/* An iterator over the coming launches and their uses. It reads the last step of the record in a
 * loop. */
struct reader {
    struct record *record;
    uint64_t time;      /* the coming launch that is being read */
    uint64_t past_time; /* the recorded launch that predicts the coming launch */
    uint64_t use;       /* the number of the recorded launch's next unread use */
};

static struct reader reader_at(struct record *record, uint64_t time) {
    uint64_t past_time = record->view->now - record->view->period;
    return (struct reader){record, time, past_time, record_first_from(record, past_time)};
}

/* Returns the launch's next use, or NULL after its last. */
static const struct page_use *next_use(struct reader *reader) {
    const struct page_use *use = record_at(reader->record, reader->use);
    bool is_of_launch = use != NULL && use->time == (uint32_t)reader->past_time;
    reader->use += is_of_launch;
    return is_of_launch ? use : NULL;
}

static void next_launch(struct reader *reader) {
    reader->time++;
    if (++reader->past_time == reader->record->view->now) {
        *reader = reader_at(reader->record, reader->time);
    }
}

/* Reads one launch into `launch`, and returns its *weight*: the number of pages that the launch
 * uses, plus the number of pages that could be fetched while it computes. */
static float weigh_launch(struct reader *reader, struct past_launch *launch) {
    const struct policy_view *view = reader->record->view;
    *launch = view->past_launch(view->space, reader->past_time);
    float weight = view->costs.fetch_ns > 0 ? launch->compute_ns / view->costs.fetch_ns : 0;
    while (next_use(reader) != NULL) {
        weight++;
    }
    next_launch(reader);
    return weight;
}

/* Returns the weight at which a slot ends. The weight is chosen so that OUTLINE_SLOTS slots cover
 * two steps, but is capped by SLOT_DIVISOR and is never less than the pages in one copy queue. */
static float slot_weight(struct record *record) {
    const struct policy_view *view = record->view;
    float slots = OUTLINE_SLOTS / 2.0F;
    float most = MAX((float)view->capacity / SLOT_DIVISOR, 1) * slots;
    float total = 0;
    for (struct reader reader = reader_at(record, view->now);
         reader.time < view->now + view->period && total < most;) {
        total += weigh_launch(&reader, &(struct past_launch){0});
    }
    return MAX(MIN(total, most) / slots, (float)view->queue_pages);
}

/* Divides the coming launches into slots of about equal weight. Fills in everything but the
 * groups. */
static void cut_slots(struct outline *outline, struct record *record) {
    const struct policy_view *view = record->view;
    float most_weight = slot_weight(record);
    uint64_t end = view->now + 2 * (uint64_t)view->period;
    struct reader reader = reader_at(record, view->now);
    struct slot *slot = outline->slots;
    double time_ns = 0;
    for (; slot < outline->slots + OUTLINE_SLOTS && reader.time < end; slot++) {
        *slot = (struct slot){.start = reader.time, .start_ns = (float)time_ns};
        for (float weight = 0; weight < most_weight && reader.time < end;) {
            struct past_launch launch;
            weight += weigh_launch(&reader, &launch);
            slot->live_pages = MAX(slot->live_pages, launch.most_live_pages);
            time_ns += launch.compute_ns;
        }
    }
    *slot = (struct slot){.start = reader.time, .start_ns = (float)time_ns};
    outline->slot_count = (uint32_t)(slot - outline->slots);
    outline->stale_at = view->now + (reader.time - view->now + 1) / 2;
    outline->work = reader.time - view->now;
}

uint32_t outline_slot_of(const struct outline *outline, uint32_t first, uint64_t time) {
    uint32_t step = 1;
    while (first + step <= outline->slot_count && outline->slots[first + step].start <= time) {
        first += step;
        step *= 2;
    }
    while ((step /= 2) > 0) {
        if (first + step <= outline->slot_count && outline->slots[first + step].start <= time) {
            first += step;
        }
    }
    return first;
}

/* Counts a gap that begins in `slot` and ends at the launch `due_time`, if the page could be on the
 * host for at least one whole slot. That condition excludes a page that is due in the same slot, or
 * is used in the next slot. Once `groups` is full, no new group is made, which only hides some
 * choices from the plan. */
static void add_gap(struct outline *outline, uint32_t slot, uint64_t due_time, enum gap_kind kind) {
    uint32_t due = outline_slot_of(outline, slot, due_time);
    uint32_t *count = &outline->slots[slot + 1].first_group;
    uint32_t *at = &outline->group_at[kind][due];
    if (due + (kind == GAP_DYING) <= slot + 1) {
        return;
    }
    if (*at >= outline->slots[slot].first_group && *at < *count &&
        outline->groups[*at].due == due && outline->groups[*at].kind == kind) {
        outline->groups[*at].pages++;
    } else if (*count < OUTLINE_GROUPS) {
        *at = (*count)++;
        outline->groups[*at] = (struct gap_group){(uint16_t)due, (uint16_t)kind, 1};
    }
}

/* Limits each of the slot's groups of dying pages to the number that can be copied to the host
 * before they die. Dying pages look cheap to evict, but evicting more of them would make the GPU
 * wait. The limit matters for large tensors such as logits, which the pager keeps live for a few
 * launches after they are freed. */
static void limit_dying(struct outline *outline, uint32_t slot, float evict_ns) {
    const struct slot *next = &outline->slots[slot + 1];
    for (uint32_t i = next[-1].first_group; i < next->first_group && evict_ns > 0; i++) {
        struct gap_group *group = &outline->groups[i];
        float most = (outline->slots[group->due].start_ns - next->start_ns) / evict_ns;
        if (group->kind == GAP_DYING && most < (float)group->pages) {
            group->pages = (uint32_t)most;
        }
    }
}

void outline_make(struct outline *outline, struct record *record) {
    cut_slots(outline, record);
    struct reader reader = reader_at(record, record->view->now);
    for (uint32_t slot = 0; slot < outline->slot_count; slot++) {
        outline->slots[slot + 1].first_group = outline->slots[slot].first_group;
        for (; reader.time < outline->slots[slot + 1].start; next_launch(&reader)) {
            for (const struct page_use *use = NULL; (use = next_use(&reader)) != NULL;) {
                add_gap(outline, slot, reader.time + use->gap,
                        use->dies       ? GAP_DYING
                        : use->is_clean ? GAP_CLEAN
                                        : GAP_DIRTY);
                outline->work++;
            }
        }
        limit_dying(outline, slot, record->view->costs.evict_ns);
    }
}

void outline_shift(struct outline *outline, uint32_t current, int32_t launches) {
    for (struct slot *slot = outline->slots + current + 1;
         slot <= outline->slots + outline->slot_count; slot++) {
        slot->start = (uint64_t)MAX((int64_t)slot->start + launches, (int64_t)slot[-1].start + 1);
    }
    outline->stale_at = MIN(outline->stale_at, outline->slots[outline->slot_count].start);
}
