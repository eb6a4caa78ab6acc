/* Either total may be wrong. Some indexes count a tied head twice in total_parameters, a quantiser
 * may count packed elements there, and a converted model may keep the index of its original. So a
 * total is believed only if the other total or the config confirms it. */
#include "tools/memshim/plan/model/totals.h"
#include "core/text.h"

/* Buffers and headers make the totals of one set of files differ by this share. */
#define ROUNDING 0.01
/* A known family's config leaves out small parts, such as layers for multi-token prediction. */
#define CONFIG_ERROR 0.05
/* An estimate from a quantisation's config, or from an unknown family's, is only this close. */
#define ESTIMATE_ERROR 0.25

static bool is_near(double value, double reference, double share) {
    return value > 0 && value >= reference * (1 - share) && value <= reference * (1 + share);
}

void totals_check(struct job *job, const struct totals *totals, const struct tally *tally) {
    if (totals->absent_tensors > 0) {
        job_note(job,
                 "The files lack %zu of the tensors that the index lists, so the checkpoint "
                 "may be incomplete. The count is of what the files hold.",
                 totals->absent_tensors);
    }
    if (totals->bytes > 0 && !is_near(totals->bytes, tally->bytes, ROUNDING)) {
        job_note(job, "The index gives a total_size of %s, but the files hold %s. The files count.",
                 text_size((uint64_t)totals->bytes).text,
                 text_size((uint64_t)MIN(tally->bytes, 0x1p60)).text);
    }
    if (totals->parameters > 0 && tally->quantised_parameters == 0 &&
        !is_near(totals->parameters, tally->parameters, ROUNDING)) {
        job_note(job,
                 "The index gives %.0f as total_parameters, but the files hold %.0f. The "
                 "files count.",
                 totals->parameters, tally->parameters);
    }
}

/* Returns the parameter count from the config, or 0 if that count is absent or only a guess. */
static double known_count(const struct job *job) {
    return job->guess[0] == '\0' ? (double)job->parameters : 0;
}

/* Returns whether `bytes` is within the fraction `share` of the size of the parameters at 16 or 32
 * bits each. The config's dtype is not consulted, since a model may have been saved in another
 * dtype. */
static bool size_matches(double bytes, double parameters, double share) {
    return is_near(bytes, 2 * parameters, share) || is_near(bytes, 4 * parameters, share);
}

static void guess_from_size(struct job *job, const struct totals *totals, double each) {
    job_set_parameters(job, totals->bytes / each);
    job_guess(job, "it is %s divided by %.2g bytes for a parameter",
              totals->is_file_size ? "the size of a checkpoint that is not in safetensors"
                                   : "the index's total_size",
              each);
}

static void apply_size(struct job *job, const struct totals *totals, double value_bytes,
                       double head) {
    double known = known_count(job);
    double guessed = (double)job->parameters;
    if (known > 0) {
        if (!size_matches(totals->bytes, known, CONFIG_ERROR) &&
            !size_matches(totals->bytes, known + head, CONFIG_ERROR) && !totals->is_file_size) {
            job_note(job,
                     "The index gives a total_size of %s, which does not suit the config's "
                     "%.0f parameters. The config's count is used.",
                     text_size((uint64_t)totals->bytes).text, known);
        }
        return;
    }
    bool seems_wide = is_near(totals->bytes, 4 * guessed, ESTIMATE_ERROR);
    guess_from_size(job, totals, value_bytes ?: seems_wide ? 4 : 2);
}

static void apply_both(struct job *job, const struct totals *totals, double value_bytes,
                       double head) {
    double known = known_count(job);
    double claimed = totals->parameters;
    double untied = claimed - head;
    bool is_confirmed = size_matches(totals->bytes, claimed, ROUNDING);
    /* The config shows a head counted twice only if its count is nearer to `untied` than to
     * `claimed`. */
    if (head > 0 && ((is_near(untied, known, ROUNDING) && claimed - known > head / 2) ||
                     (!is_confirmed && size_matches(totals->bytes, untied, ROUNDING)))) {
        job_note(job,
                 "The index counts the tied head twice in its total_parameters of %.0f. It is "
                 "counted once here.",
                 claimed);
        job_count_parameters(job, untied);
    } else if (is_confirmed || totals->bytes == 0 || is_near(claimed, known, ROUNDING)) {
        if (known > 0 && !is_near(claimed, known, CONFIG_ERROR)) {
            job_note(job,
                     "The index gives %.0f parameters and the config %.0f, so one of the two "
                     "may belong to another model. The index counts.",
                     claimed, known);
        }
        job_count_parameters(job, claimed);
    } else if (known > 0) {
        job_note(job,
                 "The index's total_parameters of %.0f agrees with neither its total_size of "
                 "%s nor the config. The config's count is used.",
                 claimed, text_size((uint64_t)totals->bytes).text);
    } else {
        /* Between 2 and 4 bytes a parameter is plausible, since some tensors may have 32 bits. */
        bool is_possible = totals->bytes > 2 * claimed && totals->bytes < 4 * claimed;
        job_set_parameters(job, is_possible ? claimed : totals->bytes / (value_bytes ?: 2));
        job_guess(job, "the index's total_parameters of %.0f and its total_size of %s disagree",
                  claimed, text_size((uint64_t)totals->bytes).text);
    }
}

/* The bytes for each parameter of the whole model, with the plain ones at `value_bytes`. */
static double mean_bytes(const struct storage *storage, double value_bytes) {
    return storage->share * storage->bytes_each + (1 - storage->share) * value_bytes;
}

static void apply_quantised(struct job *job, const struct totals *totals, double value_bytes) {
    struct storage *storage = &job->storage;
    double each = mean_bytes(storage, value_bytes);
    bool has_width = storage->source != SOURCE_GUESS;
    bool is_confirmed = is_near(totals->parameters, known_count(job), CONFIG_ERROR) ||
                        is_near(totals->parameters * each, totals->bytes, ESTIMATE_ERROR / 2);
    if (is_confirmed && has_width) {
        job_count_parameters(job, totals->parameters);
    } else if (known_count(job) == 0 && totals->bytes > 0 && has_width) {
        guess_from_size(job, totals, each);
    }
    double parameters = (double)job->parameters;
    double quantised_bytes = totals->bytes - (1 - storage->share) * parameters * value_bytes;
    if (totals->bytes == 0) {
        return;
    }
    if (quantised_bytes > 0 &&
        (!has_width || is_near(totals->bytes, parameters * each, ESTIMATE_ERROR))) {
        storage->bytes_each = quantised_bytes / (storage->share * parameters);
        storage->source = SOURCE_INDEX;
    } else {
        job_note(job,
                 "The checkpoint's size is given as %s, but its config implies %s, so the "
                 "index may be that of another checkpoint. The config's count is used.",
                 text_size((uint64_t)totals->bytes).text,
                 text_size((uint64_t)(parameters * each)).text);
    }
}

void totals_apply(struct job *job, const struct totals *totals, const struct config *config) {
    double value_bytes = config_value_bytes(config);
    double head = config_is_tied(config) ? (double)(job->vocabulary * job->width) : 0;
    if (totals->parameters == 0 && totals->bytes == 0) {
        return;
    }
    if (job->storage.share > 0) {
        apply_quantised(job, totals, value_bytes ?: 2);
    } else if (totals->parameters > 0) {
        apply_both(job, totals, value_bytes, head);
    } else {
        apply_size(job, totals, value_bytes, head);
    }
}
