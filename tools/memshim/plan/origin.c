#include "tools/memshim/plan/origin.h"
#include "tools/memshim/plan/needs.h"

#include <stdio.h>

static const char *remedy(const struct job *job) {
    return job->pipeline.count != 0
               ? "For the true count, fetch the safetensors files of every component, or give "
                 "--params."
               : "For the true count, give the model's folder with its safetensors files, of which "
                 "only the headers are read, or give --params with the count from the model's "
                 "card.";
}

static void write_storage(struct json *json, const struct job *job) {
    static const char *const sources[] = {"weights", "index", "config", "guess"};
    if (job->storage.share == 0) {
        json_text(json, "quantization", NULL);
        return;
    }
    json_open(json, "quantization", '{');
    json_text(json, "format", job->storage.format);
    json_number(json, "parameters", needs_stored_parameters(job));
    json_number(json, "bytes", needs_stored_bytes(job));
    json_text(json, "bytes_from", sources[job->storage.source]);
    json_close(json, '}');
}

void origin_write(struct json *json, const struct job *job) {
    bool is_guess = job->guess[0] != '\0';
    json_text(json, "parameters_from", job->is_counted ? "weights" : is_guess ? "guess" : "sizes");
    if (is_guess) {
        json_open(json, "guess", '{');
        json_text(json, "reason", job->guess);
        json_text(json, "remedy", remedy(job));
        json_close(json, '}');
    } else {
        json_text(json, "guess", NULL);
    }
    json_open(json, "notes", '[');
    for (size_t i = 0; i < job->note_count; i++) {
        json_text(json, NULL, job->notes[i]);
    }
    json_close(json, ']');
    write_storage(json, job);
    json_open(json, "components", '[');
    for (size_t i = 0; i < job->pipeline.count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", job->pipeline.components[i].name);
        json_number(json, "parameters", job->pipeline.components[i].parameters);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_number_if(json, "adapter_parameters", needs_adapter_parameters(job), job_has_lora(job));
}

static void print_storage(const struct job *job) {
    static const char *const sources[] = {"the files' headers", "the index", "the config"};
    const struct storage *storage = &job->storage;
    if (storage->source == SOURCE_GUESS) {
        printf("The size of the weights is a guess, since plan does not fully understand this "
               "config's quantisation (%s).\nFor the true size, give the model's folder with its "
               "safetensors files or its index.\n\n",
               storage->format);
        return;
    }
    printf("Of the parameters, %.4g billion are stored quantised (%s), in %.3g bits each with "
           "their scales,\n"
           "according to %s.\n\n",
           (double)needs_stored_parameters(job) / 1e9, storage->format, 8 * storage->bytes_each,
           sources[storage->source]);
}

static void print_components(const struct job *job) {
    const struct pipeline *pipeline = &job->pipeline;
    for (size_t i = 0; i < pipeline->count; i++) {
        bool is_trained = i == pipeline->trained && !job_has_lora(job);
        printf("  %-22s %9.4g million%s\n", pipeline->components[i].name,
               (double)pipeline->components[i].parameters / 1e6,
               job->is_inference ? ""
               : is_trained      ? ", trained"
                                 : ", frozen");
    }
    putchar('\n');
}

void origin_print(const struct job *job) {
    if (job->guess[0] != '\0') {
        printf("That count is a guess, so it and every size below may be far off. The reason:\n"
               "%s.\n%s\n\n",
               job->guess, remedy(job));
    }
    if (job->pipeline.count != 0) {
        print_components(job);
    }
    if (job->storage.share > 0) {
        print_storage(job);
    }
    if (job->has_adapter) {
        printf("The adapter adds %.4g million parameters to the base model.\n\n",
               (double)needs_adapter_parameters(job) / 1e6);
    }
    for (size_t i = 0; i < job->note_count; i++) {
        printf("%s\n\n", job->notes[i]);
    }
}
