#include "shim/profiler/python/modules.h"
#include "shim/process/hash.h"
#include "shim/profiler/python/roster.h"
#include "shim/profiler/python/tensors.h"
#include "shim/profiler/record.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A quantity counts as minor if it is at most 1/RIVAL_DIVISOR of the one that it is compared
 * with. */
enum { DEEPEST_MODULE = 32, RIVAL_DIVISOR = 4 };

/* A module or a tensor that the current walk has visited. The key is the module's object or the
 * tensor's device address. */
struct met {
    const void *key;
    struct whereabouts where;
    void *parameter; /* the tensor's object if it is trained; borrowed for this census only */
    UT_hash_handle hh;
};

/* The cached contents of a module, so that the second walk need not read the module again.
 * `tensors`, `keys` and `children` hold Python lists. */
struct module {
    void *object;
    void *tensors[2]; /* its parameters, and its buffers */
    void *keys, *children;
    bool is_linear, is_list;
    UT_hash_handle hh;
};

/* A run of consecutive numbered children of one container, which may be the model's layers. */
struct stack_of_layers {
    const void *container;
    size_t first, count;
    uint64_t bytes;
};

/* A module's place in its model. `name` is its group's name, in which each number is replaced by
 * *. */
struct position {
    char name[GROUP_NAME_BYTES];
    /* The name is final, because the module is a child of a numbered module or lies below such a
     * child. */
    bool is_named;
    struct whereabouts where;
    int depth;
};

struct sighting {
    void *object;
    struct whereabouts where;
    bool is_linear;
    uint64_t new_bytes;
};

static struct met *met;
static struct module *known;
static struct census *census;
static struct stack_of_layers layers;
static bool is_counting, has_passed_layers; /* is_counting is set in the second walk */

/* The model that is being walked. */
static struct {
    uint16_t index;
    bool gets_gradients, is_aside;
} model;

bool modules_find(const void *key, struct whereabouts *where) {
    struct met *found = NULL;
    HASH_FIND_PTR(met, &key, found);
    if (found != NULL) {
        *where = found->where;
    }
    return found != NULL;
}

/* Records that the walk has visited `key`. Returns false if the key was visited before, as happens
 * with tied weights, or if malloc fails. */
static bool meet(const void *key, struct whereabouts where, void *parameter) {
    struct met *entry = modules_find(key, &(struct whereabouts){0}) ? NULL : malloc(sizeof *entry);
    if (entry == NULL) {
        return false;
    }
    *entry = (struct met){.key = key, .where = where, .parameter = parameter};
    HASH_ADD_PTR(met, key, entry);
    if (entry->hh.tbl == NULL) {
        free(entry);
        return false;
    }
    return true;
}

static struct module *read_module(void *object) {
    struct module *module = NULL;
    HASH_FIND_PTR(known, &object, module);
    if (module != NULL || (module = calloc(1, sizeof *module)) == NULL) {
        return module;
    }
    void *fields = objects_fields(object);
    void *children = objects_entry(fields, "_modules");
    const char *class_name = objects_class_name(object);
    *module = (struct module){object,
                              {objects_values(objects_entry(fields, "_parameters")),
                               objects_values(objects_entry(fields, "_buffers"))},
                              objects_keys(children),
                              objects_values(children),
                              .is_linear = strcmp(class_name, "Linear") == 0,
                              .is_list = strcmp(class_name, "ModuleList") == 0};
    HASH_ADD_PTR(known, object, module);
    if (module->hh.tbl == NULL) {
        free(module);
        return NULL;
    }
    return module;
}

static void count_parameter(const struct tensor *tensor, const struct sighting *sighting,
                            bool is_trained) {
    uint64_t bytes = tensor->size_bytes;
    uint16_t layer = sighting->where.layer;
    census->groups[sighting->where.group - 1].parameter_bytes += bytes;
    census->groups[sighting->where.group - 1].gradient_bytes += is_trained ? bytes : 0;
    census->models[model.index].gradient_bytes += is_trained ? bytes : 0;
    *(model.is_aside      ? &census->bytes_aside
      : layer != 0        ? &census->layer_bytes[layer - 1]
      : has_passed_layers ? &census->bytes_after_layers
                          : &census->bytes_before_layers) += bytes;
    has_passed_layers |= layer != 0;
    census->largest_bytes = MAX(census->largest_bytes, bytes);
    census->trained_bytes += is_trained ? bytes : 0;
    if (bytes >= sizeof(float) * tensor->elements) {
        census->wide_bytes += bytes;
        census->wide_trained_bytes += is_trained ? bytes : 0;
    }
    if (sighting->is_linear && layer != 0 && tensor->dimensions == 2 &&
        bytes >= 2 * tensor->elements) {
        census->matrices.bytes += bytes;
        census->matrices.elements += tensor->elements;
        census->frozen_matrices.bytes += is_trained ? 0 : bytes;
        census->frozen_matrices.elements += is_trained ? 0 : tensor->elements;
        census->largest_matrix = MAX(census->largest_matrix, tensor->elements);
    }
    record_holding(tensor->address, bytes, is_trained ? HOLDS_TRAINED_PARAMETER : HOLDS_PARAMETER,
                   model.index + 1);
}

