#include "shim/profiler/python/survey.h"
#include "shim/profiler/python/modules.h"
#include "shim/profiler/python/roster.h"
#include "shim/profiler/python/tensors.h"
#include "shim/profiler/record.h"

/* 8-bit optimizers do not quantize state tensors with fewer elements than this. */
enum { SMALLEST_MOMENT = 4096 };

/* A census takes time in proportion to the model's size. The first census is always taken, and so
 * are those before and after the first training step of each of the first ASSURED_OPTIMIZERS
 * optimizers. All the others together may take 1/TIME_DIVISOR of the job's time, plus FIRST_STEP_NS
 * until the first training step has ended. */
enum { TIME_DIVISOR = 100, ASSURED_OPTIMIZERS = 4 };
#define FIRST_STEP_NS (500 * MILLISECOND_NS)

/* Following the models' calls may take another 1/TIME_DIVISOR of the job's time, plus this
 * allowance. */
#define FOLLOWING_NS (500 * MILLISECOND_NS)

static struct weak_set optimizers;
static struct census census;
/* The optimizer that was in its step() at the latest reading, or NULL. The pointer is only
 * compared, and never followed. */
static const void *stepping;

static struct {
    uint64_t start_ns, spent_ns;
    uint64_t latest_ns; /* the duration of the latest census; 0 before the first */
    uint64_t optimizers_met;
    bool has_stepped;
    bool is_assured; /* one of the first few optimizers is in its first training step */
    bool is_owed;    /* a model or an optimizer was added or destroyed since the latest census */
} pace;

void survey_start(void) {
    pace.start_ns = process_now_ns();
}

static bool can_afford_census(void) {
    return pace.spent_ns + pace.latest_ns <= (process_now_ns() - pace.start_ns) / TIME_DIVISOR +
                                                 (pace.has_stepped ? 0 : FIRST_STEP_NS);
}

bool survey_can_follow_calls(uint64_t spent_ns) {
    static uint64_t total_ns;
    total_ns += spent_ns;
    return total_ns <= (process_now_ns() - pace.start_ns) / TIME_DIVISOR + FOLLOWING_NS;
}

struct owner {
    struct whereabouts where;
    bool are_masters;
};

static void find_owner(const struct tensor *tensor, void *context) {
    struct owner *owner = context;
    modules_find((void *)tensor->address, &owner->where);
}

/* Records that an optimizer trains this parameter, in the model to which the parameter belongs. */
static void credit_model(const struct tensor *tensor, void *optimizer_index) {
    struct whereabouts where = {0};
    if (modules_find((void *)tensor->address, &where)) {
        struct census_model *model = &census.models[census_model_at(&census, where) - 1];
        model->optimized_bytes =
            MIN(model->optimized_bytes + tensor->size_bytes, model->parameter_bytes);
        model->optimizer = (unsigned)*(const size_t *)optimizer_index + 1;
        model->has_had_gradients = census.knows_optimized = true;
    }
}

static void see_trained(const struct tensor *tensor, void *context) {
    const struct owner *owner = context;
    record_holding(tensor->address, tensor->size_bytes,
                   owner->are_masters ? HOLDS_MASTER_WEIGHT : HOLDS_TRAINED_PARAMETER, 0);
}

static void see_gradient(const struct tensor *tensor, void *unused) {
    (void)unused;
    record_holding(tensor->address, tensor->size_bytes, HOLDS_GRADIENT, 0);
}

/* Counts one tensor of an optimizer's state. `moments` totals the state that an 8-bit optimizer
 * could shrink, so it leaves out tensors that are small or already have 8 bits. */
static void see_state(const struct tensor *tensor, void *context) {
    const struct owner *owner = context;
    if (owner->where.group != 0) {
        census.groups[owner->where.group - 1].optimizer_bytes += tensor->size_bytes;
    }
    if (tensor->elements >= SMALLEST_MOMENT && tensor->size_bytes >= 2 * tensor->elements) {
        census.moments.bytes += tensor->size_bytes;
        census.moments.elements += tensor->elements;
    }
    record_holding(tensor->address, tensor->size_bytes, HOLDS_STATE, 0);
}

/* Reports an optimizer's parameters, gradients and state. If the job's only optimizer holds none of
 * the modules' parameters, its parameters are taken to be master copies of them. */
