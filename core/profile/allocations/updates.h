/* Counts the steps of training from its updates, for profile.c.
 *
 * An *update* is the change of parameters that follows a backward pass, however many optimizers
 * take part. Usually each update is a step. But a GAN's two optimizers take turns, each after a
 * backward pass of its own, and a step is then one round. The optimizer that begins a round is the
 * *opener*, and the others are its *partners*. A new optimizer, a *newcomer*, may be a partner or
 * may have taken over the training. So its update counts as a step, and that step is subtracted
 * again if the opener comes back. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_UPDATES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_UPDATES_H

#include "core/base.h"

enum { UPDATE_MAKERS = 64 };

/* Start with {0}. */
struct update_tally {
    uint64_t steps;
    uint64_t revisions; /* how often steps have been subtracted again */
    bool is_paused; /* updates are ignored, since they belong to a step that is already counted */
    unsigned opener, latest; /* the makers of the round's first update and of the latest update */
    uint64_t partners, newcomers; /* sets with one bit for each maker */
};

/* Counts one update. `maker` identifies the optimizer, and must be below UPDATE_MAKERS. */
void updates_add(struct update_tally *tally, unsigned maker);

#endif
