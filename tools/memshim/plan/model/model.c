/* Implements job_read_model. Determines whether the user named a checkpoint, a pipeline or an
 * adapter, and calls the reader for that kind of model. */
#include "core/text.h"
#include "tools/memshim/plan/model/adapter.h"
#include "tools/memshim/plan/model/checkpoint.h"
#include "tools/memshim/plan/model/hub.h"
#include "tools/memshim/plan/model/pipeline.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool find(const char *name, struct path *found) {
    enum hub_result result = hub_find(name, found);
    if (result == HUB_ABSENT && hub_is_name(name)) {
        text_say("cannot read %s: No such file or directory, and no model of that name is in the "
                 "Hugging Face cache at %s. plan downloads nothing; `hf download` with the model's "
                 "name and config.json fetches enough for most models",
                 name, hub_cache().text);
        return false;
    }
    if (result != HUB_FAILED && access(found->text, R_OK) != 0) {
        text_say("cannot read %s: %s", found->text, strerror(errno));
        return false;
    }
    return result != HUB_FAILED;
}

static bool is_of_another_format(const char *path) {
    static const char *const endings[] = {".gguf", ".bin", ".pt", ".pth", ".ckpt", ".onnx"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        if (name_ends_with(path, endings[i]) && !path_is_folder(path)) {
            text_say("%s is in a format that plan does not read; give the model's folder, its "
                     "config.json or its safetensors files, or --params",
                     path);
            return true;
        }
    }
    return false;
}

static bool read_whole_model(struct job *job, const char *path) {
    if (strcmp(basename(path), PIPELINE_INDEX) == 0) {
        return pipeline_read(job, path_folder(path).text);
    }
    if (path_exists(path, PIPELINE_INDEX)) {
        return pipeline_read(job, path);
    }
    if (adapter_is_at(path)) {
        text_say("the base %s is itself an adapter; give a whole model with --base", path);
        return false;
    }
    struct tally tally;
    if (is_of_another_format(path) || !checkpoint_read(job, path, &tally)) {
        return false;
    }
    if (job->parameters == 0) {
        text_say("%s has neither a config.json nor a whole set of safetensors files",
                 path_is_folder(path) ? path : path_folder(path).text);
        return false;
    }
    if (tally.lora_parameters > tally.parameters / 2) {
        job_note(job, "These weights are a LoRA adapter's. Give --base to count its base too.");
    }
    return true;
}

/* The readers count as if the flags gave no parameters, so that they can compare their sources. */
bool job_read_model(struct job *job, const char *name, const char *base_name) {
    uint64_t given_parameters = job->parameters;
    uint64_t given_largest_layer = job->largest_layer;
    job->parameters = 0;
    struct path path;
    if (!find(name, &path)) {
        return false;
    }
    struct path model = path;
    if ((base_name != NULL || adapter_is_at(path.text)) &&
        !adapter_read(job, path.text, base_name == NULL ? &model : NULL)) {
        return false;
    }
    if ((base_name != NULL && !find(base_name, &model)) || !read_whole_model(job, model.text)) {
        return false;
    }
    if (given_parameters != 0) {
        if (job->is_shape_guessed) {
            job_set_parameters(job, (double)given_parameters);
        }
        job->parameters = given_parameters;
        job->is_counted = false;
    }
    job->largest_layer = given_largest_layer ?: job->largest_layer;
    return true;
}
