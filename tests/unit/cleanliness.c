/* Tests of the decision whether a fetched page keeps its host frame as a host copy. */
#include "core/pager/memory/cleanliness.h"

#include <criterion/criterion.h>

Test(cleanliness, no_copy_is_kept_while_pcie_has_time_to_spare) {
    struct cleanliness page = {.was_clean = true};
    struct cleanliness_totals totals = {.clean_pages = 1, .most_on_host = 300};
    cr_assert(cleanliness_decide_on_copy(&page, &totals, 0), "the load is not known yet");
    totals.link_load = 0.2F;
    cr_assert_not(cleanliness_decide_on_copy(&page, &totals, 0));
    totals.link_load = 0.9F;
    cr_assert(cleanliness_decide_on_copy(&page, &totals, 0));
}

Test(cleanliness, untried_pages_get_few_copies_until_others_prove_clean) {
    struct cleanliness untried = {0};
    struct cleanliness proved = {0};
    struct cleanliness_totals totals = {.most_on_host = 300};
    cr_assert_not(cleanliness_decide_on_copy(&untried, &totals, 9));
    cleanliness_learn(&proved, &totals, true);
    cr_assert(cleanliness_decide_on_copy(&untried, &totals, 9));
    cr_assert(cleanliness_decide_on_copy(&proved, &totals, 99));
    cleanliness_learn(&proved, &totals, false);
    cr_assert_not(cleanliness_decide_on_copy(&untried, &totals, 9));
}