static void look_for_gradient(void *parameter) {
    struct census_model *own = &census->models[model.index];
    if (!(own->wants_gradients && own->has_had_gradients) && tensors_needs_gradient(parameter)) {
        own->wants_gradients = true;
        own->has_had_gradients |= tensors_gradient(parameter) != NULL;
    }
}

static void see_parameter(const struct tensor *tensor, void *context) {
    struct sighting *sighting = context;
    bool is_trained =
        is_counting && model.gets_gradients && tensors_needs_gradient(sighting->object);
    if (meet((void *)tensor->address, sighting->where, is_trained ? sighting->object : NULL)) {
        sighting->new_bytes += tensor->size_bytes;
        if (is_counting) {
            count_parameter(tensor, sighting, is_trained);
        } else {
            look_for_gradient(sighting->object);
        }
    }
}

static uint64_t see_parameters(const struct module *module, struct whereabouts where) {
    struct sighting sighting = {.where = where, .is_linear = module->is_linear};
    for (size_t i = 0; i < COUNT(module->tensors); i++) {
        for (size_t j = 0; (sighting.object = objects_at(module->tensors[i], j)) != NULL; j++) {
            tensors_visit(sighting.object, see_parameter, &sighting);
        }
    }
    return sighting.new_bytes;
}

/* Returns 1 + the index of the current model's group with this name, and adds the group if it is
 * new. If the table is full, returns `parent`, so that the module joins its parent's group. */
static uint16_t group_named(const char *name, uint16_t parent) {
    size_t index = CENSUS_MODELS;
    while (index < census->group_count && (census->groups[index].model != model.index ||
                                           strcmp(census->groups[index].name, name) != 0)) {
        index++;
    }
    if (index == MODULE_GROUPS) {
        return parent;
    }
    snprintf(census->groups[index].name, GROUP_NAME_BYTES, "%s", name);
    census->groups[index].model = model.index;
    census->group_count = MAX(census->group_count, index + 1);
    return (uint16_t)(index + 1);
}

/* Returns the position of the child that `parent` holds under `key`. */
static struct position enter(const struct position *parent, const char *key) {
    struct position child = *parent;
    child.depth++;
    if (is_counting && !parent->is_named && strcmp(key, "_orig_mod") != 0) {
        size_t used = strlen(child.name);
        bool is_number = isdigit((unsigned char)*key);
        snprintf(child.name + used, sizeof child.name - used, "%s%s", used > 0 ? "." : "",
                 is_number ? "*" : key);
        child.is_named = !is_number && used > 0 && parent->name[used - 1] == '*';
        child.where.group = group_named(child.name, parent->where.group);
    }
    return child;
}

/* The largest stack of layers within a module, and the size of the largest stack outside that
 * one. */
struct stacks {
    struct stack_of_layers best;
    uint64_t rival_bytes;
};

static void merge(struct stacks *into, struct stacks other) {
    into->rival_bytes =
        MAX(MAX(into->rival_bytes, other.rival_bytes), MIN(into->best.bytes, other.best.bytes));
    into->best = other.best.bytes > into->best.bytes ? other.best : into->best;
}

/* Visits a module and its descendants, and merges their candidate stacks of layers into `found`.
 * All the children of a ModuleList form one candidate. In another container, such as a Sequential,
 * a candidate is a run of numbered children of the same class. Returns the size of the parameters
 * that had not been visited before. */
static uint64_t walk(void *module, const struct position *position, struct stacks *found) {
    const struct module *read =
        position->depth <= DEEPEST_MODULE && meet(module, position->where, NULL)
            ? read_module(module)
            : NULL;
    if (read == NULL) {
        return 0;
    }
    uint64_t bytes = see_parameters(read, position->where);
    void *values = read->children;
    struct stack_of_layers row = {0};
    struct stacks within_row = {0};
    for (size_t i = 0; true; i++) {
        void *child = objects_at(values, i);
        const char *key = objects_text(objects_at(read->keys, i));
        if (row.count > 0 &&
            (!isdigit((unsigned char)*key) ||
             (!read->is_list && objects_type(child) != objects_type(objects_at(values, i - 1))))) {
            merge(found, row.count > 1 ? (struct stacks){row, 0} : within_row);
            row.count = 0;
        }
        if (child == NULL) {
            return bytes;
        }
        struct position inner = enter(position, key);
        if (is_counting && module == layers.container && i - layers.first < layers.count) {
            inner.where.layer = (uint16_t)(i - layers.first + 1);
        }
        struct stacks within = {0};
        uint64_t child_bytes = walk(child, &inner, &within);
        bytes += child_bytes;
        if (isdigit((unsigned char)*key)) {
            row = row.count > 0 ? row : (struct stack_of_layers){module, i, 0, 0};
            row.count++;
            row.bytes += child_bytes;
            within_row = within;
        } else {
            merge(found, within);
        }
    }
}

