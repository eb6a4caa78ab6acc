#include "core/work/lifetimes.h"

#include <stdlib.h>
#include <utlist.h>

enum { RECENT_GHOSTS = 32 };

struct actor *lifetimes_add_actor(struct manager *manager) {
    struct actor *actor = calloc(1, sizeof *actor);
    if (actor != NULL) {
        DL_APPEND(manager->actors, actor);
    }
    return actor;
}

static struct ghost *ghost_at(struct actor *actor, uint32_t index) {
    return &actor->ghosts[(actor->oldest + index) % ACTOR_GHOSTS];
}

static void count_ghost(struct manager *manager, const struct ghost *ghost, int sign) {
    struct pages *pages = &manager_cache_at(manager, ghost->start)->pages;
    pages_add_live(pages, ghost->start, ghost->end, sign);
    FOR_EACH_PAGE (page, pages, ghost->start, ghost->end) {
        page->ghosts += (uint32_t)sign;
        if (page->allocations == 0) {
            pages_refile(pages, page);
        }
    }
}

static void lay(struct manager *manager, struct ghost *ghost) {
    if (ghost->start < ghost->end) {
        count_ghost(manager, ghost, -1);
        ghost->end = ghost->start;
    }
}

/* Looks at each thread's `newest` ghosts only. */
static void lay_within(struct manager *manager, uint64_t start, uint64_t end, uint32_t newest) {
    struct actor *actor = NULL;
    DL_FOREACH (manager->actors, actor) {
        for (uint32_t i = actor->ghost_count - MIN(newest, actor->ghost_count);
             i < actor->ghost_count; i++) {
            if (ghost_at(actor, i)->start >= start && ghost_at(actor, i)->end <= end) {
                lay(manager, ghost_at(actor, i));
            }
        }
    }
}

static void lay_oldest(struct manager *manager, struct actor *actor) {
    lay(manager, ghost_at(actor, 0));
    actor->oldest = (actor->oldest + 1) % ACTOR_GHOSTS;
    actor->ghost_count--;
}

/* For a ghost that cannot be kept until its grace ends: its bytes stay live for good. */
static void revive_oldest(struct manager *manager, struct actor *actor) {
    const struct ghost *ghost = ghost_at(actor, 0);
    if (ghost->start < ghost->end) {
        pieces_revive(&manager_cache_at(manager, ghost->start)->pieces, ghost->start, ghost->end);
    }
    lay_oldest(manager, actor);
}

void lifetimes_remove_actor(struct manager *manager, struct actor *actor) {
    while (actor->ghost_count > 0) {
        revive_oldest(manager, actor);
    }
    DL_DELETE(manager->actors, actor);
    free(actor);
}

void lifetimes_add_ghost(struct manager *manager, struct actor *actor, uint64_t start,
                         uint64_t end) {
    if (actor->ghost_count == ACTOR_GHOSTS) {
        revive_oldest(manager, actor);
    }
    struct ghost *ghost = ghost_at(actor, actor->ghost_count++);
    *ghost = (struct ghost){start, end, actor->launches + GRACE_LAUNCHES};
    count_ghost(manager, ghost, 1);
}

void lifetimes_tensor_born(struct manager *manager, uint64_t start, uint64_t size_bytes) {
    struct cache *cache = manager_cache_at(manager, start);
    if (cache != NULL && pieces_assign(&cache->pieces, start, start + size_bytes, PIECE_TENSOR)) {
        FOR_EACH_PAGE (page, &cache->pages, start, start + size_bytes) {
            pages_renew(&cache->pages, page);
        }
    }
}

void lifetimes_tensor_freed(struct manager *manager, struct actor *actor, uint64_t start,
                            uint64_t size_bytes) {
    struct cache *cache = manager_cache_at(manager, start);
    const struct piece *piece = cache != NULL ? pieces_find(&cache->pieces, start) : NULL;
    uint64_t end = start + size_bytes;
    if (piece == NULL || actor == NULL || end > piece->allocation->end) {
        return;
    }
    hints_remove_all(&cache->hints, start, end);
    history_add_death(cache->history, &piece->usage);
    /* Bytes that were given out again follow their latest free, and not an earlier one. */
    if (pages_at(&cache->pages, start)->ghosts > 0) {
        lay_within(manager, start, end, RECENT_GHOSTS);
    }
    lifetimes_add_ghost(manager, actor, start, end);
    pieces_assign(&cache->pieces, start, end, PIECE_FREED);
}

void lifetimes_launched(struct manager *manager, struct actor *actor) {
    actor->launches++;
    while (actor->ghost_count > 0 && ghost_at(actor, 0)->last_launch <= actor->launches) {
        lay_oldest(manager, actor);
    }
}

void lifetimes_waited(struct manager *manager, struct actor *actor) {
    while (actor->ghost_count > 0) {
        lay_oldest(manager, actor);
    }
    /* A long-running kernel may have been told of tensors that are younger than itself. */
    if (manager->timeline.unbounded_seq > manager->timeline.done_seq) {
        FOR_EACH_CACHE (cache, manager) {
            pieces_make_all_live(&cache->pieces);
        }
    }
}

void lifetimes_forget(struct manager *manager, uint64_t start, uint64_t end) {
    lay_within(manager, start, end, ACTOR_GHOSTS);
}

bool lifetimes_find_ghosts(const struct manager *manager, uint64_t address, uint64_t *start,
                           uint64_t *end) {
    bool found = false;
    struct actor *actor = NULL;
    DL_FOREACH (manager->actors, actor) {
        for (uint32_t i = 0; i < actor->ghost_count; i++) {
            const struct ghost *ghost = ghost_at(actor, i);
            if (ghost->start <= address && address < ghost->end) {
                *start = MIN(*start, ghost->start);
                *end = MAX(*end, ghost->end);
                found = true;
            }
        }
    }
    return found;
}
