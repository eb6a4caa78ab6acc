#include "tools/memshim/plan/model/pipeline.h"
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/model/checkpoint.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/paths.h"

#include <stdio.h>
#include <string.h>

struct sum {
    double parameters, quantised_parameters, quantised_bytes;
    bool is_counted;
};

/* An entry is a library and a class, or two nulls for a component that the pipeline lacks. */
static bool has_weights(const char *name, const json_t *entry) {
    const char *class = json_string_value(json_array_get(entry, 1));
    return name[0] != '_' && class != NULL &&
           !name_holds_any(name, "tokenizer scheduler processor feature_extractor guider") &&
           !name_holds_any(class, "Tokenizer Scheduler Processor FeatureExtractor");
}

static bool is_denoiser(const char *name) {
    return name_starts_with(name, "unet") || name_starts_with(name, "transformer");
}

/* diffusers' training scripts train the denoiser, and freeze the encoders and the VAE. */
static bool is_better_to_train(const struct component *component, const struct component *best) {
    return is_denoiser(component->name) != is_denoiser(best->name)
               ? is_denoiser(component->name)
               : component->parameters > best->parameters;
}

static void add_component(struct job *job, struct sum *sum, const char *name,
                          const struct job *part, const struct tally *tally) {
    struct pipeline *pipeline = &job->pipeline;
    struct component *component = &pipeline->components[pipeline->count];
    snprintf(component->name, sizeof component->name, "%s", name);
    text_make_harmless(component->name);
    component->parameters = part->parameters;
    if (pipeline->count == 0 ||
        is_better_to_train(component, &pipeline->components[pipeline->trained])) {
        pipeline->trained = pipeline->count;
        memcpy(pipeline->edges, tally->edges, sizeof pipeline->edges);
    }
    pipeline->count++;
    double quantised = part->storage.share * (double)part->parameters;
    sum->parameters += (double)part->parameters;
    sum->quantised_parameters += quantised;
    sum->quantised_bytes += quantised * part->storage.bytes_each;
    sum->is_counted &= part->is_counted;
    if (quantised > 0 && part->storage.source >= job->storage.source) {
        job->storage = part->storage;
    }
    if (part->guess[0] != '\0') {
        job_guess(job, "for %s, %s", name, part->guess);
    }
    for (size_t i = 0; i < part->note_count; i++) {
        job_note(job, "%s: %s", name, part->notes[i]);
    }
}

/* A config alone is not enough to count a UNet, a VAE or a CLIP encoder, and a pipeline is often
 * downloaded without its safety checker. A component that cannot be counted is therefore left out
 * with a note. Only a denoiser that cannot be counted is an error. */
static bool read_component(struct job *job, struct sum *sum, const char *folder, const char *name) {
    struct path path = path_within(folder, name);
    struct job part = {.is_component = true};
    struct tally tally = {0};
    if (job->pipeline.count == COUNT(job->pipeline.components)) {
        text_say("%s has more than %zu components with weights", folder, job->pipeline.count);
        return false;
    }
    if (path_is_folder(path.text) && !checkpoint_read(&part, path.text, &tally)) {
        return false;
    }
    if (part.parameters != 0) {
        add_component(job, sum, name, &part, &tally);
    } else if (is_denoiser(name)) {
        text_say("%s has no whole set of weights and no index, so the pipeline cannot be counted. "
                 "Fetch its safetensors files, or give --params without the folder",
                 path.text);
        return false;
    } else {
        job_guess(job, "some of the pipeline's components are left out");
        job_note(job, "%s is left out, since its weights are not there.", name);
    }
    return true;
}

bool pipeline_read(struct job *job, const char *folder) {
    struct path path = path_within(folder, PIPELINE_INDEX);
    json_t *index = json_file_read(path.text, PIPELINE_INDEX, LARGEST_CONFIG_BYTES);
    struct sum sum = {.is_counted = true};
    bool is_read = index != NULL;
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(index, name, entry) {
        is_read = is_read && (!has_weights(name, entry) || read_component(job, &sum, folder, name));
    }
    json_decref(index);
    if (is_read && job->pipeline.count == 0) {
        text_say("%s names no component whose weights are there", path.text);
        return false;
    }
    job_set_parameters(job, sum.parameters);
    job->is_counted = sum.is_counted && job->guess[0] == '\0';
    if (sum.quantised_parameters > 0) {
        job->storage.share = sum.quantised_parameters / sum.parameters;
        job->storage.bytes_each = sum.quantised_bytes / sum.quantised_parameters;
    }
    return is_read;
}
