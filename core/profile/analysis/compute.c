#include "core/profile/analysis/compute.h"

const struct compute_settings compute_defaults = {
    .batch = 32,
    .smallest_batch = 8,
    .largest_batch = 128,
    .batch_window = 50,
    .precision_window = 100,
    .precision = COMPUTE_FP32,
    .batch_factor = 0.1,
    .batch_memory = 0.85,
    .batch_performance = 0.9,
    .precision_memory = 0.8,
    .precision_performance = 0.9,
};

void compute_start(struct compute *compute, struct compute_settings settings) {
    *compute = (struct compute){
        .settings = settings, .batch = settings.batch, .precision = settings.precision};
}

static uint64_t add(struct compute_window *window, double memory_use, double performance) {
    window->memory_sum += memory_use;
    window->performance_sum += performance;
    return ++window->steps;
}

static uint32_t next_batch(const struct compute *compute, double memory_use, double performance) {
    const struct compute_settings *settings = &compute->settings;
    uint64_t change = MAX((uint64_t)(compute->batch * settings->batch_factor), 1);
    if (memory_use > settings->batch_memory) {
        return (uint32_t)MAX(saturating_sub(compute->batch, change), settings->smallest_batch);
    }
    return performance > settings->batch_performance
               ? (uint32_t)MIN(compute->batch + change, settings->largest_batch)
               : compute->batch;
}

static enum compute_precision next_precision(const struct compute *compute, double memory_use,
                                             double performance) {
    bool is_full = compute->precision == COMPUTE_FP32;
    if (memory_use > compute->settings.precision_memory) {
        return is_full ? COMPUTE_FP16 : compute->precision;
    }
    return compute->precision + (performance < compute->settings.precision_performance && !is_full);
}

void compute_add_step(struct compute *compute, double memory_use, double performance) {
    add(&compute->run, memory_use, performance);
    struct compute_window *window = &compute->for_batch;
    if (add(window, memory_use, performance) >= compute->settings.batch_window) {
        uint32_t batch = next_batch(compute, window->memory_sum / (double)window->steps,
                                    window->performance_sum / (double)window->steps);
        compute->batch_changes += batch != compute->batch;
        compute->batch = batch;
        *window = (struct compute_window){0};
    }
    window = &compute->for_precision;
    if (add(window, memory_use, performance) >= compute->settings.precision_window) {
        enum compute_precision precision =
            next_precision(compute, window->memory_sum / (double)window->steps,
                           window->performance_sum / (double)window->steps);
        compute->precision_changes += precision != compute->precision;
        compute->precision = precision;
        *window = (struct compute_window){0};
    }
}
