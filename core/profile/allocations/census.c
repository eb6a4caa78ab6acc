#include "core/profile/allocations/census.h"

#include <stdio.h>
#include <string.h>

void census_list_layers(const struct census *census, struct layer_list *list) {
    list->count = census->layer_count;
    list->later_activation_bytes = 0;
    list->largest_bytes = census->largest_bytes;
    for (size_t i = 0; i < list->count; i++) {
        list->largest_bytes = MAX(list->largest_bytes, census->layer_bytes[i]);
        list->layers[i] = (struct layer){
            .parameter_bytes = census->layer_bytes[i] + (i == 0 ? census->bytes_before_layers : 0) +
                               (i + 1 == list->count ? census->bytes_after_layers : 0)};
    }
}

void census_restart(struct census *census) {
    for (size_t i = 0; i < census->group_count; i++) {
        struct module_group *group = &census->groups[i];
        group->parameter_bytes = group->gradient_bytes = group->optimizer_bytes = 0;
    }
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        struct census_model *model = &census->models[i];
        model->parameter_bytes = model->gradient_bytes = model->optimized_bytes = 0;
        model->wants_gradients = false;
        model->optimizer = 0;
        model->owner = census->groups[i].model = (uint16_t)i;
    }
    census->group_count = MAX(census->group_count, CENSUS_MODELS);
    memset(&census->has_modules, 0, sizeof *census - offsetof(struct census, has_modules));
}

uint16_t census_model_at(const struct census *census, struct whereabouts where) {
    return where.group != 0 ? census->groups[where.group - 1].model + 1 : 0;
}

/* The strongest kind of evidence that any model shows is required of every model: first having had
 * gradients, then having run while autograd recorded, then having run at all. No gradients are
 * visible before the first backward pass, nor ever under DeepSpeed, which moves them into
 * its own buckets. */
bool census_gets_gradients(const struct census *census, size_t model) {
    bool any_has_had = false;
    bool any_has_recorded = false;
    for (const struct census_model *each = census->models; each < census->models + CENSUS_MODELS;
         each++) {
        any_has_had |= each->wants_gradients && each->has_had_gradients;
        any_has_recorded |= each->wants_gradients && each->has_run_for_backward;
    }
    const struct census_model *own = &census->models[model];
    return own->wants_gradients && (any_has_had        ? own->has_had_gradients
                                    : any_has_recorded ? own->has_run_for_backward
                                                       : own->has_run);
}

struct group_name census_group_name(const struct census *census, size_t group) {
    size_t model = census->groups[group].model;
    const char *path = census->groups[group].name;
    const char *prefix =
        group == model || model != census->main_model ? census->models[model].name : "";
    struct group_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", prefix,
             prefix[0] != '\0' && path[0] != '\0' ? "." : "", path);
    return name;
}
