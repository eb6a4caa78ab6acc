/* The compute manager, which recommends a batch size and a precision from each step's memory use
 * and performance. It only advises: the report shows the result, and a program may read it through
 * memshim.h.
 *
 * The batch size and the precision each have a *window* of steps. When a window is full, its means
 * are compared with the thresholds in the settings, and the window starts again. docs/accounting.md
 * lists the rules. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_COMPUTE_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_COMPUTE_H

#include "core/base.h"

/* In order from the least numerically stable to the most. */
enum compute_precision { COMPUTE_FP16, COMPUTE_BF16, COMPUTE_FP32 };

struct compute_settings {
    uint32_t batch, smallest_batch, largest_batch; /* the starting batch size, and its bounds */
    uint32_t batch_window, precision_window;       /* in steps */
    enum compute_precision precision;              /* the starting precision */
    double batch_factor; /* the share by which the batch size changes at a time */
    /* The batch shrinks if mean memory use is above the first threshold. Otherwise it grows if mean
     * performance is above the second. */
    double batch_memory, batch_performance;
    /* fp32 becomes fp16 if mean memory use is above the first threshold. Otherwise the precision
     * rises one level if mean performance is below the second. */
    double precision_memory, precision_performance;
};

extern const struct compute_settings compute_defaults;

struct compute_window {
    uint64_t steps;
    double memory_sum, performance_sum;
};

struct compute {
    struct compute_settings settings;
    uint32_t batch;                   /* the recommended batch size */
    enum compute_precision precision; /* the recommended precision */
    uint64_t batch_changes, precision_changes;
    /* `run` covers all the steps since compute_start. */
    struct compute_window run, for_batch, for_precision;
};

void compute_start(struct compute *compute, struct compute_settings settings);
/* Adds one step. `memory_use` is a share of the limit, and `performance` is a score on which 1 is
 * best. */
void compute_add_step(struct compute *compute, double memory_use, double performance);

#endif
