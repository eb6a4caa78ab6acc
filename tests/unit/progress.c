/* Tests of counting steps from the order of optimizer updates or of model calls, and of attributing
 * measurements to phases. */
#include "core/profile/allocations/model_calls.h"
#include "core/profile/allocations/updates.h"

#include <criterion/criterion.h>

/* Returns the steps that are counted for `order`, in which each letter is an update by the
 * optimizer of that letter. */
static uint64_t steps_of_updates(const char *order) {
    struct update_tally tally = {0};
    for (; *order != '\0'; order++) {
        updates_add(&tally, (unsigned)(*order - 'a'));
    }
    return tally.steps;
}

Test(progress, optimizers_that_take_turns_share_a_step_and_one_that_takes_over_does_not) {
    cr_assert_eq(steps_of_updates("aaaa"), 4);
    cr_assert_eq(steps_of_updates("ababab"), 3);
    cr_assert_eq(steps_of_updates("abcabcabc"), 3);
    cr_assert_eq(steps_of_updates("aaabbbaaa"), 9);
    cr_assert_eq(steps_of_updates("aaab"), 4);
}

/* Returns the steps that are counted for `order`, in which each letter is a call of the model of
 * that letter. */
static uint64_t steps_of_calls(const char *order) {
    struct model_calls calls = {0};
    for (; *order != '\0'; order++) {
        model_calls_add(&calls, (uint8_t)(*order - 'a' + 1));
    }
    return model_calls_steps(&calls);
}

Test(progress, a_step_of_inference_is_the_longest_cycle_of_models) {
    cr_assert_eq(steps_of_calls("aaaaa"), 5);
    cr_assert_eq(steps_of_calls("abbbc"), 1);
    cr_assert_eq(steps_of_calls("abbbcabbbc"), 2);
    cr_assert_eq(steps_of_calls("abbcbbcbbc"), 3);
    cr_assert_eq(steps_of_calls("ababccdababccdababccd"), 3);
}

static struct phases phases;

static uint8_t run_stretch(const char *model) {
    phases_cut(&phases, 0);
    phases_assign(&phases, phases_find(&phases, model, ACTIVITY_FORWARD));
    phases.has_run = true;
    return phases.current;
}

Test(progress, phases_that_share_a_mark_are_not_measured) {
    uint8_t alone = run_stretch("alone");
    uint8_t first = run_stretch("first");
    cr_assert_eq(phases_mark(&phases, 100), alone);
    uint8_t second = run_stretch("second");
    run_stretch("last");
    phases_mark(&phases, 300);
    cr_assert(phases.all[alone].traffic_bytes == 100 && !phases.all[alone].is_mixed);
    cr_assert(phases.all[first].is_mixed && phases.all[second].is_mixed);
}

Test(progress, phases_beyond_the_table_share_its_last_entry) {
    for (int i = 1; i < 2 * PHASES; i++) {
        cr_assert_eq(run_stretch((char[]){(char)i, '\0'}), MIN(i, PHASE_OTHER));
    }
    cr_assert_eq(run_stretch("\2"), 2);
}
