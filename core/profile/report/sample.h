/* A running job's latest sample, as `memshim top` reads it. docs/top.md describes the fields.
 *
 * The job keeps a board in a memfd, which other processes of its user open through /proc. So it has
 * no name to clean up, and ends with the job. The job never waits for a reader: the sequence is odd
 * while it writes, and a reader that sees it change reads again. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SAMPLE_H
#define MEMSHIM_CORE_PROFILE_REPORT_SAMPLE_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/json.h"

#define BOARD_NAME "memshim-board-1"

enum { BOARD_TEXT_BYTES = 8176, SAMPLE_STEPS = 24 };

struct board {
    uint64_t sequence;
    uint64_t length;
    char text[BOARD_TEXT_BYTES]; /* JSON */
};

/* `before` is what the meters read some time ago, for the rates. */
void sample_write(struct json *json, const struct run *run, const struct pager_meters *before,
                  uint64_t unix_ns);

#endif
