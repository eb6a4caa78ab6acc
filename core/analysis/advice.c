#include "core/analysis/advice.h"
#include "core/analysis/wording.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MEDIUM_USAGE 0.75
#define LOW_REUSE 0.7

enum { OLD_SECONDS = 3600, MANY_ALLOCATIONS = 1000, WORTHWHILE_DIVISOR = 20, EXAMPLE_BATCH = 32 };

#define EVIDENCE(advice, ...) snprintf((advice)->evidence, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define CHANGE(advice, ...) snprintf((advice)->change, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define SIZE(bytes) text_size(bytes).text

struct adviser {
    const struct run *run;
    const struct findings *findings;
    struct advice_list *list;
    double usage; /* the need over the limit */
};

static int percent(double share) {
    return (int)(100 * MIN(share, 1e6));
}

static struct advice *add(const struct adviser *adviser, const char *id, const char *title,
                          enum priority priority) {
    struct advice *advice = &adviser->list->items[adviser->list->count++];
    *advice = (struct advice){.id = id, .title = title, .priority = priority};
    return advice;
}

static void save_traffic(const struct adviser *adviser, struct advice *advice, uint64_t bytes) {
    const struct offload_cost *cost = &adviser->findings->cost;
    advice->saved_traffic_bytes = bytes;
    if (cost->is_timed && cost->traffic_bytes > 0) {
        advice->saved_ns = (cost->stalled_ns + cost->in_place_ns) /
                           (double)adviser->findings->steps * (double)bytes /
                           (double)cost->traffic_bytes;
    }
}

static void save_by_reaching(const struct adviser *adviser, struct advice *advice,
                             uint64_t need_bytes, uint64_t limit_bytes) {
    uint64_t left_bytes = 0;
    if (findings_expected_traffic(adviser->findings, adviser->run, need_bytes, limit_bytes,
                                  &left_bytes)) {
        save_traffic(adviser, advice,
                     saturating_sub(adviser->findings->cost.traffic_bytes, left_bytes));
    }
}

/* Advice that lowers the peak, or NULL if there is room enough or it saves too little. Once the job
 * is over the limit, what brings it under is the most urgent. */
static struct advice *add_saving(const struct adviser *adviser, const char *id, const char *title,
                                 uint64_t need_after_bytes) {
    uint64_t need_bytes = adviser->findings->need_bytes;
    uint64_t saved_bytes = saturating_sub(need_bytes, need_after_bytes);
    bool makes_it_fit = adviser->usage > 1 && need_after_bytes <= adviser->run->limit_bytes;
    if (!makes_it_fit &&
        (adviser->usage <= MEDIUM_USAGE || saved_bytes < need_bytes / WORTHWHILE_DIVISOR)) {
        return NULL;
    }
    struct advice *advice = add(adviser, id, title,
                                makes_it_fit         ? PRIORITY_HIGH
                                : adviser->usage > 1 ? PRIORITY_MEDIUM
                                                     : PRIORITY_LOW);
    advice->saved_bytes = saved_bytes;
    save_by_reaching(adviser, advice, need_after_bytes, adviser->run->limit_bytes);
    return advice;
}

static uint64_t need_with_fewer_activations(const struct findings *findings, uint64_t fewer_bytes) {
    return MAX(saturating_sub(findings->need_bytes, fewer_bytes), findings->floor_bytes);
}

static bool died_of_shortage(const struct run *run) {
    return run->out_of_memory_errors > 0 && !run->shortage.was_survived;
}

static void advise_on_shortage(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    if (!died_of_shortage(run)) {
        return;
    }
    struct advice *advice =
        add(adviser, "out_of_memory", "The job ran out of memory", PRIORITY_HIGH);
    uint64_t asked_bytes = run->shortage.asked_bytes;
    EVIDENCE(advice, "%s. %s.", wording_shortage(run).text,
             wording_holders(run, adviser->findings).text);
    advice->saved_bytes = asked_bytes;
    if (run->shortage.spent == SPENT_HOST_LIMIT) {
        uint64_t least_mib = (run->manager->host_budget.limit_bytes + asked_bytes) / MIB + 1;
        CHANGE(advice,
               "Set MEMSHIM_HOST_LIMIT=%" PRIu64 "MiB at the very least, or halve the batch.",
               least_mib);
    } else if (adviser->findings->totals.busiest == NULL && run->observe_reason == NULL) {
        CHANGE(advice, "Set MEMSHIM_MODE=manage, so that what does not fit is offloaded.");
    } else {
        CHANGE(advice, "Free %s of %s memory that other programs hold, or halve the batch.",
               SIZE(asked_bytes), run->shortage.spent == SPENT_HOST_MEMORY ? "host" : "GPU");
    }
}

