/* A running job's latest status, which `memshim top` reads. docs/top.md describes the fields.
 *
 * The job publishes each sample on a *board* in a memfd, which other processes of the same user
 * open through /proc. A memfd leaves no file to clean up, and disappears with the job. The board is
 * a seqlock, so the job never waits for a reader: `sequence` is odd while the job writes, and a
 * reader that sees `sequence` change reads again. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SAMPLE_H
#define MEMSHIM_CORE_PROFILE_REPORT_SAMPLE_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/json.h"

#define BOARD_NAME "memshim-board-1"

enum { BOARD_TEXT_BYTES = 8176, SAMPLE_STEPS = 24 };

struct board {
    uint64_t sequence;
    uint64_t length;             /* the bytes of `text` that are in use */
    char text[BOARD_TEXT_BYTES]; /* JSON */
};

/* Writes one sample as JSON. The PCIe rates are measured from `before`, an earlier reading of the
 * meters. `unix_ns` is the wall-clock time of the sample. */
void sample_write(struct json *json, const struct run *run, const struct pager_meters *before,
                  uint64_t unix_ns);

#endif
