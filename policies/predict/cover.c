#include "policies/predict/cover.h"

/* The state of cover_choose's pass over the slots. */
struct sweep {
    struct cover *cover;
    uint32_t slot;
    uint32_t last_due[GAP_KINDS]; /* for each kind, an upper bound on the candidates' due slots */
    int32_t away, evictions; /* the pages away in this slot, and the copies to the host so far */
};

/* Lowers `last_due[kind]` to the due slot of the candidate of this kind that is due last. Returns
 * the number of slots for which that page could be away, starting with the sweep's slot, or 0 if
 * there is no such candidate. */
static uint32_t longest_absence(struct sweep *sweep, enum gap_kind kind) {
    uint32_t *due = &sweep->last_due[kind];
    while (*due > sweep->slot && sweep->cover->candidates.pages[kind][*due] == 0) {
        (*due)--;
    }
    bool is_any = *due >= sweep->slot && sweep->cover->candidates.pages[kind][*due] > 0;
    return is_any ? *due + (kind == GAP_DYING) - sweep->slot : 0;
}

float cover_worth(const struct cover *cover, enum gap_kind kind, uint32_t slot, uint32_t due) {
    const float *before = cover->pressure_before;
    float copies = kind == GAP_DIRTY ? 2 : 1;
    return (before[due + (kind == GAP_DYING)] - before[slot]) / copies;
}

/* Computes `pressure_before`. Each slot counts as its overflow plus one page, so that a longer stay
 * on the host has a greater benefit even where no slot overflows. */
static void weigh_slots(struct cover *cover, const struct situation *situation) {
    uint32_t count = situation->outline->slot_count;
    float pressure = 0;
    for (uint32_t slot = situation->first; slot <= count + 1; slot++) {
        cover->pressure_before[slot] = pressure;
        pressure += 1 + (float)(slot < count ? MAX(situation_overflow(situation, slot), 0) : 0);
    }
}

/* Compares the candidate of each kind that is due last, and returns the kind with the greatest
 * benefit. Returns GAP_KINDS if no page can be evicted. */
static enum gap_kind best_kind(struct sweep *sweep) {
    enum gap_kind best = GAP_KINDS;
    float best_worth = 0;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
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

/* Adds to the cover up to `wanted` candidates of this kind from the last due slot. Pages that are
 * between uses already when the plan is made are taken first, since their copies can start at
 * once. */
static void send_away(struct sweep *sweep, enum gap_kind kind, int32_t wanted) {
    struct cover *cover = sweep->cover;
    uint32_t due = sweep->last_due[kind];
    int32_t count = MIN(wanted, cover->candidates.pages[kind][due]);
    int32_t of_now = MIN(count, cover->candidates_now.pages[kind][due]);
    cover->candidates.pages[kind][due] -= count;
    cover->away.pages[kind][due] += count;
    if (of_now > 0) {
        cover->candidates_now.pages[kind][due] -= of_now;
        cover->last_choice = sweep->slot;
        cover->chosen[kind] = (struct victims){cover->chosen[kind].count + of_now, due};
    }
    sweep->away += count;
    sweep->evictions += kind != GAP_CLEAN ? count : 0;
}

/* Evicts candidates until the pages that are away make up for the slot's overflow, or no candidate
 * remains. */
static void cover_slot(struct sweep *sweep, int32_t overflow, struct covered_slot *covered) {
    enum gap_kind kind = GAP_KINDS;
    covered->last_victim = NO_SLOT;
    while (overflow > sweep->away && (kind = best_kind(sweep)) != GAP_KINDS) {
        send_away(sweep, kind, overflow - sweep->away);
        if (kind != GAP_DYING) {
            covered->last_victim = (uint16_t)MIN(covered->last_victim, sweep->last_due[kind]);
        }
    }
    uint32_t absence = MAX(longest_absence(sweep, GAP_DIRTY), longest_absence(sweep, GAP_CLEAN));
    covered->next_victim = (uint16_t)(absence > 0 ? sweep->slot + absence : 0);
    covered->spare = sweep->away - overflow;
    covered->evictions = sweep->evictions;
}

/* Adds the pages whose gaps begin in the sweep's slot to the candidates. `share` is the fraction of
 * the slot that is still to come. */
static void add_candidates(struct sweep *sweep, const struct outline *outline, float share) {
    for (uint32_t i = outline->slots[sweep->slot].first_group;
         i < outline->slots[sweep->slot + 1].first_group; i++) {
        const struct gap_group *group = &outline->groups[i];
        sweep->cover->candidates.pages[group->kind][group->due] +=
            (int32_t)((float)group->pages * share);
        sweep->last_due[group->kind] = MAX(sweep->last_due[group->kind], group->due);
    }
}

/* Returns how many of the census's pages are used in the slot, and so must be on the device by
 * then. */
static int32_t returning_in(const struct census *census, uint32_t slot) {
    return census->pages[GAP_DIRTY][slot] + census->pages[GAP_CLEAN][slot];
}

static struct sweep begin_sweep(struct cover *cover, const struct situation *situation) {
    struct sweep sweep = {.cover = cover};
    uint32_t first = situation->first;
    uint32_t last = situation->outline->slot_count;
    size_t bytes = (last + 1 - first) * sizeof(int32_t);
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        memcpy(&cover->candidates.pages[kind][first], &situation->on_device.pages[kind][first],
               bytes);
        memcpy(&cover->candidates_now.pages[kind][first], &situation->on_device.pages[kind][first],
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

/* A page that is fetched for a slot needs a device frame for the whole slot. A page that dies in a
 * slot can stay on the host for the whole slot. */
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
        sweep.away -= cover->away.pages[GAP_DYING][slot];
        still_on_host -= situation->on_host.pages[GAP_DYING][slot];
        add_candidates(&sweep, situation->outline,
                       slot == situation->first ? situation->first_share : 1);
    }
}
