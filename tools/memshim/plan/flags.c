/* Parses the arguments of `memshim plan` into a struct job, fills in the defaults, and rejects
 * inconsistent combinations of flags. */
#include "core/profile/accounting/layers.h"

#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/plan/job.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(struct job, name)

/* A flag sets the uint64_t at `offset` in struct job. Its value is one of `choices` if that list is
 * not NULL, or else a count up to `most` if that limit is not 0, or else a size in bytes. */
static const struct flag {
    const char *name;
    size_t offset;
    uint64_t most;
    const char *choices;
    const char *meaning;
} flags[] = {
    {"--params", FIELD(parameters), MOST_PARAMETERS, NULL, "parameters, as in 7.5e9 or 7.5B"},
    {"--gpus", FIELD(gpus), MOST_GPUS, NULL, "data-parallel ranks; 1 by default"},
    {"--layers", FIELD(layers), MOST_LAYERS, NULL, "transformer layers"},
    {"--width", FIELD(width), MOST_WIDTH, NULL, "hidden size"},
    {"--heads", FIELD(heads), MOST_HEADS, NULL, "attention heads"},
    {"--vocabulary", FIELD(vocabulary), MOST_VOCABULARY, NULL,
     "vocabulary size, which determines the size of the logits"},
    {"--batch", FIELD(batch), 1 << 16, NULL, "sequences on each GPU; 1 by default"},
    {"--sequence", FIELD(sequence), MOST_SEQUENCE, NULL, "tokens in a sequence"},
    {"--accumulate", FIELD(accumulation), 1 << 16, NULL,
     "batches in an optimizer step; 1 by default"},
    {"--lora", FIELD(lora_rank), MOST_RANK, NULL, "train only LoRA adapters of this rank"},
    {"--lora-targets", FIELD(lora_targets), 0, "qv, attention, all",
     "the matrices that LoRA adapts; qv by default, as in peft"},
    {"--quantize", FIELD(quantization), 0, "none, 8bit, 4bit",
     "frozen weights (--lora or --inference); as stored by default"},
    {"--largest-layer", FIELD(largest_layer), MOST_PARAMETERS, NULL,
     "parameters in the largest layer"},
    {"--memory", FIELD(memory_bytes), 0, NULL, "memory of each GPU, as in 24GiB"},
    {"--precision", FIELD(precision), 0, "mixed, fp32, bf16, autocast",
     "mixed by default; Trainer's bf16=True is autocast"},
    {"--optimizer", FIELD(optimizer), 0, "adam, momentum, sgd, adam8bit", "adam by default"},
    {"--recompute", FIELD(recomputation), 0, "none, selective, full",
     "full is gradient checkpointing; selective by default"},
    {"--count", FIELD(count), 0, "paper, deepspeed",
     "which formulas to use; the ZeRO paper's by default"},
};

/* Other names that are accepted for a flag's choices, such as the names that training frameworks
 * use. */
static const struct synonyms {
    const char *flag, *choice, *words;
} synonyms[] = {
    {"--precision", "mixed", "fp16, float16, half, 16"},
    {"--precision", "fp32", "float32, float, tf32, 32, 32-true"},
    {"--precision", "bf16", "bfloat16, bf16-true, 16-true"},
    {"--precision", "autocast", "amp, bf16-mixed, fp16-mixed, 16-mixed"},
    {"--optimizer", "adam",
     "adamw, adamw_torch, adamw_torch_fused, fused_adam, nadam, radam, lamb"},
    {"--optimizer", "momentum", "sgd_momentum, lion, muon, rmsprop, adagrad"},
    {"--optimizer", "adam8bit",
     "adamw8bit, adam_8bit, adamw_8bit, adamw_bnb_8bit, paged_adamw_8bit, 8bit"},
    {"--quantize", "8bit", "8, int8, fp8"},
    {"--quantize", "4bit", "4, int4, nf4, fp4"},
    {"--lora-targets", "all", "all-linear"},
    {"--recompute", "full", "checkpoint, checkpointing"},
};

