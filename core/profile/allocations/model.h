/* The model's layers where there is no census, found from the sizes of its weights in the order
 * that a forward pass uses them. The longest run that repeats is the stack of layers. What comes
 * before it goes with the first layer, and what comes after it with the last. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_H

#include "core/base.h"

enum { MODEL_WEIGHTS = 1 << 14, MODEL_LAYERS = 1024 };

struct weight {
    uint64_t size_bytes; /* 0 once it has turned out not to be one */
    uint64_t order;      /* of its use */
    uint64_t tick;
};

struct layer {
    uint64_t parameter_bytes;
    uint64_t activation_bytes;
    uint64_t input_bytes; /* without a census, its largest activation, which is no smaller */
    uint64_t end_tick;    /* when its last weight was used */
};

struct layer_list {
    size_t count;
    uint64_t largest_bytes;          /* of the parameters that are used together */
    uint64_t later_activation_bytes; /* after the last layer: the head and the loss */
    struct layer layers[MODEL_LAYERS];
};

struct model {
    size_t weight_count;
    struct weight weights[MODEL_WEIGHTS];
};

/* Orders the weights by use, which changes their places. */
void model_sort(struct model *model);
/* It allocates nothing, so it may run in a signal handler. */
void model_find_layers(const struct model *model, struct layer_list *list);
void model_add_activation(struct layer_list *list, uint64_t born_tick, uint64_t size_bytes);

#endif