static void advise_on_batch(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    double scale = findings->batch_scale;
    /* A job that died never showed its peak. */
    if (adviser->usage <= 1 || percent(scale) == 0 || scale >= 1 ||
        died_of_shortage(adviser->run)) {
        return;
    }
    uint64_t scaled_bytes = findings->need_bytes - findings->floor_bytes;
    uint64_t after_bytes =
        need_with_fewer_activations(findings, (uint64_t)((1 - scale) * (double)scaled_bytes));
    struct advice *advice = add_saving(adviser, "batch_size", "Use a smaller batch",
                                       MIN(after_bytes, adviser->run->limit_bytes));
    EVIDENCE(advice,
             "The job needs %s against a limit of %s, and only %s of that does not grow "
             "with the batch.",
             SIZE(findings->need_bytes), SIZE(adviser->run->limit_bytes),
             SIZE(findings->floor_bytes));
    int example = scale * EXAMPLE_BATCH >= 1 ? EXAMPLE_BATCH : 100;
    CHANGE(advice, "Cut the batch size to %d%% of what it is or less (from %d to %d, say)%s",
           percent(scale), example, (int)(scale * example),
           findings->roles.kind == JOB_TRAINING
               ? ", and call backward() on several batches before each optimizer.step()."
               : ".");
}

static void advise_on_checkpoints(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const struct layer_findings *layers = &findings->layers;
    struct advice *advice =
        layers->segments > 0
            ? add_saving(adviser, "checkpointing", "Recompute activations instead of keeping them",
                         need_with_fewer_activations(findings, layers->checkpoint_saved_bytes))
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice,
                 "%zu layers keep %s of activations for the backward pass. Recomputing "
                 "costs about one more forward pass.",
                 layers->list->count, SIZE(findings->roles.bytes[ROLE_ACTIVATION]));
        CHANGE(advice,
               "x = torch.utils.checkpoint.checkpoint_sequential(layers, %" PRIu64
               ", x, use_reentrant=False), or model.gradient_checkpointing_enable() in "
               "Hugging Face models.",
               layers->segments);
    }
}

static void advise_on_sharding(const struct adviser *adviser) {
    static const char *const changes[ZERO_STAGES] = {
        NULL, "wrap the optimizer in torch.distributed.optim.ZeroRedundancyOptimizer",
        "use DeepSpeed with \"zero_optimization\": {\"stage\": 2}",
        "call torch.distributed.fsdp.fully_shard on each layer and then on the model"};
    const struct sharding *sharding = &adviser->findings->sharding;
    bool here = sharding->fitting_stage > 0;
    int stage = here ? sharding->fitting_stage : sharding->stage_on_fitting_gpus;
    uint64_t gpus = here ? (uint64_t)adviser->run->world_size : sharding->fitting_gpus;
    if (adviser->usage <= 1 || gpus < 2 || stage < 1 ||
        !adviser->findings->roles.is_known[ROLE_PARAMETER] || died_of_shortage(adviser->run)) {
        return;
    }
    struct advice *advice =
        add_saving(adviser, "zero", "Shard the model's state",
                   findings_need_when_sharded(adviser->findings, adviser->run, gpus, stage));
    advice->priority = here ? PRIORITY_HIGH : PRIORITY_MEDIUM;
    EVIDENCE(advice,
             "Parameters, gradients and optimizer state take %s. At ZeRO stage %d, each of %" PRIu64
             " GPUs holds %s of them, and the job fits without offload.",
             SIZE(zero_stage(sharding->whole, 1, 0).bytes_per_device), stage, gpus,
             SIZE(zero_stage(sharding->whole, gpus, stage).bytes_per_device));
    CHANGE(advice, "On %" PRIu64 " GPUs, %s.", gpus, changes[stage]);
}

