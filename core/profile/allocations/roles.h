/* Infers each buffer's role from its lifetime and its uses.
 *
 * - A *parameter* feeds a younger buffer before the first backward pass, without having been
 *   computed from an older one. Or a module made it. Frozen ones are found the same way.
 * - An *activation* is alive when a backward pass begins.
 * - A *gradient* is born in a backward pass, and outlives it.
 * - *Optimizer state* is used with gradients, or with what was, between passes, and lasts.
 * - What lasts and is none of these is *other*, and the rest are *temporaries*.
 *
 * A role is given at the first sign, and taken back if the buffer then dies young. What the census
 * says overrides all of this. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_ROLES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_ROLES_H

#include "core/profile/allocations/buffers.h"
#include "core/profile/allocations/model.h"

enum { STRAYS = 16 };

/* Bytes of one kind: those alive, and the most that were. */
struct gauge {
    uint64_t bytes, most_bytes;
};

/* Start with {0}. */
struct roles {
    struct buffer *young; /* have not yet seen two backward passes begin; oldest first */
    struct buffer *limbo; /* died after the last launch with a lasting role */
    bool in_backward;
    uint64_t passes, pass_tick, updates, passes_at_update, passes_per_step;
    uint16_t updated_model; /* of the parameter that began the latest update; as in a buffer */
    uint64_t backward_frees;
    uint64_t updated_bytes; /* of the parameters that an update has named */
    struct gauge weight_copies, update_temporaries;
    uint64_t uses; /* counts the uses of weights, to order them */
    struct model model;
    struct layer_list layers; /* as the first backward pass found them */
    struct census census;
    bool is_sharded; /* parameters come and go, so the census does not count their bytes */
    /* If the job is sharded: whether this rank's shards and their optimizer state are known, and
     * what the rank holds of each module group. */
    bool has_shards, has_shard_state;
    struct shard {
        uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
    } shards[MODULE_GROUPS];
    bool knows_state;   /* the census has found all of the optimizer's */
    bool is_in_forward; /* Python was last seen inside a module */
    uint64_t layer_input_bytes[MODEL_LAYERS];
    uint64_t group_activation_bytes[MODULE_GROUPS]; /* at the end of the fullest forward pass */
    uint32_t strays[STRAYS]; /* contexts of what outlived a backward pass and was no gradient */
    size_t stray_count;
};

static inline bool roles_go_by_census(const struct roles *roles) {
    return roles->census.has_modules && !roles->is_sharded;
}

struct launch_uses {
    struct buffer **buffers; /* each once */
    size_t count;
    bool is_kernel, by_backward;
    bool is_updater;       /* its kind has begun an update before */
    bool is_led_to_update; /* and did so after the same launches as now */
};

void roles_born(struct roles *roles, struct buffer *buffer);
/* Its site is known. */
void roles_placed(struct buffers *buffers, struct buffer *buffer);
/* Takes over the record of a buffer that has been removed. */
void roles_died(struct roles *roles, struct buffers *buffers, struct buffer *buffer,
                bool by_backward);
/* A launch has come, so those in limbo did not die because the program was ending. */
void roles_empty_limbo(struct roles *roles, struct buffers *buffers);

/* The layers as they are known now. It allocates nothing. */
void roles_find_layers(const struct roles *roles, struct layer_list *list);
/* The census has named every gradient, or all state, so the rest that have that role lose it. */
void roles_dismiss_others(struct roles *roles, struct buffers *buffers, enum role role);

void roles_begin_backward(struct roles *roles, struct buffers *buffers);
void roles_end_backward(struct roles *roles, struct buffers *buffers);
/* Parameters are being changed. Returns whether that is the first time since a backward pass. */
bool roles_count_update(struct roles *roles);
/* Returns the earliest launch at which a buffer was born that it found to be a weight, or
 * UINT64_MAX. */
uint64_t roles_see_launch(struct roles *roles, struct buffers *buffers, struct launch_uses uses);

#endif
