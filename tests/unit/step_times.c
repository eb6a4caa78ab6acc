/* Tests of finding the steady step time and the warm-up, from synthetic step marks. */
#include "core/profile/analysis/step_times.h"

#include <criterion/criterion.h>

static struct step_times times = {.has_origin = true, .origin_ns = 1000};
static struct step_mark mark = {.at_ns = 1000};

static void add(uint64_t rule, uint64_t steps, uint64_t each_ns, uint64_t stalled_ns) {
    mark.steps += steps;
    mark.at_ns += steps * each_ns;
    mark.stalled_ns += steps * stalled_ns;
    step_times_add(&times, rule, mark);
}

Test(step_times, warm_up_is_kept_apart_however_long_the_run) {
    add(0, 1, 9000, 8000);
    add(0, 1, 500, 400);
    cr_assert_eq(step_times_steady(&times).step_ns, 0);
    for (int i = 0; i < 3 * KEPT_MARKS; i++) {
        add(0, i < KEPT_MARKS ? 1 : 5, 100, 2);
        struct steady_step steady = step_times_steady(&times);
        cr_assert(i == 0 || (steady.step_ns == 100 && steady.stalled_ns == 2), "after %d", i);
        cr_assert(i == 0 || (steady.warm_up_steps == 2 && steady.warm_up_ns == 9500), "after %d",
                  i);
    }
}

Test(step_times, one_long_step_such_as_an_evaluation_does_not_move_the_steady_one) {
    for (int i = 0; i < 12; i++) {
        add(0, 1, i == 9 ? 5000 : 100, 0);
    }
    cr_assert_eq(step_times_steady(&times).step_ns, 100);
    cr_assert_eq(step_times_ago(&times, 2), 5000);
}

Test(step_times, steps_of_another_meaning_are_forgotten) {
    for (int i = 0; i < 12; i++) {
        add(i >= 10, 1, 100, 0);
    }
    cr_assert_eq(step_times_steady(&times).step_ns, 0);
}