static void advise_on_update(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const struct snapshot *moments = adviser->run->ledger->buffers.moments;
    uint64_t update_bytes = adviser->run->ledger->roles.update_temporaries.most_bytes;
    uint64_t after_bytes =
        MAX(saturating_sub(findings->need_bytes, update_bytes),
            moments[MOMENT_FULLEST_BACKWARD].buffer_bytes + findings->peak.bytes[ROLE_UNMANAGED]);
    struct advice *advice =
        findings->roles.is_known[ROLE_TEMPORARY]
            ? add_saving(adviser, "fused_optimizer", "Use a fused optimizer", after_bytes)
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice, "The peak comes in the optimizer's step, which makes %s of temporaries.",
                 SIZE(update_bytes));
        CHANGE(advice, "Pass fused=True to the optimizer, as in "
                       "torch.optim.AdamW(model.parameters(), fused=True).");
    }
}

/* Autocast halves the activations at best, and adds a 16-bit copy of the weights. */
static void advise_on_precision(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const uint64_t *products = adviser->run->ledger->product_bytes;
    const uint64_t *bytes = findings->roles.bytes;
    bool trains = findings->roles.kind == JOB_TRAINING;
    if (products[true] <= products[false] || findings->roles.kind == JOB_UNKNOWN ||
        !findings->roles.is_known[ROLE_TEMPORARY]) {
        return;
    }
    uint64_t after_bytes =
        trains ? need_with_fewer_activations(
                     findings, saturating_sub(bytes[ROLE_ACTIVATION], bytes[ROLE_PARAMETER]) / 2)
               : findings->need_bytes - (bytes[ROLE_PARAMETER] + bytes[ROLE_ACTIVATION]) / 2;
    struct advice *advice = add_saving(adviser, "precision", "Compute in 16 bits", after_bytes);
    if (advice != NULL) {
        EVIDENCE(advice,
                 "%d%% of what matrix products write is 32-bit, with %s of parameters and "
                 "%s of activations.",
                 percent((double)products[true] / (double)(products[true] + products[false])),
                 SIZE(bytes[ROLE_PARAMETER]), SIZE(bytes[ROLE_ACTIVATION]));
        CHANGE(advice, trains
                           ? "Run the forward pass under torch.autocast(\"cuda\", torch.bfloat16)."
                           : "model.to(torch.bfloat16)");
    }
}

static void advise_on_limit(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    uint64_t spare_bytes = saturating_sub(run->largest_limit_bytes, run->limit_bytes);
    if (adviser->usage > 1 && spare_bytes > run->limit_bytes / WORTHWHILE_DIVISOR) {
        struct advice *advice =
            add(adviser, "device_limit", "Use more of the card",
                findings->need_bytes <= run->largest_limit_bytes ? PRIORITY_HIGH : PRIORITY_MEDIUM);
        advice->saved_bytes = MIN(spare_bytes, findings->need_bytes - run->limit_bytes);
        save_by_reaching(adviser, advice, findings->need_bytes, run->largest_limit_bytes);
        EVIDENCE(advice, "The limit is %s, and %s was free.", SIZE(run->limit_bytes),
                 SIZE(run->largest_limit_bytes));
        CHANGE(advice, "Set MEMSHIM_DEVICE_LIMIT=auto, unless another job needs the rest.");
    } else if (adviser->usage > MEDIUM_USAGE && !died_of_shortage(run)) {
        uint64_t target_bytes = (uint64_t)(MEDIUM_USAGE * (double)run->limit_bytes);
        bool is_over = adviser->usage > 1;
        struct advice *advice =
            add(adviser, "usage", is_over ? "Use a larger card" : "Little room is left",
                is_over                       ? PRIORITY_LOW
                : adviser->usage > HIGH_USAGE ? PRIORITY_HIGH
                                              : PRIORITY_MEDIUM);
        advice->saved_bytes = findings->need_bytes - (is_over ? run->limit_bytes : target_bytes);
        save_by_reaching(adviser, advice, findings->need_bytes, findings->need_bytes);
        EVIDENCE(advice, "The peak of %s is %d%% of the limit of %s.", SIZE(findings->need_bytes),
                 percent(adviser->usage), SIZE(run->limit_bytes));
        CHANGE(advice,
               is_over ? "Run on a card with %s more, or follow the advice above."
                       : "Free %s before the batch or the sequence grows, or keep "
                         "MEMSHIM_MODE=manage so that a larger one is offloaded.",
               SIZE(advice->saved_bytes));
    }
}