/* The candidate stacks of layers that the first walk found in each model. */
static struct stacks stacks_of[CENSUS_MODELS];

static uint64_t walk_model(size_t index, struct stacks *found) {
    void *root = roster_at(index);
    model.index = (uint16_t)index;
    return root != NULL ? walk(root, &(struct position){.where.group = model.index + 1}, found) : 0;
}

void modules_list(struct census *into) {
    size_t order[CENSUS_MODELS];
    census = into;
    census_restart(census);
    is_counting = has_passed_layers = false;
    HASH_FREE_ALL(met);
    memset(stacks_of, 0, sizeof stacks_of);
    for (size_t i = 0, count = roster_order(census, order); i < count; i++) {
        struct census_model *each = &census->models[order[i]];
        struct whereabouts where = {0};
        if (modules_find(roster_at(order[i]), &where)) {
            each->owner = census_model_at(census, where) - 1;
        }
        each->parameter_bytes = walk_model(order[i], &stacks_of[order[i]]);
        census->has_modules |= each->parameter_bytes > 0;
    }
}

/* Returns whether the search for layers leaves this model out. A model that has never been called
 * is left out. So is a frozen model, unless the trained models are small beside the frozen ones, as
 * when a small head is trained on a frozen backbone. */
static bool is_aside(size_t index) {
    uint64_t bytes[2] = {0};
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        const struct census_model *each = &census->models[i];
        if (each->has_run) {
            bytes[census_gets_gradients(census, i)] += each->parameter_bytes;
        }
    }
    return !census->models[index].has_run ||
           (!census_gets_gradients(census, index) && bytes[true] > bytes[false] / RIVAL_DIVISOR);
}

/* Takes the largest candidate stack as the job's layers, provided that it holds a substantial share
 * of the parameters and is much larger than every other candidate. Otherwise no layers are
 * reported. */
static void choose_layers(const size_t *order, size_t count) {
    struct stacks found = {0};
    uint64_t total_bytes = 0;
    uint64_t most_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bytes = census->models[order[i]].parameter_bytes;
        if (bytes > 0 && !is_aside(order[i])) {
            merge(&found, stacks_of[order[i]]);
            total_bytes += bytes;
            census->main_model = bytes >= most_bytes ? order[i] : census->main_model;
            most_bytes = MAX(most_bytes, bytes);
        }
    }
    bool is_clear = found.best.bytes >= total_bytes / RIVAL_DIVISOR &&
                    found.rival_bytes <= found.best.bytes / RIVAL_DIVISOR &&
                    found.best.count <= MODEL_LAYERS && found.best.bytes > 0;
    layers = is_clear ? found.best : (struct stack_of_layers){0};
    census->layer_count = layers.count;
}

void modules_count(void) {
    size_t order[CENSUS_MODELS];
    size_t count = roster_order(census, order);
    choose_layers(order, count);
    is_counting = true;
    HASH_FREE_ALL(met);
    for (size_t i = 0; i < count; i++) {
        if (census->models[order[i]].has_run || census->models[order[i]].parameter_bytes > 0) {
            roster_name(census, order[i]);
            model.gets_gradients = census_gets_gradients(census, order[i]);
            model.is_aside = is_aside(order[i]);
            walk_model(order[i], &(struct stacks){0});
        }
    }
    HASH_FREE_ALL(known);
}

static void see_gradient(const struct tensor *tensor, void *has_any) {
    *(bool *)has_any = true;
    record_holding(tensor->address, tensor->size_bytes, HOLDS_GRADIENT, 0);
}

bool modules_count_gradients(void) {
    bool has_any = false;
    for (const struct met *entry = met; entry != NULL; entry = entry->hh.next) {
        tensors_visit(tensors_gradient(entry->parameter), see_gradient, &has_any);
    }
    return has_any;
}

bool modules_is_empty(void *module) {
    return objects_at(objects_keys(objects_field(module, "_modules")), 0) == NULL &&
           objects_at(objects_keys(objects_field(module, "_parameters")), 0) == NULL;
}
