/* The `stages` array, which the report and `memshim plan` share. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_STAGES_H
#define MEMSHIM_CORE_PROFILE_REPORT_STAGES_H

#include "core/profile/accounting/zero.h"
#include "core/profile/report/json.h"

/* The rest is written as null. */
struct stages_known {
    int first_stage;
    bool savings, gathered_layer;
};

void stages_write(struct json *json, const struct zero_stage stages[ZERO_STAGES],
                  struct stages_known known);

#endif
