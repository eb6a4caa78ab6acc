/* Advice on *companions*: models that take up memory beside the trained one, such as a moving
 * average of the weights or a frozen reference model. */
#include "core/profile/advice/adviser.h"
#include "core/profile/analysis/models.h"

#include <string.h>

/* The companions of one kind, added up. */
struct companions {
    const char *name; /* the name of the largest model */
    size_t count;
    uint64_t parameter_bytes;
};

/* Returns whether `bytes` is within 2% of `wanted_bytes`. */
static bool is_near(uint64_t bytes, uint64_t wanted_bytes) {
    return bytes >= wanted_bytes - wanted_bytes / 50 && bytes <= wanted_bytes + wanted_bytes / 50;
}

/* A moving average of the weights is never called, unless the program evaluates it. The average may
 * have 32-bit weights where the trained model has 16-bit ones. */
static bool is_average(const struct model_list *list, const struct model_memory *model) {
    if (model->ran_forward) {
        return strstr(model->name, "AveragedModel") != NULL;
    }
    for (const struct model_memory *other = list->models; other < list->models + list->count;
         other++) {
        if (other->trained_bytes > 0 &&
            (is_near(model->held.parameter_bytes, other->held.parameter_bytes) ||
             is_near(model->held.parameter_bytes, 2 * other->held.parameter_bytes))) {
            return true;
        }
    }
    return false;
}

/* A reference model runs only forward. A frozen model through which gradients flow is not one,
 * since the backward pass needs it. Such a model runs while autograd records, and
 * leaves activations behind. */
static bool is_reference(const struct adviser *adviser, const struct model_memory *model) {
    const struct census *census = &adviser->run->profile->roles.census;
    bool was_recorded = false;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        was_recorded |=
            census->models[i].name == model->name && census->models[i].has_run_for_backward;
    }
    return model->ran_forward && model->held.gradient_bytes == 0 &&
           (!was_recorded || model->held.activation_bytes < model->held.parameter_bytes / 100);
}

/* Adds advice that takes the companions' parameters off the card. Returns NULL if none is added. */
static struct advice *add_without(const struct adviser *adviser, const char *id, const char *title,
                                  struct companions companions) {
    double shares[ROLES] = {[ROLE_PARAMETER] =
                                (double)companions.parameter_bytes /
                                (double)MAX(adviser->findings->roles.bytes[ROLE_PARAMETER], 1)};
    return companions.count > 0
               ? adviser_add_saving(adviser, id, title, adviser_need_without(adviser, shares))
               : NULL;
}

static void advise_on_averages(const struct adviser *adviser, struct companions averages) {
    struct advice *advice =
        add_without(adviser, "average", "Keep the weights' average on the CPU", averages);
    if (advice != NULL) {
        EVIDENCE(
            advice,
            "%s is a copy of the trained model's weights that no optimizer changes, as a moving "
            "average is. Such copies take %s.",
            averages.name, SIZE(averages.parameter_bytes));
        CHANGE(
            advice,
            "Keep the average on the CPU, as with torch.optim.swa_utils.AveragedModel(model, "
            "device=\"cpu\"). Each update then copies the weights over PCIe, so update it only "
            "every 16 steps or so, and raise its decay rate to the power of that number of steps.");
    }
}

static void advise_on_references(const struct adviser *adviser, struct companions references) {
    struct advice *advice =
        add_without(adviser, "reference", "Run the frozen model ahead of training", references);
    if (advice != NULL) {
        EVIDENCE(advice, "%s%s forward passes only, and %s of weights stay on the card for them.",
                 references.name, references.count > 1 ? " and other frozen models run" : " runs",
                 SIZE(references.parameter_bytes));
        CHANGE(advice,
               "If its weights and inputs do not depend on training, compute its outputs for the "
               "whole dataset first, and delete it before the first step. TRL's DPOConfig has "
               "precompute_ref_log_probs=True for that. With LoRA, the trained model under "
               "model.disable_adapter() can be its own reference.");
    }
}

void advise_on_companions(const struct adviser *adviser) {
    const struct model_list *list = models_of(adviser->run, adviser->findings);
    struct companions averages = {0};
    struct companions references = {0};
    bool trains = false;
    for (const struct model_memory *model = list->models; model < list->models + list->count;
         model++) {
        struct companions *kind = model->trained_bytes > 0       ? NULL
                                  : is_average(list, model)      ? &averages
                                  : is_reference(adviser, model) ? &references
                                                                 : NULL;
        trains |= model->trained_bytes > 0;
        if (kind != NULL) {
            *kind = (struct companions){kind->name ?: model->name, kind->count + 1,
                                        kind->parameter_bytes + model->held.parameter_bytes};
        }
    }
    if (trains) {
        advise_on_averages(adviser, averages);
        advise_on_references(adviser, references);
    }
}
