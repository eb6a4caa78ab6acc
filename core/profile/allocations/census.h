/* The census: what the framework's own modules and optimizers say that they hold.
 *
 * Where there is one it settles the roles that roles.h can only infer. Modules are counted in
 * *groups*, such as model.layers.*.mlp. Each group belongs to one *model*, which is an outermost
 * module. The first groups are those of the models themselves, at the models' own indexes. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H

#include "core/profile/allocations/model.h"

/* The models beyond CALLED_MODELS are those that have only been copied or moved to the GPU. */
enum { CALLED_MODELS = 32, CENSUS_MODELS = 48, MODULE_GROUPS = CENSUS_MODELS + 256 };
enum { MODEL_NAME_BYTES = 80, GROUP_NAME_BYTES = 128 };

/* Where in the model something is. Each is 1 + an index, or 0 if it is not known. */
struct whereabouts {
    uint16_t group, layer;
};

struct module_group {
    char name[GROUP_NAME_BYTES]; /* within its model */
    uint16_t model;              /* an index */
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
};

struct census_model {
    char name[MODEL_NAME_BYTES];
    bool has_run;
    bool has_run_for_backward; /* autograd was recording */
    bool has_had_gradients;    /* or an optimizer has held some of its parameters */
    /* Each census finds these afresh. */
    bool wants_gradients; /* a parameter has requires_grad, which a frozen model may leave set */
    uint64_t parameter_bytes, gradient_bytes;
    uint16_t owner; /* the model that this one has turned out to be a part of, or its own index */
    unsigned optimizer;       /* 1 + the index of one that holds some of its parameters, or 0 */
    uint64_t optimized_bytes; /* of the parameters that an optimizer holds */
};

/* Of some tensors. */
struct tally {
    uint64_t bytes, elements;
};

struct census {
    size_t group_count;
    struct module_group groups[MODULE_GROUPS];
    struct census_model models[CENSUS_MODELS];
    bool has_modules;
    bool knows_optimized; /* an optimizer holds parameters of the models, and not copies of them */
    size_t main_model;    /* the largest, whose name is left out of its groups' names */
    uint64_t bytes_aside; /* of the models that the layers leave out, such as a frozen copy */
    size_t layer_count;   /* 0 unless one stack of layers is most of the model */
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

/* Forgets what the next census counts again. The groups and the models keep their indexes. */
void census_restart(struct census *census);
/* 1 + the index of the model, or 0 if it is not known. */
uint16_t census_model_at(const struct census *census, struct whereabouts where);
/* Whether backward passes give gradients to the parameters of this model that require them. */
bool census_gets_gradients(const struct census *census, size_t model);

struct group_name {
    char text[MODEL_NAME_BYTES + GROUP_NAME_BYTES];
};

/* As in the report. Use it as `census_group_name(census, i).text` within one expression. */
struct group_name census_group_name(const struct census *census, size_t group);
/* Layers as the census has them, with no activations yet. */
void census_list_layers(const struct census *census, struct layer_list *list);

#endif
