/* Tensor events, and rule 7's grace for freed tensors.
 *
 * Real code takes a pointer, frees the tensor, and then launches. So a freed tensor lingers
 * as a *ghost*, whose bytes are live, until its thread has launched four more kernels or has
 * waited for the device. */
#ifndef MEMSHIM_CORE_WORK_LIFETIMES_H
#define MEMSHIM_CORE_WORK_LIFETIMES_H

#include "core/work/manager.h"

enum { GRACE_LAUNCHES = 4, ACTOR_GHOSTS = 2048 };

struct ghost {
    uint64_t start, end; /* equal once it is gone */
    uint64_t last_launch;
};

/* One of the program's threads. */
struct actor {
    struct actor *prev, *next;
    uint64_t launches;
    uint32_t oldest, ghost_count;
    struct ghost ghosts[ACTOR_GHOSTS];
};

struct actor *lifetimes_add_actor(struct manager *manager);
void lifetimes_remove_actor(struct manager *manager, struct actor *actor);

void lifetimes_tensor_born(struct manager *manager, uint64_t start, uint64_t size_bytes);
/* Without an actor there can be no grace, so the bytes stay live. */
void lifetimes_tensor_freed(struct manager *manager, struct actor *actor, uint64_t start,
                            uint64_t size_bytes);
void lifetimes_add_ghost(struct manager *manager, struct actor *actor, uint64_t start,
                         uint64_t end);

void lifetimes_launched(struct manager *manager, struct actor *actor);
void lifetimes_waited(struct manager *manager, struct actor *actor);
/* Ends the grace of the ghosts that lie wholly within the range. */
void lifetimes_forget(struct manager *manager, uint64_t start, uint64_t end);
/* Widens the range to every ghost at the address. False if there is none. */
bool lifetimes_find_ghosts(const struct manager *manager, uint64_t address, uint64_t *start,
                           uint64_t *end);

#endif
