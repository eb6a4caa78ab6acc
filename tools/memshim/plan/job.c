#include "tools/memshim/plan/job.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>

void job_set_parameters(struct job *job, double parameters) {
    job->parameters = (uint64_t)MIN(parameters + 0.5, 2.0 * MOST_PARAMETERS);
    uint64_t most = job->parameters / MAX(job->layers, 1);
    if (job->layer_parameters > most) {
        double scale = (double)most / (double)job->layer_parameters;
        job->largest_layer = (uint64_t)(scale * (double)job->largest_layer);
        job->layer_parameters = most;
    }
}

void job_count_parameters(struct job *job, double parameters) {
    job_set_parameters(job, parameters);
    job->is_counted = true;
    job->guess[0] = '\0';
}

void job_guess(struct job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->guess, sizeof job->guess, format, arguments);
    va_end(arguments);
    text_make_harmless(job->guess);
}

void job_note(struct job *job, const char *format, ...) {
    if (job->note_count == COUNT(job->notes)) {
        return;
    }
    char *note = job->notes[job->note_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof *job->notes, format, arguments);
    va_end(arguments);
    text_make_harmless(note);
}