void job_print_help(void) {
    puts("usage: memshim plan [MODEL] [--FLAG VALUE]... [--inference] [--json]\n\n"
         "Estimates a job's memory, and what would be offloaded, without running the job.\n\n"
         "  MODEL, --config  the folder or config.json of a Hugging Face model, pipeline or "
         "adapter,\n"
         "                   or its name in the local cache; flags override it\n"
         "  --base           the base model, if MODEL is an adapter whose base is not found\n"
         "  --inference      plan for generation, not training; with --memory, find the longest "
         "context");
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
        printf("  %-15s  %s%s%s\n", flag->name, flag->choices != NULL ? flag->choices : "",
               flag->choices != NULL ? "; " : "", flag->meaning);
    }
}

static bool parse_count(const char *text, uint64_t most, uint64_t *count) {
    static const char suffixes[] = "kmbt";
    char *end = NULL;
    double value = isdigit((unsigned char)*text) ? strtod(text, &end) : 0;
    const char *suffix =
        end != NULL && *end != '\0' ? strchr(suffixes, tolower((unsigned char)*end)) : NULL;
    for (const char *step = suffixes; suffix != NULL && step <= suffix; step++) {
        value *= 1000;
    }
    if (end == NULL || end[suffix != NULL] != '\0' || value < 1 || value > (double)most) {
        return false;
    }
    *count = (uint64_t)(value + 0.5);
    return value > 1000 || (double)*count == value;
}

static bool set_flag(struct job *job, const struct flag *flag, const char *text) {
    uint64_t *field = (uint64_t *)((char *)job + flag->offset);
    struct size size = {0};
    if (flag->choices != NULL) {
        int choice = options_find_choice(flag->choices, text);
        for (const struct synonyms *row = synonyms; row < synonyms + COUNT(synonyms); row++) {
            if (strcmp(row->flag, flag->name) == 0 && options_find_choice(row->words, text) >= 0) {
                choice = options_find_choice(flag->choices, row->choice);
            }
        }
        *field = (uint64_t)choice;
        return choice >= 0 ||
               (text_say("%s %s is not valid; expected %s", flag->name, text, flag->choices),
                false);
    }
    if (flag->most != 0) {
        return parse_count(text, flag->most, field) ||
               (text_say("%s %s is not valid; expected a count from 1 to %" PRIu64, flag->name,
                         text, flag->most),
                false);
    }
    *field = size_parse(text, &size) ? size.bytes : 0;
    return *field >= MIB ||
           (text_say("%s %s is not valid; expected a size such as 24GiB", flag->name, text), false);
}

/* A quantised checkpoint is counted at its stored width. The stored width is ignored if --quantize
 * gives another width, or if the checkpoint's own weights are trained. */
static void choose_storage(struct job *job) {
    bool is_trained = !job_has_lora(job) && !job->is_inference;
    if (job->storage.share > 0 && is_trained) {
        job_note(job,
                 "The checkpoint is quantised (%s), and quantised weights cannot be trained, so "
                 "they are counted at full width. --lora and --inference keep them as stored.",
                 job->storage.format);
    }
    if (is_trained || job->quantization != NOT_GIVEN) {
        job->storage = (struct storage){0};
    }
    job->quantization = job->quantization != NOT_GIVEN ? job->quantization : QUANTIZE_NONE;
}

/* Derives the sizes that neither the flags nor the model gave, and validates the job. On failure,
 * prints an error and returns false. */
