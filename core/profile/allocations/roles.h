/* Infers each buffer's role from its lifetime and its uses, for profile.c.
 *
 * - A *parameter* is used with a younger buffer before the first backward pass, and was not itself
 *   computed from an older buffer. A buffer that a module's construction allocated is a parameter
 *   too. Frozen parameters are found in the same ways.
 * - An *activation* is alive when a backward pass begins.
 * - A *gradient* is born in a backward pass, and outlives that pass.
 * - *Optimizer state* is long-lived, and is used between backward passes together with gradients or
 *   with other buffers of the update.
 * - Any other long-lived buffer is *other*, and the rest are *temporaries*.
 *
 * A role is assigned at the first evidence, and withdrawn if the buffer is then freed too soon. The
 * census (census.h) overrides all of these rules, unless `is_sharded` is set. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_ROLES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_ROLES_H

#include "core/profile/allocations/buffers.h"
#include "core/profile/allocations/model.h"

enum { STRAYS = 16 };

/* The bytes in one kind of buffer: now, and at their peak. */
struct gauge {
    uint64_t bytes, most_bytes;
};

/* Start with {0}. */
struct roles {
    /* Live buffers that have not yet seen two backward passes begin, oldest first. */
    struct buffer *young;
    /* Parameters and optimizer state that were freed after the latest launch. Their roles are
     * reconsidered only if another launch follows, since the program may just be exiting. */
    struct buffer *limbo;
    bool in_backward;
    /* `passes` counts backward passes, including those that were captured or replayed, and
     * `pass_tick` is the tick at which the latest began. `passes_at_update` is the value of
     * `passes` at the latest update, and `passes_per_step` is the number of passes between the last
     * two updates. */
    uint64_t passes, pass_tick, updates, passes_at_update, passes_per_step;
    uint16_t updated_model;  /* `buffer.model` of the parameter that began the latest update */
    uint64_t backward_frees; /* the number of buffers that autograd threads have freed */
    uint64_t updated_bytes;  /* the size of the parameters that updates have used */
    struct gauge weight_copies, update_temporaries;
    uint64_t uses; /* counts the uses of weights, to order them */
    struct model model;
    struct layer_list layers; /* as the first backward pass found them */
    struct census census;
    /* ZeRO stage 3: parameters are gathered and freed throughout a step, so the census does not
     * settle roles. */
    bool is_sharded;
    /* If the job is sharded: whether this rank's shards and their optimizer state are known, and
     * what the rank holds of each module group. */
    bool has_shards, has_shard_state;
    struct shard {
        uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
    } shards[MODULE_GROUPS];
    bool knows_state; /* the census has found all of the optimizer's state */
    /* Python was last seen inside a module, and no backward pass has ended since. */
    bool is_in_forward;
    uint64_t layer_input_bytes[MODEL_LAYERS]; /* the size of each layer's input, from Python */
    uint64_t group_activation_bytes[MODULE_GROUPS]; /* at the end of the fullest forward pass */
    /* A ring buffer of the birth contexts of buffers that outlived a backward pass but were not
     * gradients. */
    uint32_t strays[STRAYS];
    size_t stray_count;
};

/* Returns whether the census, and not inference, gives the roles and the layers. */
static inline bool roles_go_by_census(const struct roles *roles) {
    return roles->census.has_modules && !roles->is_sharded;
}

/* One studied launch, and the buffers that it uses. */
struct launch_uses {
    struct buffer **buffers; /* without duplicates */
    size_t count;
    bool is_kernel, by_backward; /* `by_backward`: an autograd thread made the launch */
    bool is_updater;             /* a launch with this signature has begun an update before */
    bool is_led_to_update;       /* the same series of launches has led up to an update before */
};

void roles_born(struct roles *roles, struct buffer *buffer);
/* Call this once the buffer's origin is known. A buffer that a module made becomes a parameter. */
void roles_placed(struct buffers *buffers, struct buffer *buffer);
/* Settles the role of a buffer that buffers_remove has removed, and takes ownership of the record.
 * `by_backward` means that an autograd thread freed the buffer. */
void roles_died(struct roles *roles, struct buffers *buffers, struct buffer *buffer,
                bool by_backward);
/* Call this at a launch, which shows that the buffers in `limbo` were not freed by the program's
 * exit. Withdraws the roles of those that were short-lived, and frees all the records. */
void roles_empty_limbo(struct roles *roles, struct buffers *buffers);

/* Fills `list` with the layers as they are known now. This function allocates nothing. */
void roles_find_layers(const struct roles *roles, struct layer_list *list);
/* Call this when the census has found every buffer with `role`, which is ROLE_GRADIENT or
 * ROLE_OPTIMIZER. Buffers that have the role only by inference lose it. */
void roles_dismiss_others(struct roles *roles, struct buffers *buffers, enum role role);

/* Marks the young buffers as activations, or gives them a long-lived role at their second pass. */
void roles_begin_backward(struct roles *roles, struct buffers *buffers);
/* Marks the buffers that were born in the pass, and are still alive, as gradients. */
void roles_end_backward(struct roles *roles, struct buffers *buffers);
/* Call this when parameters are being changed. If this is the first change since a backward pass,
 * counts an update and returns true. */
bool roles_count_update(struct roles *roles);
/* Infers roles from one launch. If the launch revealed new weights, returns the earliest
 * `born_launch` among them. Otherwise returns UINT64_MAX. */
uint64_t roles_see_launch(struct roles *roles, struct buffers *buffers, struct launch_uses uses);

#endif
