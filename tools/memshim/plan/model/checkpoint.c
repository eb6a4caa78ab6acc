#include "tools/memshim/plan/model/checkpoint.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/paths.h"
#include "tools/memshim/plan/model/totals.h"

#include <stdio.h>
#include <string.h>

/* Sets the job's parameters and storage from the safetensors headers. The headers always give the
 * exact bytes. If the packing of quantised values is unknown, they do not give the number of
 * parameters, and a reliable count from the config is kept instead. */
static void apply_tally(struct job *job, const struct tally *tally, const char *named_format) {
    double plain = tally->parameters - tally->quantised_parameters;
    if (!tally->has_unknown_packing) {
        job_count_parameters(job, tally->parameters);
    } else if (job->guess[0] != '\0' || (double)job->parameters <= plain) {
        job_set_parameters(job, tally->parameters);
        job_guess(job, "the weights are quantised, with several to an element, and are taken to "
                       "have 4 bits each");
    }
    job->storage = (struct storage){0};
    double quantised = (double)job->parameters - plain;
    if (tally->quantised_parameters > 0 && quantised > 0) {
        job->storage = (struct storage){.source = SOURCE_WEIGHTS,
                                        .share = quantised / (double)job->parameters,
                                        .bytes_each = tally->quantised_bytes / quantised};
        snprintf(job->storage.format, sizeof job->storage.format, "%s",
                 named_format[0] != '\0' ? named_format : tally->format);
    }
    if (tally->repeated_parameters > 0) {
        job_note(job, "The files hold a copy of the tied head, which is not counted.");
    }
}

static bool count(struct job *job, const struct config *config, const struct weights *weights,
                  struct tally *tally) {
    const struct totals *totals = &weights->totals;
    *tally = tally_count(&weights->tensors, &config->quantization, config_is_tied(config));
    bool has_tally = tally->parameters >= 1;
    bool has_totals = totals->parameters > 0 || totals->bytes > 0;
    bool needs_config = !has_tally && !has_totals && !job->is_component;
    if (config->json != NULL && !config_count(config, job, needs_config)) {
        return false;
    }
    if (has_tally) {
        apply_tally(job, tally, config->quantization.format);
        totals_check(job, totals, tally);
    } else {
        totals_apply(job, totals, config);
    }
    return true;
}

bool checkpoint_read(struct job *job, const char *path, struct tally *tally) {
    bool is_folder = path_is_folder(path);
    bool is_config = !is_folder && !weights_is_file(path);
    struct path folder = is_folder ? path_format("%s", path) : path_folder(path);
    struct path beside = path_within(folder.text, "config.json");
    struct config config = {.path = is_config ? path : beside.text};
    if (is_config || path_exists(folder.text, "config.json")) {
        config.json = json_file_read(config.path, "config.json", LARGEST_CONFIG_BYTES);
        if (config.json == NULL) {
            return false;
        }
    }
    /* A config file with a name other than config.json is assumed to be unrelated to the other
     * files in its folder. */
    bool owns_folder = strcmp(basename(config.path), "config.json") == 0;
    struct weights weights = {0};
    bool is_read =
        quantization_read(&config.quantization, config.json, owns_folder ? folder.text : NULL) &&
        (is_config || weights_read(&weights, folder.text, is_folder ? NULL : path)) &&
        count(job, &config, &weights, tally);
    safetensors_free(&weights.tensors);
    quantization_free(&config.quantization);
    json_decref(config.json);
    return is_read;
}
