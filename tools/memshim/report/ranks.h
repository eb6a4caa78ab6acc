/* Compares the reports of a job's ranks to find the straggler, which no single rank's report can
 * identify. */
#ifndef MEMSHIM_TOOL_REPORT_RANKS_H
#define MEMSHIM_TOOL_REPORT_RANKS_H

#include "tools/memshim/report/reader.h"

/* `reports` is a JSON array of one job's reports. The straggler is the rank that spends the least
 * time in collectives, if that is at least 5% of a step less than the most that any rank spends. If
 * the other ranks wait for one rank, adds the field "waited_for" to that rank's report. The field
 * holds a sentence that says so. */
void ranks_mark_slowest(json_t *reports);

#endif
