/* The part of findings.h that infers the run's ZeRO stage, and predicts its peak at other
 * stages. */
#include "core/profile/analysis/findings.h"

enum { MOST_GPUS = 1 << 14 };

uint64_t findings_need_when_sharded(const struct findings *findings, const struct run *run,
                                    uint64_t ranks, int stage) {
    const struct model_state *whole = &findings->sharding.whole;
    struct zero_stage sharded = zero_stage(*whole, ranks, stage);
    const uint64_t after[] = {[ROLE_PARAMETER] = whole->parameter_bytes - sharded.parameter_saved,
                              [ROLE_GRADIENT] = whole->gradient_bytes - sharded.gradient_saved,
                              [ROLE_OPTIMIZER] = whole->optimizer_bytes - sharded.optimizer_saved};
    double most_bytes = 0;
    for (enum moment moment = 0; moment <= MOMENT_LAST_BACKWARD; moment++) {
        const struct snapshot *snapshot = &run->profile->buffers.moments[moment];
        double bytes = (double)(snapshot->buffer_bytes + snapshot->bytes[ROLE_UNMANAGED]);
        for (enum role role = 0; role < COUNT(after); role++) {
            double before = (double)findings->roles.bytes[role];
            bytes +=
                before > 0 ? (double)snapshot->bytes[role] * ((double)after[role] / before - 1) : 0;
        }
        most_bytes = MAX(most_bytes, bytes);
    }
    return (uint64_t)most_bytes + sharded.buffer_bytes;
}

/* Returns the lowest ZeRO stage at which the job fits on `ranks` GPUs, or -1. */
static int first_fitting_stage(const struct findings *findings, const struct run *run,
                               uint64_t ranks) {
    for (int stage = 0; stage < ZERO_STAGES; stage++) {
        if (findings_need_when_sharded(findings, run, ranks, stage) <= run->limit_bytes) {
            return stage;
        }
    }
    return -1;
}

/* ZeRO stage 1 can be seen from the buffers' uses: the rank has every gradient, but updates only
 * some parameters. Stages 2 and 3 look like a smaller model, so they are recognised from the
 * library on Python's stack. */
void findings_add_sharding(struct findings *findings, const struct run *run) {
    struct sharding *sharding = &findings->sharding;
    const uint64_t *bytes = findings->roles.bytes;
    uint64_t ranks = (uint64_t)run->world_size;
    uint64_t updated_bytes = run->profile->roles.updated_bytes;
    bool updates_a_share = updated_bytes > 0 && updated_bytes < bytes[ROLE_GRADIENT] / 8 * 7;
    /* At stage 3 a rank updates a parameter for each of its gradients, so any further gradient
     * bytes are a buffer that has not been freed yet. */
    if (updates_a_share && ranks > 1 && run->profile->zero_stage == 3) {
        findings->roles.bytes[ROLE_GRADIENT] = updated_bytes;
        updates_a_share = false;
    }
    int stage = ranks > 1 ? MAX((int)run->profile->zero_stage, updates_a_share) : 0;
    stage += stage == 1 && !updates_a_share &&
             bytes[ROLE_GRADIENT] < bytes[ROLE_PARAMETER] / 4 * 3 &&
             bytes[ROLE_GRADIENT] < updated_bytes;
    /* At ZeRO stage 2 a rank keeps only its own part of the gradients. The remaining gradient bytes
     * are the bucket in which the gradients are reduced. */
    uint64_t part_bytes = run->profile->roles.census.trained_bytes / ranks;
    if (stage == 2 && part_bytes > 0 && bytes[ROLE_GRADIENT] > part_bytes) {
        findings->roles.bytes[ROLE_OTHER] += bytes[ROLE_GRADIENT] - part_bytes;
        findings->roles.bytes[ROLE_GRADIENT] = part_bytes;
    }
    double optimizer_factor =
        updates_a_share ? (double)bytes[ROLE_GRADIENT] / (double)updated_bytes : (double)ranks;
    uint64_t parameter_factor = stage >= 3 ? ranks : 1;
    sharding->observed_stage = stage;
    sharding->whole = (struct model_state){
        bytes[ROLE_PARAMETER] * parameter_factor, bytes[ROLE_GRADIENT] * (stage >= 2 ? ranks : 1),
        (uint64_t)((double)bytes[ROLE_OPTIMIZER] * (stage >= 1 ? optimizer_factor : 1)),
        findings->layers.list->count > 0 ? findings->layers.list->largest_bytes * parameter_factor
                                         : 0};
    sharding->fitting_stage = first_fitting_stage(findings, run, ranks);
    bool ever_fits = first_fitting_stage(findings, run, MOST_GPUS) >= 0 ||
                     first_fitting_stage(findings, run, 1) >= 0;
    for (uint64_t gpus = 1; ever_fits && sharding->fitting_gpus == 0; gpus++) {
        sharding->stage_on_fitting_gpus = first_fitting_stage(findings, run, gpus);
        sharding->fitting_gpus = sharding->stage_on_fitting_gpus >= 0 ? gpus : 0;
    }
}
