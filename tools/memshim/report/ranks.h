/* Compares the reports of a job's ranks to find the straggler, which no single rank's report can
 * identify. */
#ifndef MEMSHIM_TOOL_REPORT_RANKS_H
#define MEMSHIM_TOOL_REPORT_RANKS_H

#include "tools/memshim/report/reader.h"

/* `reports` is a JSON array of one job's reports. The straggler is the rank that spends the least
 * time in collectives, provided that another rank spends at least 5% of a step more. Adds the field
 * "waited_for" to the straggler's report, with a sentence that says that the other ranks wait for
 * it. Does nothing if there is no straggler, or if any report lacks its time in collectives. */
void ranks_mark_slowest(json_t *reports);

#endif
