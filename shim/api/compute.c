/* The compute manager's functions in memshim.h. They check their arguments and pass them on to
 * core/profile/analysis/compute.h. memshim_precision and enum compute_precision list the same
 * values in the same order, so a cast converts between them. */
#include "shim/api/errors.h"

#define MOST_SCORE 1e6

void memshim_compute_defaults(memshim_compute_settings *settings) {
    const struct compute_settings *from = &compute_defaults;
    if (settings != NULL) {
        *settings = (memshim_compute_settings){from->batch,
                                               from->smallest_batch,
                                               from->largest_batch,
                                               from->batch_window,
                                               from->precision_window,
                                               (memshim_precision)from->precision,
                                               from->batch_factor,
                                               from->batch_memory,
                                               from->batch_performance,
                                               from->precision_memory,
                                               from->precision_performance};
    }
}

/* Returns whether `value` is a valid score or threshold. NaN is not valid. */
static bool is_score(double value) {
    return value >= 0 && value <= MOST_SCORE;
}

memshim_status memshim_compute_configure(const memshim_compute_settings *from) {
    REQUIRE(from != NULL, "the settings must not be NULL");
    REQUIRE(from->min_batch_size >= 1 && from->min_batch_size <= from->batch_size &&
                from->batch_size <= from->max_batch_size,
            "expected 1 <= min_batch_size <= batch_size <= max_batch_size");
    REQUIRE(from->batch_window >= 1 && from->precision_window >= 1,
            "batch_window and precision_window must be at least 1");
    REQUIRE((unsigned)from->precision <= MEMSHIM_FP32, "%d is not a memshim_precision",
            from->precision);
    REQUIRE(from->batch_factor > 0 && from->batch_factor <= 1,
            "batch_factor must be above 0 and at most 1");
    REQUIRE(is_score(from->batch_memory_threshold) && is_score(from->batch_performance_threshold) &&
                is_score(from->precision_memory_threshold) &&
                is_score(from->precision_performance_threshold),
            "each threshold must be a finite number from 0 to 1000000");
    REQUIRE_ACTIVE();
    process_lock();
    compute_start(&record_run()->compute,
                  (struct compute_settings){
                      from->batch_size, from->min_batch_size, from->max_batch_size,
                      from->batch_window, from->precision_window,
                      (enum compute_precision)from->precision, from->batch_factor,
                      from->batch_memory_threshold, from->batch_performance_threshold,
                      from->precision_memory_threshold, from->precision_performance_threshold});
    process_unlock();
    return MEMSHIM_OK;
}

memshim_status memshim_compute_update(double memory_use, double performance) {
    REQUIRE(is_score(memory_use) && is_score(performance),
            "memory use and performance must be finite numbers from 0 to 1000000");
    REQUIRE_ACTIVE();
    process_lock();
    struct run *run = record_run();
    if (!run->program_feeds_compute) {
        run->program_feeds_compute = true;
        compute_start(&run->compute, run->compute.settings);
    }
    compute_add_step(&run->compute, memory_use, performance);
    process_unlock();
    return MEMSHIM_OK;
}

memshim_status memshim_compute_query(memshim_compute_state *state) {
    REQUIRE(state != NULL, "the state must not be NULL");
    REQUIRE_ACTIVE();
    process_lock();
    const struct compute *compute = &record_run()->compute;
    double steps = (double)MAX(compute->run.steps, 1);
    *state = (memshim_compute_state){compute->batch,
                                     (memshim_precision)compute->precision,
                                     compute->run.steps,
                                     compute->batch_changes,
                                     compute->precision_changes,
                                     compute->run.memory_sum / steps,
                                     compute->run.performance_sum / steps};
    process_unlock();
    return MEMSHIM_OK;
}
