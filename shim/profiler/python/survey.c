#include "shim/profiler/python/survey.h"
#include "shim/profiler/python/modules.h"
#include "shim/profiler/python/tensors.h"
#include "shim/profiler/record.h"

enum { SMALLEST_MOMENT = 4096 };

/* A census takes time in proportion to the model's size. The first census and those around the
 * first optimizer step are always taken. All the others together may take a hundredth of the job's
 * time, plus FIRST_STEP_NS until that step has ended. */
enum { TIME_DIVISOR = 100 };
#define FIRST_STEP_NS (500 * MILLISECOND_NS)

static struct acquaintances roots, optimizers;
static struct census census;
static bool was_in_step;

static struct {
    uint64_t start_ns, spent_ns;
    uint64_t latest_ns; /* that the latest census took; 0 before the first */
    bool has_stepped;
    bool is_owed; /* a model or an optimizer has come or gone since the latest census */
} pace;

void survey_start(void) {
    pace.start_ns = process_now_ns();
}

static bool can_afford_census(void) {
    return pace.spent_ns + pace.latest_ns <= (process_now_ns() - pace.start_ns) / TIME_DIVISOR +
                                                 (pace.has_stepped ? 0 : FIRST_STEP_NS);
}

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
    uint64_t start_ns = process_now_ns();
    modules_count(&census, &roots);
    bool has_gradients = step_begins && modules_count_gradients();
    for (size_t i = 0; i < optimizers.count; i++) {
        count_optimizer(acquaintances_at(&optimizers, i));
    }
    process_lock();
    profile_take_census(record_run()->profile, &census, step_begins, has_gradients, step_has_ended);
    process_unlock();
    pace.latest_ns = process_now_ns() - start_ns;
    pace.spent_ns += pace.latest_ns;
    pace.is_owed = false;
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

/* Returns whether the outermost module or the optimizer is new, or a known one has died. */
static bool meet_callers(const struct calls *calls, bool step_begins, bool *is_too_many) {
    bool has_news = acquaintances_drop_dead(&roots);
    if (step_begins) {
        acquaintances_drop_dead(&optimizers);
        has_news |= acquaintances_add(&optimizers, objects_local(calls->optimizer, "self"));
    }
    void *root = calls->module_count > 0
                     ? objects_local(calls->modules[calls->module_count - 1], "self")
                     : NULL;
    if (root != NULL && (has_news || !modules_find(root, &(struct whereabouts){0})) &&
        !modules_is_empty(root)) {
        *is_too_many = roots.count == COUNT(roots.references) && !has_news;
        has_news |= acquaintances_add(&roots, root);
    }
    return has_news;
}

void survey_calls(const struct calls *calls, struct python_place *place) {
    bool step_begins = calls->optimizer != NULL && !was_in_step;
    bool step_has_ended = calls->optimizer == NULL && was_in_step;
    was_in_step = calls->optimizer != NULL;
    if ((calls->module_count == 0 && !step_begins && !step_has_ended) || !tensors_begin()) {
        return;
    }
    bool is_too_many = false;
    pace.is_owed |= meet_callers(calls, step_begins, &is_too_many);
    process_lock();
    bool is_at_step = (step_begins || step_has_ended) && profile_is_studying(record_run()->profile);
    process_unlock();
    bool is_needed = pace.latest_ns == 0 || (is_at_step && !pace.has_stepped);
    if ((pace.is_owed || is_at_step) && (is_needed || can_afford_census())) {
        take_census(step_begins, step_has_ended);
    }
    if (step_has_ended && !pace.has_stepped) {
        pace.has_stepped = true;
        pace.spent_ns = 0;
    }
    process_lock();
    record_run()->has_uncounted_modules = pace.is_owed;
    record_run()->has_too_many_models |= is_too_many;
    process_unlock();
    locate(calls, place);
    tensors_end();
}
