/* Tests of the history of launches. The launches suggest a step length, and the intervals between
 * uses of tensors correct it. */
#include "core/pager/measure/history.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { TENSORS = 100 };

static struct usage usages[TENSORS];

static void run_steps(struct history *history, int steps, unsigned kernels, bool is_seen) {
    for (int i = 0; i < steps * TENSORS; i++) {
        history_add_launch(history, (unsigned)i % kernels, is_seen);
        if (is_seen) {
            history_add_use(history, &usages[i % TENSORS], 0);
        }
    }
}

Test(history, a_step_is_as_long_as_its_tensors_take_to_come_round) {
    struct history *history = history_create();
    run_steps(history, 3, 1, true);
    cr_assert_eq(history_period(history), TENSORS);
    free(history);
}

Test(history, a_time_in_which_the_job_fitted_does_not_lengthen_the_step) {
    struct history *history = history_create();
    run_steps(history, 5, TENSORS, true);
    run_steps(history, 20, TENSORS, false);
    run_steps(history, 20, TENSORS, true);
    cr_assert_eq(history_period(history), TENSORS);
    free(history);
}

Test(history, the_live_pages_of_a_longer_batch_are_forgotten_slowly) {
    struct history *history = history_create();
    run_steps(history, 3, TENSORS, true);
    history_set_live_pages(history, 200);
    run_steps(history, 1, TENSORS, true);
    history_set_live_pages(history, 100);
    struct past_launch launch = history_launch(history, history->steps.now)->past;
    cr_assert(launch.live_pages == 100 && launch.most_live_pages == 175);
    free(history);
}

Test(history, it_grows_to_hold_the_uses_of_a_long_step) {
    enum { USES_A_LAUNCH = HISTORY_USES / TENSORS * 5 / 4, STEPS = 4 };
    static struct usage many[TENSORS][USES_A_LAUNCH];
    struct history *history = history_create();
    for (int i = 0; i < STEPS * TENSORS; i++) {
        history_add_launch(history, (unsigned)i % TENSORS, true);
        for (int slot = 0; slot < USES_A_LAUNCH; slot++) {
            history_add_use(history, &many[i % TENSORS][slot], (uint16_t)slot);
        }
    }
    cr_assert_eq(many[TENSORS - 1][0].next_use.time, (STEPS + 1) * TENSORS);
    free(history);
}
