/* memshim plan: estimates a job's memory from its sizes, without a GPU and without running the job.
 * job.h describes the input, analysis.h computes the estimate, and this file prints the result as
 * text or as JSON. */
#include "core/profile/report/stages.h"
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/plan/analysis.h"
#include "tools/memshim/plan/origin.h"

#include <inttypes.h>
#include <stdio.h>

enum { EXIT_DOES_NOT_FIT = 1, PLAN_SCHEMA_VERSION = 1 };

static const char *const deepspeed_names[DEEPSPEED_CASES] = {
    "stage 2", "stage 2, optimizer offloaded", "stage 3", "stage 3, optimizer offloaded",
    "stage 3, both offloaded"};

static void write_stages(struct json *json, const struct plan *plan, const struct job *job) {
    bool by_paper = job->count == COUNT_PAPER;
    json_open(json, "zero", '{');
    json_number(json, "world_size", job->gpus);
    stages_write(json, plan->stages,
                 (struct stages_known){plan->first_stage, by_paper,
                                       job->gpus == 1 || job->largest_layer != 0});
    json_number_if(json, "smallest_fitting_stage", (uint64_t)plan->fitting_stage,
                   job->memory_bytes != 0 && plan->fitting_stage >= 0);
    json_number_if(json, "fewest_fitting_gpus", plan->fitting_gpus, plan->fitting_gpus != 0);
    json_close(json, '}');
}

