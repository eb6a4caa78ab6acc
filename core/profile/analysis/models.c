#include "core/profile/analysis/models.h"

/* At ZeRO stage 2 a rank keeps only its part of each gradient. */
struct holdings models_group(const struct run *run, const struct findings *findings, size_t index) {
    const struct roles *roles = &run->profile->roles;
    if ((roles->is_sharded && !roles->has_shards) || !findings->roles.is_known[ROLE_TEMPORARY]) {
        return (struct holdings){0};
    }
    const struct module_group *group = &roles->census.groups[index];
    uint64_t parts = findings->sharding.observed_stage == 2 ? (uint64_t)run->world_size : 1;
    struct shard held = roles->is_sharded
                            ? roles->shards[index]
                            : (struct shard){group->parameter_bytes, group->gradient_bytes / parts,
                                             group->optimizer_bytes};
    bool trains = findings->roles.kind == JOB_TRAINING;
    bool knows_state = roles->is_sharded ? roles->has_shard_state
                                         : roles->knows_state && !roles->census.has_master_weights;
    return (struct holdings){.parameter_bytes = held.parameter_bytes,
                             .gradient_bytes = trains ? held.gradient_bytes : 0,
                             .optimizer_bytes = held.optimizer_bytes,
                             .activation_bytes = roles->group_activation_bytes[index],
                             .knows_optimizer = !trains || knows_state,
                             .knows_activations = trains};
}

static struct model_memory add_up(const struct run *run, const struct findings *findings,
                                  size_t index) {
    const struct roles *roles = &run->profile->roles;
    const struct census *census = &roles->census;
    const struct census_model *model = &census->models[index];
    struct holdings sum = models_group(run, findings, index);
    for (size_t i = 0; i < census->group_count; i++) {
        if (i != index && census->models[census->groups[i].model].owner == index) {
            struct holdings held = models_group(run, findings, i);
            sum.parameter_bytes += held.parameter_bytes;
            sum.gradient_bytes += held.gradient_bytes;
            sum.optimizer_bytes += held.optimizer_bytes;
            sum.activation_bytes += held.activation_bytes;
        }
    }
    sum.knows_optimizer |= sum.gradient_bytes == 0;
    uint64_t trained_bytes = roles->is_sharded || findings->roles.kind != JOB_TRAINING
                                 ? sum.gradient_bytes
                             : census->knows_optimized ? model->optimized_bytes
                                                       : model->gradient_bytes;
    return (struct model_memory){model->name, sum, trained_bytes, model->has_run};
}

const struct model_list *models_of(const struct run *run, const struct findings *findings) {
    static struct model_list list; /* too large for a signal handler's stack */
    list.count = 0;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        struct model_memory model = add_up(run, findings, i);
        if (model.held.parameter_bytes == 0) {
            continue;
        }
        size_t at = list.count++;
        for (; at > 0 && holdings_bytes(list.models[at - 1].held) < holdings_bytes(model.held);
             at--) {
            list.models[at] = list.models[at - 1];
        }
        list.models[at] = model;
    }
    return &list;
}