static bool complete(struct job *job) {
    choose_storage(job);
    job->lora_targets = job->lora_targets != NOT_GIVEN ? job->lora_targets : TARGETS_QUERY_VALUE;
    bool is_pipeline = job->pipeline.count != 0;
    bool can_size_lora = job->adapter_parameters != 0 || (job->layers != 0 && job->width != 0) ||
                         job->pipeline.edges[job->lora_targets] > 0;
    if (job->parameters == 0 && job->layers != 0) {
        job_guess(job, "each layer is assumed to have 12 * width * width parameters");
    }
    if (job->layer_parameters == 0 && job->layers != 0) {
        job->layer_parameters =
            job->parameters != 0 ? job->parameters / job->layers : 12 * job->width * job->width;
    }
    job->parameters = job->parameters != 0
                          ? job->parameters
                          : job->layers * job->layer_parameters + job->vocabulary * job->width;
    job->largest_layer = job->largest_layer != 0 ? job->largest_layer : job->layer_parameters;
    const char *problem =
        job->parameters == 0
            ? "plan needs --params, or --layers and --width, or a model's folder or config.json"
        : job->parameters > MOST_PARAMETERS ? "that model has more than 20 trillion parameters"
        : job->layers * job->layer_parameters > job->parameters
            ? "--params is less than the number of parameters in the model's layers"
        : job->sequence != 0 && (job->layers == 0 || job->width == 0)
            ? is_pipeline ? "--sequence needs --layers and --width, which a pipeline does not give"
                          : "--sequence needs --layers and --width"
        : job->sequence != 0 && job->heads == 0 && job->recomputation == RECOMPUTE_NONE
            ? "--recompute none needs --heads"
        : job->lora_rank != 0 && !can_size_lora
            ? is_pipeline
                  ? "--lora needs the shapes of the denoiser's matrices, which these files do not "
                    "show; give an adapter's weights with --base, or --layers and --width"
                  : "--lora needs a model, or --layers and --width"
        : job->lora_rank != 0 && job->is_inference && !job->has_adapter
            ? "--lora is for training, and not for --inference"
        : job->quantization != QUANTIZE_NONE && !job_has_lora(job) && !job->is_inference
            ? "--quantize needs --lora or --inference, since quantised weights cannot be trained"
        : job->count == COUNT_DEEPSPEED && (job_has_lora(job) || job->is_inference || is_pipeline)
            ? "--count deepspeed is only for training every weight"
        : job->count == COUNT_DEEPSPEED && job->largest_layer == 0
            ? "--count deepspeed needs --largest-layer or --layers"
        : job->count == COUNT_DEEPSPEED &&
                (job->precision != PRECISION_MIXED || job->optimizer != OPTIMIZER_ADAM)
            ? "--count deepspeed is only for mixed precision with adam"
            : NULL;
    if (problem != NULL) {
        text_say("%s", problem);
    }
    return problem == NULL;
}

bool job_read_flags(struct job *job, char **arguments) {
    const char *config = NULL;
    const char *base = NULL;
    *job = (struct job){.gpus = 1,
                        .batch = 1,
                        .accumulation = 1,
                        .recomputation = RECOMPUTE_SELECTIVE,
                        .quantization = NOT_GIVEN,
                        .lora_targets = NOT_GIVEN};
    for (; *arguments != NULL; arguments++) {
        char *name = *arguments;
        if (strcmp(name, "--json") == 0) {
            job->json = true;
            continue;
        }
        if (strcmp(name, "--inference") == 0) {
            job->is_inference = true;
            continue;
        }
        if (name[0] != '-' && config == NULL) {
            config = name;
            continue;
        }
        const char *value = flag_value(&arguments);
        const struct flag *flag = flags;
        while (flag < flags + COUNT(flags) && strcmp(flag->name, name) != 0) {
            flag++;
        }
        bool is_config = strcmp(name, "--config") == 0;
        bool is_base = strcmp(name, "--base") == 0;
        if (value == NULL || (!is_config && !is_base && flag == flags + COUNT(flags))) {
            text_say("%s is not a flag of plan with its value; see `memshim plan --help`", name);
            return false;
        }
        config = is_config ? value : config;
        base = is_base ? value : base;
        if (!is_config && !is_base && !set_flag(job, flag, value)) {
            return false;
        }
    }
    if (base != NULL && config == NULL) {
        text_say("--base needs an adapter; give the adapter's folder or file as well");
        return false;
    }
    bool is_given = job->parameters != 0;
    bool is_read = (config == NULL || job_read_model(job, config, base)) && complete(job);
    if (is_given) {
        job->guess[0] = '\0';
    }
    return is_read;
}
