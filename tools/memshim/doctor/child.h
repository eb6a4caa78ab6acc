/* Runs one check of `memshim doctor` in a child process, with a time limit, so that a crash or a
 * hang in the driver affects only that check. The child is the probe program, and
 * tools/doctor/protocol.h describes how it reports its result. */
#ifndef MEMSHIM_TOOL_DOCTOR_CHILD_H
#define MEMSHIM_TOOL_DOCTOR_CHILD_H

#include "core/base.h"

#include <jansson.h>

/* A check is skipped if it does not apply to this machine. It is "not tried" if it ran out of time
 * or could not reach a conclusion. */
enum outcome { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED, OUTCOME_NOT_TRIED };

struct child_result {
    enum outcome outcome;
    char detail[320];   /* the reason for the outcome, or a warning from memshim; may be empty */
    double seconds;     /* the duration of the check, excluding CUDA's initialisation */
    bool never_started; /* CUDA's initialisation timed out */
};

/* Runs the program at the path `probe` on the named check, with libmemshim.so preloaded if
 * `under_shim` is set. Adds the probe's "key=value" lines to the object `values`. `limit_seconds`
 * excludes CUDA's initialisation, which has a separate limit of two minutes. */
struct child_result child_run(const char *probe, const char *check, bool under_shim,
                              double limit_seconds, json_t *values);

#endif
