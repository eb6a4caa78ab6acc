/* Tests of the compute manager's thresholds, and of partitioning layers among devices. */
#include "core/profile/accounting/layers.h"
#include "core/profile/analysis/compute.h"

#include <criterion/criterion.h>

static struct compute compute;

static void feed(int steps, double memory_use, double performance) {
    for (int i = 0; i < steps; i++) {
        compute_add_step(&compute, memory_use, performance);
    }
}

Test(compute, the_batch_moves_by_a_tenth_each_window_within_its_bounds) {
    compute_start(&compute, compute_defaults);
    feed(49, 0.86, 1);
    cr_assert_eq(compute.batch, 32);
    feed(1, 0.86, 1);
    cr_assert_eq(compute.batch, 29);
    feed(50, 0.84, 0.89);
    cr_assert_eq(compute.batch, 29);
    feed(50, 0.84, 0.91);
    cr_assert_eq(compute.batch, 31);
    feed(5000, 0.9, 1);
    cr_assert_eq(compute.batch, 8);
    feed(5000, 0.1, 1);
    cr_assert_eq(compute.batch, 128);
}

Test(compute, precision_halves_for_memory_and_steps_back_for_performance) {
    compute_start(&compute, compute_defaults);
    feed(100, 0.79, 0.5);
    feed(99, 0.81, 0.5);
    cr_assert_eq(compute.precision, COMPUTE_FP32);
    feed(1, 0.81, 0.5);
    cr_assert_eq(compute.precision, COMPUTE_FP16);
    feed(100, 0.5, 0.91);
    cr_assert_eq(compute.precision, COMPUTE_FP16);
    feed(100, 0.5, 0.89);
    cr_assert_eq(compute.precision, COMPUTE_BF16);
    feed(200, 0.5, 0.89);
    cr_assert_eq(compute.precision, COMPUTE_FP32);
    cr_assert_eq(compute.precision_changes, 3);
}

static uint64_t best_by_search(const uint64_t *bytes, size_t count, size_t parts) {
    uint64_t best = UINT64_MAX;
    uint64_t first = 0;
    for (size_t taken = 1; taken + parts - 1 <= count; taken++) {
        first += bytes[taken - 1];
        uint64_t rest = parts > 1        ? best_by_search(bytes + taken, count - taken, parts - 1)
                        : taken == count ? 0
                                         : UINT64_MAX;
        best = MIN(best, MAX(first, rest));
    }
    return best;
}

Test(layers, partitions_cover_each_layer_once_and_are_as_even_as_a_search_finds) {
    uint64_t state = 1;
    for (size_t round = 0; round < 300; round++) {
        uint64_t bytes[9];
        size_t starts[COUNT(bytes) + 1];
        size_t count = 1 + round % COUNT(bytes);
        size_t parts = 1 + round / COUNT(bytes) % count;
        for (size_t i = 0; i < count; i++) {
            state = hash_mix(state, i);
            bytes[i] = state % 50;
        }
        cr_assert_eq(layers_partition(bytes, count, parts, starts),
                     best_by_search(bytes, count, parts), "round %zu", round);
        cr_assert(starts[0] == 0 && starts[parts] == count);
        for (size_t part = 0; part < parts; part++) {
            cr_assert_lt(starts[part], starts[part + 1], "round %zu", round);
        }
    }
}
