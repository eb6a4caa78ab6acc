/* The advice that takes too long, or too many allocations, to bring about in a real run. */
#include "core/profile/advice/adviser.h"

#include <criterion/criterion.h>

static struct profile profile;
static struct findings findings;
static struct advice_list list;

static size_t advise(void) {
    static struct run run = {.profile = &profile};
    list.count = 0;
    advise_on_allocations(&(struct adviser){&run, &findings, &list, 0, shapes_of_process()});
    return list.count;
}

Test(advice, what_has_lasted_an_hour_and_is_not_model_state_should_be_freed) {
    findings.need_bytes = GIB;
    findings.roles.is_known[ROLE_OTHER] = true;
    findings.roles.bytes[ROLE_OTHER] = 100 * MIB;
    findings.totals = (struct pager_statistics){.live_allocations = 10, .age_seconds = 10 * 3599};
    cr_assert_eq(advise(), 0);
    findings.totals.age_seconds = 10 * 3601;
    cr_assert_eq(advise(), 1);
    cr_assert_str_eq(list.items[0].id, "age");
    cr_assert_eq(list.items[0].saved_bytes, 100 * MIB);
    findings.roles.bytes[ROLE_OTHER] = MIB;
    cr_assert_eq(advise(), 0);
}

Test(advice, over_a_thousand_allocations_should_be_pooled_unless_a_framework_does_that) {
    findings.totals =
        (struct pager_statistics){.live_allocations = 1000, .held_bytes = 5, .live_bytes = 2};
    cr_assert_eq(advise(), 0);
    findings.totals.live_allocations++;
    cr_assert_eq(advise(), 1);
    cr_assert_str_eq(list.items[0].id, "allocations");
    cr_assert_eq(list.items[0].saved_bytes, 3);
    profile.has_tensors = true;
    cr_assert_eq(advise(), 0);
}