static void advise_on_overlap(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    double stalled_ns = (double)findings->totals.laps[LAP_UNBOUNDED_STALL].duration_ns;
    if (run->blockers[0].launches == 0 ||
        stalled_ns <= (double)findings->totals.span_ns / WORTHWHILE_DIVISOR) {
        return;
    }
    struct advice *advice =
        add(adviser, "overlap", "Let moves overlap your kernels",
            findings->cost.bottleneck != BOUND_BY_NOTHING ? PRIORITY_HIGH : PRIORITY_MEDIUM);
    advice->saved_ns = findings->steps > 0 ? stalled_ns / (double)findings->steps : 0;
    EVIDENCE(advice,
             "No page could move during %" PRIu64 " of %" PRIu64 " launches, and the GPU "
             "waited %s before them. Overlap saves that at most.",
             run->manager->unbounded_launches, run->manager->pressured_launches,
             text_time(stalled_ns).text);
    if (run->options->overlap == OVERLAP_OFF) {
        CHANGE(advice, "Set MEMSHIM_OVERLAP=vetted.");
    } else {
        CHANGE(advice,
               "Set MEMSHIM_VETTED=%.300s if that kernel reaches memory only through "
               "pointers in its parameters. If it does not, that corrupts data.",
               run->blockers[0].name);
    }
}

static void advise_on_policy(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    bool is_blind = run->options->tensors == TENSORS_OFF && run->tensors.peak_bytes > 0;
    uint64_t need_bytes = is_blind ? run->tensors.peak_bytes : findings->need_bytes;
    uint64_t least_bytes = findings_least_traffic(findings, run, need_bytes, run->limit_bytes);
    if (run->manager->host_budget.peak_bytes == 0 ||
        (!is_blind && run->options->policy == POLICY_PREDICT)) {
        return;
    }
    struct advice *advice = add(adviser, "policy", "Let memshim plan its moves", PRIORITY_HIGH);
    save_traffic(adviser, advice, saturating_sub(findings->cost.traffic_bytes, least_bytes));
    if (run->options->policy == POLICY_SPILL) {
        advice->saved_bytes = run->manager->host_budget.peak_bytes;
        EVIDENCE(advice, "%s stays on the host, and crosses the link at every use.",
                 SIZE(advice->saved_bytes));
    } else {
        EVIDENCE(advice, "%s crosses the link a step. The least possible is %s.",
                 SIZE(findings->cost.traffic_bytes), SIZE(least_bytes));
    }
    CHANGE(advice, "Set MEMSHIM_POLICY=predict and MEMSHIM_TENSORS=on.");
}

/* The cache's own figures are those of the moment, and at exit all is idle. So fragmentation is
 * taken at the peak. */
static void advise_on_fragmentation(const struct adviser *adviser) {
    const struct snapshot *peak = &adviser->findings->peak;
    uint64_t idle_bytes = peak->bytes[ROLE_IDLE_CACHE];
    double share = (double)idle_bytes / (double)MAX(idle_bytes + peak->buffer_bytes, 1);
    if (share > HIGH_FRAGMENTATION && idle_bytes > adviser->run->limit_bytes / 100 &&
        !adviser->run->manager->serves_reservations) {
        struct advice *advice =
            add(adviser, "fragmentation", "The allocator's cache is mostly idle", PRIORITY_MEDIUM);
        advice->saved_bytes = idle_bytes;
        EVIDENCE(advice, "At the peak, %s, or %d%% of what PyTorch held, was in no tensor.",
                 SIZE(idle_bytes), percent(share));
        CHANGE(advice, "Set PYTORCH_ALLOC_CONF=expandable_segments:True.");
    }
}

