/* The census: the tensors that PyTorch's modules and optimizers hold, counted by reading their
 * Python objects. shim/profiler/python takes the census, and the profile and the advice read it.
 * Where a census exists, it settles the roles that roles.h can only infer, except under ZeRO stage
 * 3. A module's registered buffers are counted among its parameters.
 *
 * A *model* is an outermost module. Its submodules are counted in *groups* that differ only in a
 * number, such as model.layers.*.mlp. Each model also has a group for itself, whose index is the
 * model's own index. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_CENSUS_H

#include "core/profile/allocations/model.h"

/* At most CALLED_MODELS of the CENSUS_MODELS entries are models that the program has called. The
 * others are for models that have only been copied or moved to the GPU. */
enum { CALLED_MODELS = 32, CENSUS_MODELS = 48, MODULE_GROUPS = CENSUS_MODELS + 256 };
enum { MODEL_NAME_BYTES = 80, GROUP_NAME_BYTES = 128 };

/* A position in a model. Each field is 1 + an index, or 0 if it is not known. */
struct whereabouts {
    uint16_t group, layer;
};

struct module_group {
    char name[GROUP_NAME_BYTES]; /* the path within its model */
    uint16_t model;              /* an index into census.models */
    /* `gradient_bytes`, here and in census_model, is the size of the parameters that get gradients,
     * whether or not the gradients exist at present. */
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
};

struct census_model {
    char name[MODEL_NAME_BYTES];
    bool has_run;
    bool has_run_for_backward; /* has run while autograd was recording */
    bool has_had_gradients; /* has had gradients, or an optimizer has held some of its parameters */
    /* Each census recomputes the fields from here on. */
    bool wants_gradients; /* a parameter has requires_grad, which a frozen model may leave set */
    uint64_t parameter_bytes, gradient_bytes;
    /* The index of the model that turned out to contain this one, or its own index. */
    uint16_t owner;
    unsigned optimizer; /* 1 + the index of an optimizer that holds some of its parameters, or 0 */
    uint64_t optimized_bytes; /* the size of the parameters that an optimizer holds */
};

/* The total size of some tensors. */
struct tally {
    uint64_t bytes, elements;
};

struct census {
    size_t group_count;
    struct module_group groups[MODULE_GROUPS];
    struct census_model models[CENSUS_MODELS];
    /* census_restart clears the fields from here on. */
    bool has_modules;
    bool knows_optimized; /* an optimizer holds the models' own parameters, and not copies */
    /* The index of the largest model that is not counted in `bytes_aside`. Its name is left out of
     * its groups' names. */
    size_t main_model;
    /* Parameters of models that the layers leave out, such as a frozen copy. */
    uint64_t bytes_aside;
    /* 0 unless one stack of layers holds at least a quarter of the parameters outside
     * `bytes_aside`, and is at least four times as large as any other stack. */
    size_t layer_count;
    uint64_t layer_bytes[MODEL_LAYERS]; /* the size of each layer's parameters */
    /* The parameters that precede and follow the layers, and the largest single parameter. */
    uint64_t bytes_before_layers, bytes_after_layers, largest_bytes;
    uint64_t trained_bytes; /* the parameters that get gradients */
    /* Parameters of 32 bits or more: all of them, and the trained ones. */
    uint64_t wide_bytes, wide_trained_bytes;
    /* The weights of 16 bits or more in the layers' Linear modules: all of them, and the frozen
     * ones. */
    struct tally matrices, frozen_matrices;
    uint64_t largest_matrix; /* in elements */
    /* The optimizer's state tensors that an 8-bit optimizer would shrink: those of 16 bits or more
     * that are not small. */
    struct tally moments;
    bool has_master_weights; /* an optimizer updates its own copies of the parameters */
};

/* What a tensor is to the module or optimizer that holds it. */
enum holding {
    HOLDS_PARAMETER,
    HOLDS_TRAINED_PARAMETER,
    HOLDS_MASTER_WEIGHT,
    HOLDS_GRADIENT,
    HOLDS_STATE,
};

/* The training frameworks whose settings the advice can name. If a job uses several, the one that
 * is latest in this enum applies. */
enum trainer { TRAINER_NONE, TRAINER_DEEPSPEED, TRAINER_LIGHTNING, TRAINER_HUGGING_FACE, TRAINERS };

/* Clears the counts before a new census. The groups and the models keep their indexes. */
void census_restart(struct census *census);
/* Returns 1 + the index of the model at `where`, or 0 if the model is not known. */
uint16_t census_model_at(const struct census *census, struct whereabouts where);
/* Returns whether backward passes give gradients to this model's parameters that require them. */
bool census_gets_gradients(const struct census *census, size_t model);

struct group_name {
    char text[MODEL_NAME_BYTES + GROUP_NAME_BYTES];
};

/* Returns the group's name as the report shows it. Use the result as
 * `census_group_name(census, i).text` within one expression. */
struct group_name census_group_name(const struct census *census, size_t group);
/* Fills `list` with the layers' parameter sizes. The parameters before and after the layers are
 * added to the first and the last layer. Activations are left at 0. */
void census_list_layers(const struct census *census, struct layer_list *list);

#endif
