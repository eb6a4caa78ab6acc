#include "core/pager/track/cleanliness.h"

#include <criterion/criterion.h>

Test(cleanliness, no_copy_is_kept_while_pcie_has_time_to_spare) {
    struct cleanliness page = {.was_clean = true};
    struct cleanliness_totals totals = {.most_on_host = 300};
    cr_assert(cleanliness_wants_copy(&page, &totals, 0), "the load is not known yet");
    totals.link_load = 0.2F;
    cr_assert_not(cleanliness_wants_copy(&page, &totals, 0));
    totals.link_load = 0.9F;
    cr_assert(cleanliness_wants_copy(&page, &totals, 0));
}

enum { READER = 1, WRITER = 2 };

static void compare(struct cleanliness_totals *totals, bool is_written) {
    struct cleanliness page = {0};
    cleanliness_note_use(&page, totals, READER);
    if (is_written) {
        cleanliness_note_use(&page, totals, WRITER);
    }
    cleanliness_learn(&page, totals, !is_written);
}

static bool keeps_copy(struct cleanliness_totals *totals, uint64_t kind) {
    return cleanliness_note_use(&(struct cleanliness){0}, totals, kind);
}

Test(cleanliness, a_change_is_blamed_only_once_the_other_uses_are_cleared) {
    struct cleanliness_totals totals = {0};
    compare(&totals, true);
    cr_assert(keeps_copy(&totals, READER) && keeps_copy(&totals, WRITER));
    compare(&totals, false);
    compare(&totals, true);
    cr_assert(keeps_copy(&totals, READER));
    int kept = 0;
    for (int i = 0; i < 32; i++) {
        kept += keeps_copy(&totals, WRITER);
    }
    cr_assert_eq(kept, 2, "a writer is still tried now and then");
}
