/* The compute manager: a batch size and a precision that follow each step's memory use and
 * performance. Each is looked at once its window of steps is full. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_COMPUTE_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_COMPUTE_H

#include "core/base.h"

/* From the least stable to the most. */
enum compute_precision { COMPUTE_FP16, COMPUTE_BF16, COMPUTE_FP32 };

struct compute_settings {
    uint32_t batch, smallest_batch, largest_batch;
    uint32_t batch_window, precision_window;
    enum compute_precision precision;
    double batch_factor;
    double batch_memory, batch_performance;
    double precision_memory, precision_performance;
};

extern const struct compute_settings compute_defaults;

struct compute_window {
    uint64_t steps;
    double memory_sum, performance_sum;
};

struct compute {
    struct compute_settings settings;
    uint32_t batch;
    enum compute_precision precision;
    uint64_t batch_changes, precision_changes;
    struct compute_window run, for_batch, for_precision;
};

void compute_start(struct compute *compute, struct compute_settings settings);
/* Memory use is a share of the limit, and performance a score on which 1 is best. */
void compute_add_step(struct compute *compute, double memory_use, double performance);

#endif
