/* Writes the report's sections on what to change. See sections_write_plans in sections.h. */
#include "core/profile/advice/advice.h"
#include "core/profile/analysis/wording.h"
#include "core/profile/report/sections.h"
#include "core/profile/report/stages.h"

#define SECOND_NS 1e9

static void write_advice(struct json *json, const struct run *run,
                         const struct findings *findings) {
    static const char *const priorities[] = {"low", "medium", "high"};
    const struct advice_list *list = advice_for(run, findings);
    json_open(json, "recommendations", '[');
    for (const struct advice *advice = list->items; advice < list->items + list->count; advice++) {
        json_open(json, NULL, '{');
        json_text(json, "id", advice->id);
        json_text(json, "priority", priorities[advice->priority]);
        json_text(json, "title", advice->title);
        json_text(json, "evidence", advice->evidence);
        json_text(json, "change", advice->change);
        json_number_if(json, "saved_bytes", advice->saved_bytes, advice->saved_bytes > 0);
        json_number_if(json, "saved_traffic_bytes", advice->saved_traffic_bytes,
                       advice->saved_traffic_bytes > 0);
        json_ratio(json, "saved_seconds", advice->saved_ns, advice->saved_ns > 0 ? SECOND_NS : 0);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_cost(struct json *json, const struct findings *findings) {
    const struct offload_cost *cost = &findings->cost;
    if (!cost->is_timed) {
        json_text(json, "offload_cost", NULL);
        return;
    }
    json_open(json, "offload_cost", '{');
    json_ratio(json, "span_seconds", (double)findings->totals.span_ns, SECOND_NS);
    json_ratio(json, "stalled_seconds", cost->stalled_ns, SECOND_NS);
    json_ratio(json, "in_place_seconds", cost->in_place_ns, SECOND_NS);
    json_ratio(json, "lost_share", cost->lost_share, 1);
    json_ratio(json, "link_share", cost->link_share, 1);
    json_number(json, "link_bytes_per_second", (uint64_t)(cost->link_bytes_per_ns * SECOND_NS));
    json_number_if(json, "traffic_bytes_per_step", cost->traffic_bytes, findings->steps > 0);
    json_bool(json, "pcie_bound", cost->bottleneck != BOUND_BY_NOTHING);
    json_text(json, "cause", bottleneck_keys[cost->bottleneck]);
    json_text(json, "explanation", wording_cost(findings).text);
    json_close(json, '}');
}

static void write_world(struct json *json, const struct findings *findings, uint64_t ranks) {
    bool is_known = findings->roles.is_known[ROLE_PARAMETER];
    struct zero_stage stages[ZERO_STAGES];
    for (int stage = 0; stage < ZERO_STAGES; stage++) {
        stages[stage] = zero_stage(findings->sharding.whole, ranks, stage);
    }
    json_number(json, "world_size", ranks);
    stages_write(
        json, stages,
        (struct stages_known){is_known ? 0 : ZERO_STAGES, is_known,
                              ranks == 1 || findings->sharding.whole.largest_layer_bytes > 0});
}

static void write_zero(struct json *json, const struct run *run, const struct findings *findings) {
    static const uint64_t other_sizes[] = {1, 2, 4, 8, 16, 64};
    const struct sharding *sharding = &findings->sharding;
    bool is_known = findings->roles.is_known[ROLE_PARAMETER];
    bool fits = is_known && sharding->fitting_gpus > 0;
    json_open(json, "zero", '{');
    write_world(json, findings, (uint64_t)run->world_size);
    json_number_if(json, "observed_stage", (uint64_t)sharding->observed_stage, is_known);
    json_number_if(json, "smallest_fitting_stage", (uint64_t)sharding->fitting_stage,
                   is_known && sharding->fitting_stage >= 0);
    json_number_if(json, "fewest_fitting_gpus", sharding->fitting_gpus, fits);
    json_number_if(json, "stage_on_fewest_gpus", (uint64_t)sharding->stage_on_fitting_gpus, fits);
    json_open(json, "other_world_sizes", '[');
    for (size_t i = 0; i < COUNT(other_sizes) && is_known; i++) {
        if (other_sizes[i] != (uint64_t)run->world_size) {
            json_open(json, NULL, '{');
            write_world(json, findings, other_sizes[i]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_layers(struct json *json, const struct layer_findings *layers) {
    const struct layer_list *list = layers->list;
    json_number_if(json, "layer_count", list->count, list->count > 0);
    json_text(
        json, "layer_note",
        list->count > 0
            ? NULL
            : "No single stack of layers makes up most of the model, as far as memshim can see.");
    json_open(json, "partitions", '[');
    for (size_t part = 0; part < layers->part_count; part++) {
        uint64_t parameter_bytes = 0;
        uint64_t bytes = 0;
        for (size_t i = layers->part_starts[part]; i < layers->part_starts[part + 1]; i++) {
            parameter_bytes += list->layers[i].parameter_bytes;
            bytes += layers->bytes[i];
        }
        json_open(json, NULL, '{');
        json_number(json, "device", part);
        json_number(json, "first_layer", layers->part_starts[part]);
        json_number(json, "last_layer", layers->part_starts[part + 1] - 1);
        json_text(json, "parameters", NULL);
        json_number(json, "parameter_bytes", parameter_bytes);
        json_number(json, "bytes", bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "checkpoint_layers", '[');
    for (uint64_t segment = 0; segment < layers->segments; segment++) {
        json_number(json, NULL, layers_part_start(list->count, layers->segments, segment));
    }
    json_close(json, ']');
}

static void write_what_if(struct json *json, const struct run *run,
                          const struct findings *findings) {
    static const unsigned percents[] = {100, 90, 80, 70, 60, 50, 40};
    json_open(json, "what_if", '[');
    for (size_t i = 0; i < COUNT(percents) && findings->need_bytes > 0; i++) {
        uint64_t limit_bytes = ROUND_UP(findings->need_bytes / 100 * percents[i] + 100, MIB);
        uint64_t expected_bytes = 0;
        bool expects = findings_expected_traffic(findings, run, findings->need_bytes, limit_bytes,
                                                 &expected_bytes);
        json_open(json, NULL, '{');
        json_number(json, "device_limit_bytes", limit_bytes);
        json_number(json, "least_bytes_per_step",
                    findings_least_traffic(findings, run, findings->need_bytes, limit_bytes));
        json_number_if(json, "expected_bytes_per_step", expected_bytes, expects);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_compute(struct json *json, const struct run *run,
                          const struct findings *findings) {
    static const char *const precisions[] = {"fp16", "bf16", "fp32"};
    const struct compute *compute = &run->compute;
    json_open(json, "compute", '{');
    json_text(json, "fed_by", run->program_feeds_compute ? "program" : "shim");
    json_number(json, "steps", compute->run.steps);
    json_number(json, "starting_batch_size", compute->settings.batch);
    json_number(json, "batch_size", compute->batch);
    json_text(json, "precision", precisions[compute->precision]);
    json_number(json, "batch_changes", compute->batch_changes);
    json_number(json, "precision_changes", compute->precision_changes);
    json_ratio(json, "mean_memory_use", compute->run.memory_sum, (double)compute->run.steps);
    json_ratio(json, "mean_performance", compute->run.performance_sum, (double)compute->run.steps);
    json_ratio(json, "fitting_batch_scale", MIN(findings->batch_scale, 1e6),
               findings->batch_scale > 0);
    json_close(json, '}');
}

void sections_write_plans(struct json *json, const struct run *run,
                          const struct findings *findings) {
    write_advice(json, run, findings);
    write_cost(json, findings);
    write_compute(json, run, findings);
    write_what_if(json, run, findings);
    write_layers(json, &findings->layers);
    write_zero(json, run, findings);
}