static void count_optimizer(void *optimizer) {
    void *groups = objects_field(optimizer, "param_groups");
    struct owner all = {.are_masters = census.trained_bytes > 0 && !census.knows_optimized &&
                                       optimizers.count == 1};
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

/* The flags say whether an optimizer's step() has just begun or ended. All gradients exist when
 * step() begins, and all of the optimizer's state exists once step() has ended. */
static void take_census(bool step_begins, bool step_has_ended) {
    uint64_t start_ns = process_now_ns();
    modules_list(&census);
    for (size_t i = 0; i < optimizers.count; i++) {
        FOR_EACH_VALUE (group, objects_field(weak_set_at(&optimizers, i), "param_groups")) {
            tensors_visit(objects_entry(group, "params"), credit_model, &i);
        }
    }
    modules_count();
    bool has_gradients = step_begins && modules_count_gradients();
    for (size_t i = 0; i < optimizers.count; i++) {
        count_optimizer(weak_set_at(&optimizers, i));
    }
    process_lock();
    profile_take_census(record_run()->profile, &census, step_begins, has_gradients, step_has_ended);
    process_unlock();
    pace.latest_ns = process_now_ns() - start_ns;
    pace.spent_ns += pace.latest_ns;
    pace.is_owed = false;
}

/* Returns the module that a Python frame is calling, without torch.compile's wrapper. Compiled code
 * has no Python frames for its submodules, so its tensors are attributed to the module that was
 * compiled. */
static void *called_module(void *frame) {
    void *module = objects_local(frame, "self");
    return objects_entry(objects_field(module, "_modules"), "_orig_mod") ?: module;
}

/* Sets the place's position to that of the innermost module that the census knows. Also measures
 * the current layer's input, which is taken to be the layer's first argument, or else its
 * `hidden_states` keyword. */
static void locate(const struct calls *calls, struct python_place *place) {
    void *layer_call = NULL;
    for (size_t i = 0; i < calls->module_count; i++) {
        struct whereabouts where = {0};
        if (modules_find(called_module(calls->modules[i]), &where)) {
            place->where = place->where.group != 0 ? place->where : where;
            layer_call = where.layer != 0 ? calls->modules[i] : layer_call;
        }
    }
    place->layer_input_bytes =
        tensors_bytes(objects_at(objects_values(objects_local(layer_call, "args")), 0)
                          ?: objects_entry(objects_local(layer_call, "kwargs"), "hidden_states"));
}

static void meet_optimizer(void *optimizer) {
    weak_set_drop_dead(&optimizers);
    if (!weak_set_add(&optimizers, optimizer)) {
        return;
    }
    pace.is_owed = true;
    if (pace.optimizers_met++ < ASSURED_OPTIMIZERS) {
        pace.is_assured = true;
        process_lock();
        record_run()->profile->roles.knows_state = false;
        process_unlock();
    }
}

/* Returns 1 + the index of the model that the outermost called module is or belongs to, or 0. Adds
 * the module to the roster if it is a new model. If a model has been destroyed, the latest census
 * is not consulted, because a new module may have reused the address of an old one. */
static uint16_t meet_model(void *module, bool has_any_died, bool *is_too_many) {
    struct whereabouts where = {0};
    uint16_t holder =
        !has_any_died && modules_find(module, &where) ? census_model_at(&census, where) : 0;
    if ((holder != 0 && census.models[holder - 1].has_run) || modules_is_empty(module)) {
        return holder;
    }
    pace.is_owed |= roster_add_called(&census, module);
    uint16_t model = roster_find_called(&census, module);
    *is_too_many = model == 0;
    return model;
}

/* Fills in the sighting of a model's call. L-BFGS calls its closure from several lines. The first
 * such line that is seen begins each training step, and a call from any other line is a
 * re-evaluation. */
static void describe_call(const struct calls *calls, const struct census_model *model,
                          bool is_recorded, struct call_sighting *sighting) {
    static uint32_t opening_line;
    opening_line = opening_line ?: calls->closure_line;
    bool may_learn = model->wants_gradients || model->parameter_bytes == 0;
    sighting->model = model->name;
    sighting->activity = calls->is_generating       ? ACTIVITY_DECODING
                         : is_recorded && may_learn ? ACTIVITY_LEARNING
                                                    : ACTIVITY_FORWARD;
    sighting->identity = hash_mix(sighting->identity, (uint64_t)model);
    sighting->position =
        hash_mix(sighting->position, (uint64_t)objects_local(calls->modules[0], "self"));
    sighting->is_reevaluation = calls->closure_line != 0 && calls->closure_line != opening_line;
}

void survey_calls(const struct calls *calls, struct python_place *place,
                  struct call_sighting *sighting) {
    void *optimizer = objects_local(calls->optimizer, "self");
    bool step_begins = optimizer != NULL && optimizer != stepping;
    bool step_has_ended = optimizer == NULL && stepping != NULL;
    stepping = optimizer;
    pace.is_owed |= roster_add_uncalled(&census, objects_local(calls->copying, "y"));
    pace.is_owed |= roster_add_uncalled(&census, objects_local(calls->moving, "self"));
    if ((calls->module_count == 0 && !step_begins && !step_has_ended) || !tensors_begin()) {
        return;
    }
    bool has_any_died = roster_drop_dead(&census);
    pace.is_owed |= has_any_died;
    if (step_begins) {
        meet_optimizer(optimizer);
    }
    bool is_too_many = false;
    void *outermost = calls->module_count > 0 ? calls->modules[calls->module_count - 1] : NULL;
    void *module = roster_unwrap(objects_local(outermost, "self"));
    uint16_t model = meet_model(module, has_any_died, &is_too_many);
    bool is_recorded = tensors_are_recorded(module);
    if (model != 0) {
        census.models[model - 1].has_run_for_backward |= is_recorded;
    }
    process_lock();
    bool is_at_step = (step_begins || step_has_ended) && profile_is_studying(record_run()->profile);
    process_unlock();
    bool is_needed = pace.latest_ns == 0 || (pace.is_assured && (step_begins || step_has_ended));
    if (is_needed || ((pace.is_owed || is_at_step) && can_afford_census())) {
        take_census(step_begins, step_has_ended);
    }
    if (step_has_ended && pace.is_assured) {
        pace.has_stepped = true;
        pace.is_assured = false;
        pace.spent_ns = 0;
    }
    process_lock();
    record_run()->has_uncounted_modules = pace.is_owed;
    record_run()->has_too_many_models |= is_too_many;
    if (model != 0) {
        record_run()->profile->roles.census.models[model - 1].has_run = true;
    }
    process_unlock();
    if (model != 0) {
        describe_call(calls, &census.models[model - 1], is_recorded, sighting);
    }
    locate(calls, place);
    tensors_end();
}
