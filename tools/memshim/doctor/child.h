/* Runs one of the probe's checks, with a time limit. */
#ifndef MEMSHIM_TOOL_DOCTOR_CHILD_H
#define MEMSHIM_TOOL_DOCTOR_CHILD_H

#include "core/base.h"

#include <jansson.h>

enum outcome { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED, OUTCOME_NOT_TRIED };

struct child_result {
    enum outcome outcome;
    char detail[320];
    double seconds; /* that the check took, once CUDA had started */
    bool never_started;
};

/* What the probe prints goes into `values`. The limit does not count CUDA's start. */
struct child_result child_run(const char *probe, const char *check, bool under_shim,
                              double limit_seconds, json_t *values);

#endif
