/* The census: what the framework's own modules and optimizers say that they hold.
 *
 * Where there is one it settles the roles that roles.h can only infer. Modules are counted in
 * *groups*, such as model.layers.*.mlp. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H

#include "core/profile/allocations/model.h"

enum { MODULE_GROUPS = 256, GROUP_NAME_BYTES = 128 };

/* Where in the model something is. Each is 1 + an index, or 0 if it is not known. */
struct whereabouts {
    uint16_t group, layer;
};

struct module_group {
    char name[GROUP_NAME_BYTES];
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
};

/* Of some tensors. */
struct tally {
    uint64_t bytes, elements;
};

struct census {
    size_t group_count;
    struct module_group groups[MODULE_GROUPS];
    bool has_modules;
    size_t layer_count; /* 0 unless one stack of layers is most of the model */
    uint64_t layer_bytes[MODEL_LAYERS];
    uint64_t bytes_before_layers, bytes_after_layers, largest_bytes;
    uint64_t trained_bytes;
    uint64_t wide_bytes, wide_trained_bytes; /* of parameters with 32 bits or more */
    struct tally matrices,
        frozen_matrices;     /* of Linear modules in the layers, with 16 bits or more */
    uint64_t largest_matrix; /* in elements */
    struct tally moments;    /* the optimizer's, with 16 bits or more */
    bool has_master_weights;
};

enum holding {
    HOLDS_PARAMETER,
    HOLDS_TRAINED_PARAMETER,
    HOLDS_MASTER_WEIGHT,
    HOLDS_GRADIENT,
    HOLDS_STATE,
};

/* The trainers whose own settings advice can name. A later one outranks an earlier. */
enum trainer { TRAINER_NONE, TRAINER_DEEPSPEED, TRAINER_LIGHTNING, TRAINER_HUGGING_FACE, TRAINERS };

/* Forgets all but the groups' names and places. */
void census_restart(struct census *census);
/* Layers as the census has them, with no activations yet. */
void census_list_layers(const struct census *census, struct layer_list *list);

#endif
