#include "tools/memshim/plan/model/adapter.h"
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/hub.h"
#include "tools/memshim/plan/model/tally.h"
#include "tools/memshim/plan/model/weights.h"

#include <string.h>

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"

bool adapter_is_at(const char *path) {
    if (!path_is_folder(path)) {
        return name_starts_with(basename(path), "adapter_") &&
               path_exists(path_folder(path).text, ADAPTER_CONFIG);
    }
    return path_exists(path, ADAPTER_CONFIG) && !path_exists(path, "model.safetensors") &&
           !path_exists(path, "model.safetensors.index.json");
}

static uint64_t targets_in(const char *name) {
    return name_holds_any(name, "all-linear gate_proj up_proj down_proj mlp fc1 fc2 dense_h_to")
               ? TARGETS_ALL
           : name_holds_any(name, "k_proj o_proj out_proj to_k to_out") ? TARGETS_ATTENTION
                                                                        : TARGETS_QUERY_VALUE;
}

/* Returns the smallest choice of --lora-targets that covers the config's target_modules, which is a
 * list of names or one regular expression. */
static uint64_t targets_of(const json_t *config) {
    const json_t *list = json_object_get(config, "target_modules");
    uint64_t targets = targets_in(json_string_value(list) ?: "");
    for (size_t i = 0; i < json_array_size(list); i++) {
        uint64_t each = targets_in(json_string_value(json_array_get(list, i)) ?: "");
        targets = MAX(targets, each);
    }
    return targets;
}

/* Counts the adapter's parameters from its safetensors file, or gives 0 if there is no such file. A
 * folder without peft's config is taken to hold a diffusers LoRA file, which may have any name. */
static bool count_weights(const char *path, const char *folder, double *parameters) {
    struct path usual = path_within(folder, ADAPTER_WEIGHTS);
    const char *file = name_ends_with(path, ".safetensors")   ? path
                       : path_exists(folder, ADAPTER_WEIGHTS) ? usual.text
                                                              : NULL;
    struct weights weights = {0};
    bool is_read = (file == NULL && path_exists(folder, ADAPTER_CONFIG)) ||
                   weights_read(&weights, folder, file);
    struct tally tally = tally_count(&weights.tensors, &(struct quantization){0}, false);
    safetensors_free(&weights.tensors);
    *parameters = path_exists(folder, ADAPTER_CONFIG) ? tally.parameters - tally.wrapped_parameters
                                                      : tally.lora_parameters;
    return is_read;
}

/* Finds the base model that the adapter's config names. The config records the name or path that
 * the training run loaded, which may be relative to another working directory, so several places
 * are tried. */
static bool find_base(const json_t *config, const char *folder, struct path *base) {
    const char *name = fields_text(config, "base_model_name_or_path");
    const char *revision = fields_text(config, "revision");
    const struct path places[] = {
        revision[0] != '\0' ? path_format("%s@%s", name, revision) : path_format("%s", name),
        path_format("%s", name), path_within(folder, name), path_format("%s/../%s", folder, name)};
    for (size_t i = 0; name[0] != '\0' && i < COUNT(places); i++) {
        enum hub_result result = hub_find(places[i].text, base);
        if (result != HUB_ABSENT) {
            return result == HUB_FOUND;
        }
    }
    if (path_exists(folder, "config.json")) {
        *base = path_within(folder, "config.json");
        return true;
    }
    if (name[0] == '\0') {
        text_say("the adapter in %s names no base model; give one with --base", folder);
    } else {
        text_say("the adapter's base model %.200s is neither a folder here nor in the Hugging Face "
                 "cache at %s. Fetch it with `hf download`, or give its folder or config.json "
                 "with --base",
                 name, hub_cache().text);
    }
    return false;
}

/* Validates the adapter and records it in the job. If a flag changes the rank or the targets, the
 * count from the adapter's file no longer applies, and the size is derived from the rank
 * instead. */
static bool describe(struct job *job, const json_t *config, const char *path, double parameters) {
    const json_t *rank = fields_find(config, "r");
    double stored_rank = json_number_value(rank);
    bool is_lora = strcasecmp(fields_text(config, "peft_type"), "LORA") == 0 ||
                   fields_find(config, "peft_type") == NULL;
    if (rank != NULL && !(stored_rank >= 1 && stored_rank <= MOST_RANK &&
                          stored_rank == (double)(uint64_t)stored_rank)) {
        text_say("the adapter %s has no valid rank; expected r to be a whole number from 1 to %d",
                 path, MOST_RANK);
        return false;
    }
    if (parameters < 1 && !is_lora) {
        text_say("the adapter %s has the peft_type \"%.40s\" and not LORA, so plan needs "
                 "its " ADAPTER_WEIGHTS,
                 path, fields_text(config, "peft_type"));
        return false;
    }
    if (parameters < 1 && rank == NULL) {
        text_say("%s holds neither an adapter's weights in safetensors nor a LoRA config with a "
                 "rank",
                 path);
        return false;
    }
    uint64_t targets = targets_of(config);
    bool is_changed = (job->lora_rank != 0 && job->lora_rank != (uint64_t)stored_rank) ||
                      (job->lora_targets != NOT_GIVEN && job->lora_targets != targets);
    job->lora_rank = job->lora_rank ?: (uint64_t)stored_rank;
    job->lora_targets = job->lora_targets != NOT_GIVEN ? job->lora_targets : targets;
    job->has_adapter = true;
    if (!is_changed || job->lora_rank == 0) {
        job->adapter_parameters = (uint64_t)MIN(parameters, (double)MOST_PARAMETERS);
    }
    if (parameters < 1 && !is_changed) {
        job_note(job,
                 "The adapter's safetensors file is not there, so its size comes from its rank "
                 "and from the smallest --lora-targets that covers its modules.");
    }
    return true;
}

bool adapter_read(struct job *job, const char *path, struct path *base) {
    struct path folder = path_is_folder(path) ? path_format("%s", path) : path_folder(path);
    json_t *config = path_exists(folder.text, ADAPTER_CONFIG)
                         ? json_file_read(path_within(folder.text, ADAPTER_CONFIG).text,
                                          "peft config", LARGEST_CONFIG_BYTES)
                         : json_object();
    double parameters = 0;
    bool is_read = config != NULL && count_weights(path, folder.text, &parameters) &&
                   describe(job, config, path, parameters) &&
                   (base == NULL || find_base(config, folder.text, base));
    json_decref(config);
    return is_read;
}
