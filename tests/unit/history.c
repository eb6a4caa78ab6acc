/* How the tensors' uses correct the step that the launches suggest. */
#include "core/pager/track/history.h"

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
