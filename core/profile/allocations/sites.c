#include "core/profile/allocations/sites.h"

#include <string.h>

static uint64_t hash_bytes(const void *bytes, size_t size_bytes, bool in_backward) {
    uint64_t hash = in_backward;
    for (size_t at = 0; at + sizeof hash <= size_bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = hash_mix(hash, word);
    }
    return hash;
}

/* Linear probing. Returns SITE_OVERFLOW's site if the key is new and the table is full. */
static struct site *find_or_add(struct sites *sites, uint64_t key, bool in_backward) {
    size_t slot = key % COUNT(sites->by_key);
    while (sites->by_key[slot] != 0 && sites->all[sites->by_key[slot]].key != key) {
        slot = (slot + 1) % COUNT(sites->by_key);
    }
    if (sites->by_key[slot] == 0 && SPECIAL_SITES + sites->ordinary_count < SITES) {
        sites->by_key[slot] = (uint16_t)(SPECIAL_SITES + sites->ordinary_count++);
        sites->all[sites->by_key[slot]].key = key;
        sites->all[sites->by_key[slot]].in_backward = in_backward;
    }
    return &sites->all[sites->by_key[slot]];
}

static void remember(struct sites *sites, uint64_t context, const struct site *site,
                     enum origin origin, uint16_t group) {
    sites->by_context[context % SITE_CONTEXTS].group = group;
    sites->by_context[context % SITE_CONTEXTS].origin = (uint16_t)origin;
    sites->by_context[context % SITE_CONTEXTS].check = (uint32_t)(context >> 32) | 1;
    sites->by_context[context % SITE_CONTEXTS].site = (uint16_t)(site - sites->all);
}

static void clear_totals(struct site *site) {
    site->largest_bytes = site->births = site->live_bytes = site->moved_bytes = 0;
    site->peak_bytes = 0;
    site->made_state = false;
}

void sites_clear(struct sites *sites) {
    for (size_t i = 0; i < SPECIAL_SITES + sites->ordinary_count; i++) {
        clear_totals(&sites->all[i]);
    }
}

struct site *sites_recall(struct sites *sites, uint64_t context, enum origin *origin,
                          uint16_t *group) {
    size_t slot = context % SITE_CONTEXTS;
    if (sites->by_context[slot].check != ((uint32_t)(context >> 32) | 1)) {
        return NULL;
    }
    *group = sites->by_context[slot].group;
    *origin = sites->by_context[slot].origin;
    return &sites->all[sites->by_context[slot].site];
}

struct site *sites_native(struct sites *sites, const struct stack *stack, bool in_backward,
                          uint64_t context) {
    struct site *site = find_or_add(
        sites, hash_bytes(stack->frames, stack->count * sizeof *stack->frames, in_backward),
        in_backward);
    remember(sites, context, site, ORIGIN_UNKNOWN, 0);
    return site;
}

struct site *sites_waiting(struct sites *sites, bool in_backward, uint64_t context) {
    if (sites->waiting_count < WAITING_CONTEXTS) {
        sites->waiting[sites->waiting_count].context = context;
        sites->waiting[sites->waiting_count++].in_backward = in_backward;
    }
    struct site *site = &sites->all[SITE_WAITING + in_backward];
    site->in_backward = in_backward;
    return site;
}

/* Transfers the totals of a waiting site to the real site, `heir`. */
static void inherit(struct site *heir, struct site *waiting, uint64_t peak_tick) {
    site_add_live(heir, (int64_t)waiting->live_bytes, peak_tick);
    heir->peak_bytes += site_peak_bytes(waiting, peak_tick);
    heir->births += waiting->births;
    heir->moved_bytes += waiting->moved_bytes;
    if (waiting->largest_bytes > heir->largest_bytes) {
        heir->largest_bytes = waiting->largest_bytes;
        heir->stack = waiting->stack;
        heir->role = waiting->role;
    }
    heir->made_state |= waiting->made_state;
    site_set_role(heir, heir->role);
    clear_totals(waiting);
}

void sites_resolve(struct sites *sites, const struct python_place *place, uint64_t peak_tick,
                   struct site *found[2]) {
    for (int in_backward = 0; in_backward < 2; in_backward++) {
        struct site *waiting = &sites->all[SITE_WAITING + in_backward];
        struct site *heir = &sites->all[SITE_OVERFLOW];
        if (waiting->births > 0) {
            heir = find_or_add(
                sites, hash_bytes(place, offsetof(struct python_place, origin), in_backward),
                in_backward);
            inherit(heir, waiting, peak_tick);
        }
        if (heir != &sites->all[SITE_OVERFLOW]) {
            heir->place = *place;
        }
        found[in_backward] = heir;
    }
    for (size_t i = 0; i < sites->waiting_count; i++) {
        remember(sites, sites->waiting[i].context, found[sites->waiting[i].in_backward],
                 place->origin, place->where.group);
    }
    sites->waiting_count = 0;
}

/* `peak_bytes` is saved lazily, at the site's first change after a peak. A site that has not
 * changed since the peak held the same bytes then as it holds now. */
uint64_t site_peak_bytes(const struct site *site, uint64_t peak_tick) {
    return site->peak_tick == peak_tick ? site->peak_bytes : site->live_bytes;
}

void site_add_live(struct site *site, int64_t bytes, uint64_t peak_tick) {
    site->peak_bytes = site_peak_bytes(site, peak_tick);
    site->peak_tick = peak_tick;
    site->live_bytes += (uint64_t)bytes;
}

static uint64_t measure_of(const struct site *site, enum site_measure measure, uint64_t peak_tick) {
    return measure == BY_PEAK_BYTES    ? site_peak_bytes(site, peak_tick)
           : measure == BY_MOVED_BYTES ? site->moved_bytes
                                       : site->live_bytes;
}

size_t sites_rank(const struct sites *sites, enum site_measure measure, uint64_t peak_tick,
                  const struct site **top, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < SPECIAL_SITES + sites->ordinary_count; i++) {
        uint64_t bytes = measure_of(&sites->all[i], measure, peak_tick);
        size_t at = count;
        for (; bytes > 0 && at > 0 && measure_of(top[at - 1], measure, peak_tick) < bytes; at--) {
            if (at < most) {
                top[at] = top[at - 1];
            }
        }
        if (bytes > 0 && at < most) {
            top[at] = &sites->all[i];
            count += count < most;
        }
    }
    return count;
}
