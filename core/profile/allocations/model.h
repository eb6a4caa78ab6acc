/* Infers a model's layers for roles.c when there is no census (census.h).
 *
 * The input is the sizes of the weights, in the order in which a forward pass uses them. The
 * repeating run of sizes that covers the most bytes is taken to be the stack of layers. Weights
 * before that run are added to the first layer, and weights after it to the last. Ticks are defined
 * in series.h. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_H

#include "core/base.h"

enum { MODEL_WEIGHTS = 1 << 14, MODEL_LAYERS = 1024 };

struct weight {
    uint64_t size_bytes; /* 0 if the buffer turned out not to be a weight */
    uint64_t order;      /* the sequence number of its latest use */
    uint64_t tick;       /* the tick of that use */
};

struct layer {
    uint64_t parameter_bytes;
    uint64_t activation_bytes; /* what the layer keeps for the backward pass */
    /* The size of its input; without a census, its largest activation stands in as an upper
     * bound. */
    uint64_t input_bytes;
    uint64_t end_tick; /* the tick at which its last weight was used */
};

struct layer_list {
    size_t count;
    /* The most parameters that are used together: one layer or one weight. */
    uint64_t largest_bytes;
    /* Activations after the last layer, from the head and the loss. */
    uint64_t later_activation_bytes;
    struct layer layers[MODEL_LAYERS];
};

struct model {
    size_t weight_count;
    struct weight weights[MODEL_WEIGHTS];
};

/* Sorts the weights by their order of use. This invalidates indexes into `weights`. */
void model_sort(struct model *model);
/* Fills `list` with the layers, or with none if the repeating run is under half of the model. This
 * function allocates nothing, so it may run in a signal handler. */
void model_find_layers(const struct model *model, struct layer_list *list);
/* Credits an activation to the layer that was running at `born_tick`. */
void model_add_activation(struct layer_list *list, uint64_t born_tick, uint64_t size_bytes);

#endif
