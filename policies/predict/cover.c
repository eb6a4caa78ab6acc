#include "policies/predict/cover.h"

struct sweep {
    struct cover *cover;
    uint32_t slot;
    uint32_t last_due[IDLE_KINDS]; /* no idle page of the kind is due later */
    int32_t away, evictions;
};

/* Finds the idle page of this kind that is due last, and returns for how many slots from this one
 * on it could be away. Returns 0 if there is none. */
static uint32_t longest_absence(struct sweep *sweep, enum idle_kind kind) {
    uint32_t *due = &sweep->last_due[kind];
    while (*due > sweep->slot && sweep->cover->idle.pages[kind][*due] == 0) {
        (*due)--;
    }
    bool is_any = *due >= sweep->slot && sweep->cover->idle.pages[kind][*due] > 0;
    return is_any ? *due + (kind == IDLE_DYING) - sweep->slot : 0;
}

float cover_worth(const struct cover *cover, enum idle_kind kind, uint32_t slot, uint32_t due) {
    const float *before = cover->pressure_before;
    float copies = kind == IDLE_DIRTY ? 2 : 1;
    return (before[due + (kind == IDLE_DYING)] - before[slot]) / copies;
}

/* Each slot counts as its overflow plus one page, so that a longer absence is worth more even where
 * nothing overflows. */
static void weigh_slots(struct cover *cover, const struct situation *situation) {
    uint32_t count = situation->outline->slot_count;
    float pressure = 0;
    for (uint32_t slot = situation->first; slot <= count + 1; slot++) {
        cover->pressure_before[slot] = pressure;
        pressure += 1 + (float)(slot < count ? MAX(situation_overflow(situation, slot), 0) : 0);
    }
}

/* Returns the kind whose last-due page is worth most, or IDLE_KINDS if no page can leave. */
static enum idle_kind best_kind(struct sweep *sweep) {
    enum idle_kind best = IDLE_KINDS;
    float best_worth = 0;
    for (enum idle_kind kind = 0; kind < IDLE_KINDS; kind++) {
        float worth = longest_absence(sweep, kind) > 0
                          ? cover_worth(sweep->cover, kind, sweep->slot, sweep->last_due[kind])
                          : 0;
        if (worth > best_worth) {
            best = kind;
            best_worth = worth;
        }
    }
    return best;
}

/* Sends away up to `wanted` of the pages of this kind that are due last. Those that are already
 * idle when the plan is made go first, since their copies can start at once. */
static void send_away(struct sweep *sweep, enum idle_kind kind, int32_t wanted) {
    struct cover *cover = sweep->cover;
    uint32_t due = sweep->last_due[kind];
    int32_t count = MIN(wanted, cover->idle.pages[kind][due]);
    int32_t of_now = MIN(count, cover->idle_now.pages[kind][due]);
    cover->idle.pages[kind][due] -= count;
    cover->away.pages[kind][due] += count;
    if (of_now > 0) {
        cover->idle_now.pages[kind][due] -= of_now;
        cover->last_choice = sweep->slot;
        cover->chosen[kind] = (struct victims){cover->chosen[kind].count + of_now, due};
    }
    sweep->away += count;
    sweep->evictions += kind != IDLE_CLEAN ? count : 0;
}

static void cover_slot(struct sweep *sweep, int32_t overflow, struct covered_slot *covered) {
    enum idle_kind kind = IDLE_KINDS;
    covered->last_victim = NO_SLOT;
    while (overflow > sweep->away && (kind = best_kind(sweep)) != IDLE_KINDS) {
        send_away(sweep, kind, overflow - sweep->away);
        if (kind != IDLE_DYING) {
            covered->last_victim = (uint16_t)MIN(covered->last_victim, sweep->last_due[kind]);
        }
    }
    uint32_t absence = MAX(longest_absence(sweep, IDLE_DIRTY), longest_absence(sweep, IDLE_CLEAN));
    covered->next_victim = (uint16_t)(absence > 0 ? sweep->slot + absence : 0);
    covered->spare = sweep->away - overflow;
    covered->evictions = sweep->evictions;
}

static void add_idle_groups(struct sweep *sweep, const struct outline *outline, float share) {
    for (uint32_t i = outline->slots[sweep->slot].first_group;
         i < outline->slots[sweep->slot + 1].first_group; i++) {
        const struct idle_group *group = &outline->groups[i];
        sweep->cover->idle.pages[group->kind][group->due] += (int32_t)((float)group->pages * share);
        sweep->last_due[group->kind] = MAX(sweep->last_due[group->kind], group->due);
    }
}

static int32_t returning_in(const struct census *census, uint32_t slot) {
    return census->pages[IDLE_DIRTY][slot] + census->pages[IDLE_CLEAN][slot];
}

static struct sweep begin_sweep(struct cover *cover, const struct situation *situation) {
    struct sweep sweep = {.cover = cover};
    uint32_t first = situation->first;
    uint32_t last = situation->outline->slot_count;
    size_t bytes = (last + 1 - first) * sizeof(int32_t);
    for (enum idle_kind kind = 0; kind < IDLE_KINDS; kind++) {
        memcpy(&cover->idle.pages[kind][first], &situation->on_device.pages[kind][first], bytes);
        memcpy(&cover->idle_now.pages[kind][first], &situation->on_device.pages[kind][first],
               bytes);
        memcpy(&cover->away.pages[kind][first], &situation->on_host.pages[kind][first], bytes);
        for (uint32_t slot = first; slot <= last; slot++) {
            sweep.away += situation->on_host.pages[kind][slot];
        }
        sweep.last_due[kind] = last;
        cover->chosen[kind] = (struct victims){0, NO_SLOT};
    }
    return sweep;
}

/* A page that comes back in a slot needs its frame for all of it, and one that dies in a slot can
 * be away for all of it. */
void cover_choose(struct cover *cover, const struct situation *situation) {
    struct sweep sweep = begin_sweep(cover, situation);
    weigh_slots(cover, situation);
    int32_t still_on_host = sweep.away;
    int32_t due = 0;
    int32_t fetches = 0;
    cover->on_host = sweep.away;
    cover->most_live = cover->last_choice = 0;
    for (uint32_t slot = situation->first; slot < situation->end; slot++) {
        struct covered_slot *covered = &cover->slots[slot];
        int32_t overflow = situation_overflow(situation, slot);
        sweep.slot = slot;
        sweep.away -= returning_in(&cover->away, slot);
        still_on_host -= returning_in(&situation->on_host, slot);
        covered->fetches = fetches += returning_in(&cover->away, slot);
        covered->due = due += returning_in(&situation->on_host, slot);
        covered->room = still_on_host - overflow;
        cover_slot(&sweep, overflow, covered);
        cover->most_live = MAX(cover->most_live, situation->outline->slots[slot].live_pages);
        sweep.away -= cover->away.pages[IDLE_DYING][slot];
        still_on_host -= situation->on_host.pages[IDLE_DYING][slot];
        add_idle_groups(&sweep, situation->outline,
                        slot == situation->first ? situation->first_share : 1);
    }
}
