/* Tests of finding the step, the repeating series of launches, in synthetic streams of launches. */
#include "core/steps.h"

#include <criterion/criterion.h>

enum {
    LAYERS = 12,
    FORWARD = LAYERS * 9,
    BACKWARD = LAYERS * 14,
    OPTIMIZER = 20,
    STEP = FORWARD + BACKWARD + OPTIMIZER
};

static struct steps steps;
static unsigned launches, foreseen;

static void launch(uint32_t signature) {
    launches++;
    foreseen += steps.lag != 0 &&
                steps.signatures[ring_index(&steps.ring, steps.now - steps.lag)] == signature;
    steps_add(&steps, signature, true);
}

static void phase(uint32_t first, unsigned kinds, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        launch(first + i % kinds);
    }
}

static void train(unsigned micro_batches) {
    for (unsigned i = 0; i < micro_batches; i++) {
        phase(100, 9, FORWARD);
        phase(200, 14, BACKWARD);
    }
    phase(300, 3, OPTIMIZER);
}

static void expect_summary(uint64_t count, uint32_t length) {
    uint64_t counted = 0;
    uint32_t measured = 0;
    cr_assert(steps_summarize(&steps, &counted, &measured));
    cr_assert_eq(counted, count);
    cr_assert_eq(measured, length);
}

Test(steps, finds_the_step_and_not_the_layer_after_a_warm_up) {
    phase(900, 2, 50);
    train(1);
    phase(950, 1, 30);
    for (int i = 0; i < 6; i++) {
        train(1);
    }
    cr_assert_eq(steps.lag, STEP);
    expect_summary(7, STEP);
}

Test(steps, an_accumulated_step_includes_all_its_micro_batches) {
    for (int i = 0; i < 5; i++) {
        train(4);
    }
    cr_assert_eq(steps.lag, 4 * (FORWARD + BACKWARD) + OPTIMIZER);
    expect_summary(5, steps.lag);
}

Test(steps, recomputation_repeats_the_forward_kernels_within_a_step) {
    for (int i = 0; i < 4; i++) {
        phase(100, 9, FORWARD);
        for (int layer = 0; layer < LAYERS; layer++) {
            phase(100, 9, 9);
            phase(200, 14, 14);
        }
        phase(300, 3, OPTIMIZER);
    }
    cr_assert_eq(steps.lag, STEP + FORWARD);
}

Test(steps, training_is_foreseen_again_soon_after_an_evaluation) {
    for (int i = 0; i < 4; i++) {
        train(1);
    }
    phase(100, 9, 5 * FORWARD + 4);
    train(1);
    train(1);
    launches = foreseen = 0;
    train(1);
    cr_assert_geq(foreseen, launches * 95 / 100);
}

/* When the sequence length changes, PyTorch picks different kernels at a few points, and sometimes
 * adds a launch. */
Test(steps, stays_aligned_when_a_few_launches_vary) {
    for (unsigned i = 0; i < 12; i++) {
        launches = foreseen = 0;
        phase(100, 9, FORWARD);
        phase(500 + i, 1, 1 + i % 3);
        phase(200, 14, BACKWARD);
        launch(600 + i % 5);
        phase(300, 3, OPTIMIZER);
        cr_assert(i < 4 || foreseen >= launches * 90 / 100, "step %u: %u of %u", i, foreseen,
                  launches);
        cr_assert(i < 4 || steps.lag > STEP, "step %u: lag %u", i, steps.lag);
    }
}

Test(steps, relearns_when_the_program_changes) {
    for (int i = 0; i < 5; i++) {
        train(1);
    }
    for (int i = 0; i < 5; i++) {
        phase(700, 7, 140);
        phase(800, 5, 33);
    }
    cr_assert_eq(steps.lag, 173);
}

Test(steps, a_program_that_never_repeats_has_no_step) {
    for (uint32_t i = 0; i < 5000; i++) {
        launch(i);
    }
    cr_assert_eq(steps.lag, 0);
    cr_assert_not(steps_summarize(&steps, &(uint64_t){0}, &(uint32_t){0}));
}

Test(steps, other_work_at_the_end_does_not_hide_the_step) {
    uint64_t count = 0;
    uint32_t length = 0;
    for (int i = 0; i < 8; i++) {
        train(1);
    }
    phase(900, 20, 20);
    cr_assert(steps_summarize(&steps, &count, &length));
    cr_assert(count == 8 && length == STEP);
    cr_assert_eq(steps.now, launches);
}

Test(steps, a_lag_is_lengthened_only_as_far_as_the_launches_have_repeated) {
    phase(100, 2, 100);
    steps_lengthen(&steps, 200);
    cr_assert_eq(steps.lag, 2);
    steps_lengthen(&steps, 35);
    phase(100, 2, 100);
    cr_assert_eq(steps.lag, 36);
}

Test(steps, finds_a_step_of_half_a_million_launches) {
    enum { MICRO_BATCHES = 500000 / (FORWARD + BACKWARD) };
    for (int i = 0; i < 3; i++) {
        train(MICRO_BATCHES);
    }
    cr_assert_eq(steps.lag, MICRO_BATCHES * (FORWARD + BACKWARD) + OPTIMIZER);
}