static void advise_on_allocations(const struct adviser *adviser) {
    const struct totals *totals = &adviser->findings->totals;
    uint64_t fresh = totals->allocations_made - totals->allocations_reusing;
    uint64_t remade_bytes =
        saturating_sub(totals->backed_bytes, adviser->run->allocated.peak_bytes);
    if ((double)totals->allocations_reusing < LOW_REUSE * (double)totals->allocations_made &&
        remade_bytes > 2 * adviser->run->allocated.peak_bytes) {
        struct advice *advice = add(adviser, "reuse", "Reuse buffers", PRIORITY_MEDIUM);
        advice->saved_bytes = remade_bytes;
        EVIDENCE(advice,
                 "%" PRIu64 " of %" PRIu64 " allocations needed new memory from the driver, "
                 "%s in all. The saving is in memory made anew, not in the peak.",
                 fresh, totals->allocations_made, SIZE(totals->backed_bytes));
        CHANGE(advice, "Keep buffers from step to step or use cudaMallocAsync, and take "
                       "torch.cuda.empty_cache() out of the loop.");
    }
    uint64_t idle_bytes = totals->held_bytes - totals->live_bytes;
    bool is_old = totals->age_seconds > OLD_SECONDS * (double)totals->live_allocations;
    if (is_old &&
        adviser->findings->roles.bytes[ROLE_OTHER] > adviser->findings->need_bytes / 100 &&
        adviser->findings->roles.is_known[ROLE_OTHER]) {
        struct advice *advice = add(adviser, "age", "Free what has outlived its use", PRIORITY_LOW);
        advice->saved_bytes = adviser->findings->roles.bytes[ROLE_OTHER];
        EVIDENCE(advice,
                 "Allocations are over an hour old on average, and %s lasts from step to "
                 "step without being model state.",
                 SIZE(advice->saved_bytes));
        CHANGE(advice, "Keep datasets on the CPU, and log loss.item() rather than tensors.");
    }
    if (totals->live_allocations > MANY_ALLOCATIONS && !adviser->run->ledger->has_tensors) {
        struct advice *advice = add(adviser, "allocations", "Pool small allocations", PRIORITY_LOW);
        advice->saved_bytes = idle_bytes;
        EVIDENCE(advice, "%" PRIu64 " allocations are alive, with %s idle around them.",
                 totals->live_allocations, SIZE(idle_bytes));
        CHANGE(advice, "Take one block for each group of buffers that are used together.");
    }
}

/* Of the changes that make the job fit, the easiest comes first, which is the order of the topics.
 */
static bool outranks(const struct advice *a, const struct advice *b) {
    if (a->priority != b->priority) {
        return a->priority > b->priority;
    }
    return a->saved_ns != b->saved_ns
               ? a->saved_ns > b->saved_ns
               : a->priority != PRIORITY_HIGH && a->saved_bytes > b->saved_bytes;
}

const struct advice_list *advice_for(const struct run *run, const struct findings *findings) {
    static void (*const topics[])(const struct adviser *) = {
        advise_on_shortage, advise_on_limit,         advise_on_policy,     advise_on_update,
        advise_on_batch,    advise_on_checkpoints,   advise_on_precision,  advise_on_sharding,
        advise_on_overlap,  advise_on_fragmentation, advise_on_allocations};
    static struct advice_list list;
    list.count = 0;
    struct adviser adviser = {
        run, findings, &list,
        run->limit_bytes > 0 ? (double)findings->need_bytes / (double)run->limit_bytes : 0};
    for (size_t i = 0; i < COUNT(topics); i++) {
        topics[i](&adviser);
    }
    /* The cause of a failure stays first. */
    size_t first = died_of_shortage(run);
    for (size_t i = first + 1; i < list.count; i++) {
        for (size_t at = i; at > first && outranks(&list.items[at], &list.items[at - 1]); at--) {
            struct advice higher = list.items[at];
            list.items[at] = list.items[at - 1];
            list.items[at - 1] = higher;
        }
    }
    return &list;
}
