#include "shim/profiler/python/survey.h"
#include "shim/profiler/python/modules.h"
#include "shim/profiler/python/tensors.h"
#include "shim/profiler/record.h"

/* A program that makes new modules all the time must not pay for a census each time. */
enum { MOST_CENSUSES = 256, SMALLEST_MOMENT = 4096 };

static struct acquaintances roots, optimizers;
static struct census census;
static unsigned censuses;
static bool was_in_step;

struct owner {
    struct whereabouts where;
    bool is_modules, are_masters;
};

static void find_owner(const struct tensor *tensor, void *context) {
    struct owner *owner = context;
    owner->is_modules |= modules_find((void *)tensor->address, &owner->where);
}

static void see_trained(const struct tensor *tensor, void *context) {
    const struct owner *owner = context;
    record_holding(tensor->address, tensor->size_bytes,
                   owner->are_masters ? HOLDS_MASTER_WEIGHT : HOLDS_TRAINED_PARAMETER);
}

static void see_gradient(const struct tensor *tensor, void *unused) {
    (void)unused;
    record_holding(tensor->address, tensor->size_bytes, HOLDS_GRADIENT);
}

/* 8-bit optimizers leave small tensors as they are. */
static void see_state(const struct tensor *tensor, void *context) {
    const struct owner *owner = context;
    if (owner->where.group != 0) {
        census.groups[owner->where.group - 1].optimizer_bytes += tensor->size_bytes;
    }
    if (tensor->elements >= SMALLEST_MOMENT && tensor->size_bytes >= 2 * tensor->elements) {
        census.moments.bytes += tensor->size_bytes;
        census.moments.elements += tensor->elements;
    }
    record_holding(tensor->address, tensor->size_bytes, HOLDS_STATE);
}

/* An optimizer that has none of the modules' parameters has master copies of them. */
static void count_optimizer(void *optimizer) {
    void *groups = objects_field(optimizer, "param_groups");
    struct owner all = {0};
    FOR_EACH_VALUE (group, groups) {
        tensors_visit(objects_entry(group, "params"), find_owner, &all);
    }
    all.are_masters = census.trained_bytes > 0 && !all.is_modules && optimizers.count == 1;
    census.has_master_weights |= all.are_masters;
    FOR_EACH_VALUE (group, groups) {
        FOR_EACH_VALUE (parameter, objects_entry(group, "params")) {
            tensors_visit(parameter, see_trained, &all);
            tensors_visit(all.are_masters ? NULL : tensors_gradient(parameter), see_gradient, NULL);
        }
    }
    void *keys = objects_keys(objects_field(optimizer, "state"));
    void *values = objects_values(objects_field(optimizer, "state"));
    for (size_t i = 0; objects_at(values, i) != NULL; i++) {
        struct owner owner = {0};
        tensors_visit(objects_at(keys, i), find_owner, &owner);
        tensors_visit(objects_at(values, i), see_state, &owner);
    }
}

/* Gradients are whole as a step begins, and the optimizer's state once it has ended. */
static void take_census(bool step_begins, bool step_has_ended) {
    censuses++;
    modules_count(&census, &roots);
    bool has_gradients = step_begins && modules_count_gradients();
    for (size_t i = 0; i < optimizers.count; i++) {
        count_optimizer(acquaintances_at(&optimizers, i));
    }
    process_lock();
    profile_take_census(record_run()->profile, &census, has_gradients, step_has_ended);
    process_unlock();
}

/* A layer's input is what it is first given. */
static void locate(const struct calls *calls, struct python_place *place) {
    void *layer_call = NULL;
    for (size_t i = 0; i < calls->module_count; i++) {
        struct whereabouts where = {0};
        if (modules_find(objects_local(calls->modules[i], "self"), &where)) {
            place->where = place->where.group != 0 ? place->where : where;
            layer_call = where.layer != 0 ? calls->modules[i] : layer_call;
        }
    }
    place->layer_input_bytes =
        tensors_bytes(objects_at(objects_values(objects_local(layer_call, "args")), 0)
                          ?: objects_entry(objects_local(layer_call, "kwargs"), "hidden_states"));
}

void survey_calls(const struct calls *calls, struct python_place *place) {
    bool step_begins = calls->optimizer != NULL && !was_in_step;
    bool step_has_ended = calls->optimizer == NULL && was_in_step;
    was_in_step = calls->optimizer != NULL;
    if ((calls->module_count == 0 && !step_begins && !step_has_ended) || !tensors_begin()) {
        return;
    }
    process_lock();
    bool is_due = (step_begins || step_has_ended) && profile_is_studying(record_run()->profile);
    process_unlock();
    if (step_begins) {
        acquaintances_drop_dead(&optimizers);
        is_due |= acquaintances_add(&optimizers, objects_local(calls->optimizer, "self"));
    }
    is_due |= acquaintances_drop_dead(&roots);
    void *root = calls->module_count > 0
                     ? objects_local(calls->modules[calls->module_count - 1], "self")
                     : NULL;
    if (root != NULL && (is_due || !modules_find(root, &(struct whereabouts){0})) &&
        !modules_is_empty(root)) {
        is_due |= acquaintances_add(&roots, root);
    }
    if (is_due && censuses < MOST_CENSUSES) {
        take_census(step_begins, step_has_ended);
    }
    locate(calls, place);
    tensors_end();
}