static void write_layers(struct json *json, const struct plan *plan, const struct job *job) {
    json_open(json, "partitions", '[');
    for (uint64_t device = 0; device < MIN(job->gpus, job->layers); device++) {
        struct partition partition = plan_partition(plan, job, device);
        json_open(json, NULL, '{');
        json_number(json, "device", device);
        json_number(json, "first_layer", partition.first_layer);
        json_number(json, "last_layer", partition.last_layer);
        json_number(json, "parameters", partition.parameters);
        json_number(json, "bytes", partition.bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "checkpoint_layers", '[');
    for (uint64_t segment = 0; segment < plan->segments; segment++) {
        json_number(json, NULL, layers_part_start(job->layers, plan->segments, segment));
    }
    json_close(json, ']');
    json_number_if(json, "checkpointed_activation_bytes", plan->checkpointed_bytes,
                   plan->segments != 0);
    json_number_if(json, "largest_batch", plan->largest_batch,
                   job->sequence != 0 && job->memory_bytes != 0);
    json_number_if(json, "longest_context", plan->longest_context, plan->has_context);
    json_number_if(json, "longest_context_in_memory", plan->context_in_memory, plan->has_context);
    json_number_if(json, "model_context", job->model_context, job->model_context != 0);
}

static void print_json(const struct plan *plan, const struct job *job) {
    static char text[MIB];
    struct json json = {.text = text, .capacity = sizeof text};
    json_open(&json, NULL, '{');
    json_number(&json, "schema_version", PLAN_SCHEMA_VERSION);
    json_number(&json, "parameters", job->parameters);
    origin_write(&json, job);
    json_number(&json, "trained_parameters", needs_trained_parameters(job));
    json_number_if(&json, "peak_bytes", plan->peak_bytes, job->sequence != 0);
    json_number_if(&json, "offloaded_bytes", plan->offloaded_bytes, job->memory_bytes != 0);
    json_number_if(&json, "host_bytes", plan->host_bytes, job->memory_bytes != 0);
    json_open(&json, "roles", '{');
    json_number(&json, "parameter_bytes", plan->state.parameter_bytes);
    json_number(&json, "gradient_bytes", plan->state.gradient_bytes);
    json_number(&json, "optimizer_bytes", plan->state.optimizer_bytes);
    json_number_if(&json, "activation_bytes", plan->activation_bytes, job->sequence != 0);
    json_number_if(&json, "logit_bytes", plan->logit_bytes, plan->logit_bytes != 0);
    json_close(&json, '}');
    write_stages(&json, plan, job);
    write_layers(&json, plan, job);
    json_open(&json, "deepspeed", '[');
    for (int i = 0; job->count == COUNT_DEEPSPEED && i < DEEPSPEED_CASES; i++) {
        struct deepspeed_estimate estimate =
            zero_deepspeed(job->parameters, job->largest_layer, job->gpus, i);
        json_open(&json, NULL, '{');
        json_text(&json, "case", deepspeed_names[i]);
        json_number(&json, "bytes_per_device", estimate.device_bytes);
        json_number_if(&json, "host_bytes", estimate.host_bytes, estimate.host_bytes != 0);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    fputs(text, stdout);
}

static void print_stages(const struct plan *plan, const struct job *job) {
    if (job->count == COUNT_DEEPSPEED) {
        printf("%-30s %12s %12s\n", "DeepSpeed's count", "each GPU", "host");
        for (int i = 0; i < DEEPSPEED_CASES; i++) {
            struct deepspeed_estimate estimate =
                zero_deepspeed(job->parameters, job->largest_layer, job->gpus, i);
            printf("%-30s %12s %12s\n", deepspeed_names[i], text_size(estimate.device_bytes).text,
                   estimate.host_bytes != 0 ? text_size(estimate.host_bytes).text : "-");
        }
        return;
    }
    printf("%-10s %12s %12s %15s\n", "ZeRO", "each GPU", "saved", "traffic/step");
    for (int i = 0; i < ZERO_STAGES; i++) {
        const struct zero_stage *stage = &plan->stages[i];
        printf("stage %-4d %12s %12s %15s\n", i, text_size(stage->bytes_per_device).text,
               text_size(plan->stages[0].bytes_per_device - stage->bytes_per_device).text,
               text_size(stage->traffic_bytes).text);
    }
}

static void print_parts(const struct plan *plan, const struct job *job) {
    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {{"parameters", plan->state.parameter_bytes},
                 {"gradients", plan->state.gradient_bytes},
                 {"optimizer state", plan->state.optimizer_bytes},
                 {job->is_inference ? "KV cache" : "activations", plan->activation_bytes},
                 {"logits", plan->logit_bytes},
                 {"16-bit weight copies", job->sequence != 0 ? needs_weight_copies(job) : 0},
                 {"peak, on each GPU", job->sequence != 0 ? plan->peak_bytes : 0}};
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (parts[i].bytes != 0) {
            printf("  %-22s %12s\n", parts[i].name, text_size(parts[i].bytes).text);
        }
    }
    if (job->sequence == 0 && job->pipeline.count != 0) {
        puts("\nA pipeline's activations are not counted; a dry run on simgpu shows them.");
    } else if (job->sequence == 0) {
        printf("\nActivations are not counted; give %s--sequence for them.\n",
               job->width == 0 ? "--layers, --width and " : "");
    } else if (job->vocabulary == 0 && !job->has_shape) {
        puts("\nLogits are not counted; give --vocabulary for them.");
    }
    if (plan->segments != 0 && job->recomputation != RECOMPUTE_FULL) {
        printf("\nCheckpointed in %" PRIu64 " segments, the activations take %s.\n", plan->segments,
               text_size(plan->checkpointed_bytes).text);
    }
}

static void print_offload(const struct plan *plan, const struct job *job) {
    if (plan->offloaded_bytes == 0) {
        printf("\nOn a card of %s, memshim would offload nothing.\n",
               text_size(job->memory_bytes).text);
        return;
    }
    printf(
        "\nOn a card of %s, memshim would offload %s %s, and need %s of host RAM.\n"
        "By default memshim pins at most half of the RAM; MEMSHIM_HOST_LIMIT raises that limit.\n",
        text_size(job->memory_bytes).text, job->sequence != 0 ? "about" : "at least",
        text_size(plan->offloaded_bytes).text, text_size(plan->host_bytes).text);
}

static void print_context(const struct plan *plan, const struct job *job) {
    if (plan->longest_context == 0) {
        puts("No context fits without offload.");
        return;
    }
    printf("The longest context that fits, in a batch of %" PRIu64 ": %" PRIu64 " tokens.\n",
           job->batch, plan->longest_context);
    if (plan->context_in_memory > plan->longest_context) {
        printf("That is the model's own limit; the memory would hold %" PRIu64 ".\n",
               plan->context_in_memory);
    }
}

static void print_text(const struct plan *plan, const struct job *job) {
    printf("%.4g billion parameters on %" PRIu64 " GPU%s%s\n\n", (double)job->parameters / 1e9,
           job->gpus, job->gpus > 1 ? "s" : "", job->guess[0] != '\0' ? " (a guess)" : "");
    origin_print(job);
    print_parts(plan, job);
    if (job->memory_bytes != 0) {
        print_offload(plan, job);
    }
    if (!job->is_inference && (job->gpus > 1 || job->count == COUNT_DEEPSPEED)) {
        putchar('\n');
        print_stages(plan, job);
        if (job->memory_bytes != 0 && plan->fitting_stage >= 0) {
            printf("The job fits in %s at ZeRO stage %d or higher.\n",
                   text_size(job->memory_bytes).text, plan->fitting_stage);
        }
    }
    if (plan->fitting_gpus > 1 && !job->is_inference) {
        printf("The fewest GPUs on which the job fits, with ZeRO: %" PRIu64 ".\n",
               plan->fitting_gpus);
    }
    if (plan->largest_batch != 0) {
        printf("The largest batch that fits on each: %" PRIu64 ".\n", plan->largest_batch);
    }
    if (plan->has_context) {
        print_context(plan, job);
    }
    for (uint64_t device = 0; job->gpus > 1 && device < MIN(job->gpus, job->layers); device++) {
        struct partition partition = plan_partition(plan, job, device);
        printf("%s  GPU %" PRIu64 ": layers %" PRIu64 " to %" PRIu64 ", %s\n",
               device == 0 ? "\nSplit by layers instead:\n" : "", device, partition.first_layer,
               partition.last_layer, text_size(partition.bytes).text);
    }
}

int command_plan(int count, char **arguments) {
    struct job job;
    struct plan plan;
    if (count > 0 && is_help(arguments[0])) {
        job_print_help();
        return 0;
    }
    if (!job_read_flags(&job, arguments)) {
        return EXIT_USAGE;
    }
    if (!plan_analyse(&plan, &job)) {
        text_say("the activations would take over an exbibyte; check --batch, --sequence and the "
                 "model's sizes");
        return EXIT_USAGE;
    }
    if (job.guess[0] != '\0') {
        text_say("the count of parameters is a guess: %s. Give the model's folder with its "
                 "safetensors files, or --params",
                 job.guess);
    }
    if (job.is_shape_guessed && (job.sequence != 0 || plan.has_context)) {
        job_note(&job, "%s a guess, since plan does not know this family's layers.",
                 job.is_inference ? "The KV cache and the longest context are"
                                  : "The activations are");
    }
    (job.json ? print_json : print_text)(&plan, &job);
    if (job.memory_bytes != 0 && plan.fitting_stage < 0) {
        fflush(stdout);
        text_say("the job does not fit without offload: at best each GPU needs %s more than %s",
                 text_size(plan.excess_bytes).text, text_size(job.memory_bytes).text);
        return EXIT_DOES_NOT_FIT;
    }
    return 0;
}
