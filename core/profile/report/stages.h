/* Writes the JSON array `stages`, with the memory and traffic of each ZeRO stage. The report and
 * `memshim plan` share this code, so that both have the same format. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_STAGES_H
#define MEMSHIM_CORE_PROFILE_REPORT_STAGES_H

#include "core/profile/accounting/zero.h"
#include "core/profile/report/json.h"

/* Which figures are known. The others are written as null. */
struct stages_known {
    int first_stage; /* the lowest stage whose bytes per device and traffic are known */
    /* `savings` covers the bytes saved and the communication buffers. Stage 3's buffers also need
     * `gathered_layer`, which says that the largest layer's size is known. */
    bool savings, gathered_layer;
};

void stages_write(struct json *json, const struct zero_stage stages[ZERO_STAGES],
                  struct stages_known known);

#endif
