/* Tests of what the `predict` policy learns from the pager and what it answers, with a few pages at
 * a time. */
#include "policies/predict/outline.h"
#include "policies/table.h"

#include <criterion/criterion.h>

enum { PAGES = 64, COPY_NS = 1000 };

static struct policy_view view;
static struct record record;
static struct trail trails[PAGES];
static unsigned foreseen_again;

static enum readiness always_ready(const void *space, uint32_t page) {
    (void)space;
    (void)page;
    return PAGE_READY;
}

static struct page_facts no_foresight(const void *space, uint32_t page) {
    (void)space;
    (void)page;
    foreseen_again++;
    return (struct page_facts){.place = PLACE_DEVICE};
}

static struct past_launch steady_launch(const void *space, uint64_t time) {
    (void)space;
    (void)time;
    return (struct past_launch){view.live_pages, view.live_pages, COPY_NS};
}

static void set_up(void) {
    view = (struct policy_view){.page_count = PAGES,
                                .page_bytes = MIB,
                                .capacity = 1,
                                .live_pages = 2,
                                .queue_pages = 1,
                                .costs = {COPY_NS, COPY_NS, COPY_NS, COPY_NS, COPY_NS, 0},
                                .readiness = always_ready,
                                .predict_again = no_foresight,
                                .past_launch = steady_launch};
    record_init(&record, &view);
}

TestSuite(predict, .init = set_up);

static struct next_use use_at(uint64_t time, uint32_t page) {
    view.now = time;
    return record_use(&record, &trails[page], page, MIB);
}

static void die_at(uint64_t time, uint32_t page) {
    view.now = time;
    record_facts(&record, &trails[page], &(struct page_facts){.place = PLACE_NONE});
}

Test(predict, a_page_is_expected_to_do_what_it_did_a_step_ago) {
    use_at(1, 0);
    use_at(4, 0);
    die_at(6, 0);
    view.period = 10;
    struct next_use next = use_at(11, 0);
    cr_assert(next.time == 14 && !next.dies);
    cr_assert_eq(use_at(11, 1).time, 0, "another page was not used then");
    next = use_at(14, 0);
    cr_assert(next.time == 17 && next.dies);
}

Test(predict, a_page_that_was_found_changed_is_not_taken_to_be_clean_at_that_point_again) {
    use_at(1, 0);
    record_comparison(&record, &trails[0], false);
    use_at(5, 0);
    view.period = 10;
    for (uint64_t time = 11; time <= 15; time += 4) {
        struct page_facts facts = {PLACE_DEVICE, true, use_at(time, 0), .is_clean = true};
        record_facts(&record, &trails[0], &facts);
        cr_assert_eq(facts.is_clean, time == 15);
    }
}

Test(predict, the_record_grows_to_hold_a_long_step) {
    view.period = 2 * RECORD_USES;
    for (uint64_t time = 1; time <= view.period; time++) {
        use_at(time, time % PAGES);
    }
    cr_assert_eq(use_at(view.period + 1, 1).time, view.period + 1 + PAGES);
}

Test(predict, only_as_many_dying_pages_are_offered_as_could_leave_before_they_die) {
    static struct outline outline;
    for (uint32_t page = 0; page < PAGES; page++) {
        use_at(1, page);
    }
    for (uint32_t page = 0; page < PAGES; page++) {
        die_at(5, page);
    }
    view.now = 11;
    view.period = 10;
    outline_make(&outline, &record);
    cr_assert_eq(outline.groups[0].kind, GAP_DYING);
    cr_assert_eq(outline.groups[0].pages, 4);
}

static void tell(void *state, uint32_t page, enum place place, uint64_t due) {
    policy_predict.update(state, page, (struct page_facts){place, true, .next_use = {due, false}});
}

Test(predict, a_page_that_was_not_used_when_it_was_due_is_asked_about_again) {
    void *state = policy_predict.create(&view);
    tell(state, 0, PLACE_DEVICE, 10);
    tell(state, 1, PLACE_DEVICE, 90);
    view.now = 100;
    cr_assert_eq(policy_predict.victim(state), 0);
    cr_assert_eq(foreseen_again, 1);
    policy_predict.destroy(state);
}

/* Otherwise the page could move back and forth forever, while a launch waits for the page to stop
 * moving. */
Test(predict, a_page_that_has_just_moved_does_not_move_back_at_the_same_launch) {
    void *state = policy_predict.create(&view);
    view.capacity = PAGES;
    view.period = 10;
    view.now = 20;
    tell(state, 0, PLACE_DEVICE, 25);
    tell(state, 0, PLACE_HOST, 25);
    cr_assert_eq(policy_predict.fetch_ahead(state), NO_PAGE);
    view.now++;
    cr_assert_eq(policy_predict.fetch_ahead(state), 0);
    policy_predict.destroy(state);
}

Test(predict, a_page_that_a_kernel_reads_again_and_again_is_always_fetched) {
    void *state = policy_predict.create(&view);
    view.is_erratic = true;
    tell(state, 0, PLACE_HOST, 0);
    cr_assert(policy_predict.leaves_in_place(state, 0, MIB));
    cr_assert_not(policy_predict.leaves_in_place(state, 0, 2 * MIB));
    policy_predict.destroy(state);
}

Test(predict, among_random_uses_a_page_is_fetched_only_if_it_is_used_more_than_one_on_the_card) {
    void *state = policy_predict.create(&view);
    view.is_erratic = true;
    tell(state, 0, PLACE_HOST, 0);
    for (int i = 0; i < 3 * ERRATIC_RENT_PAGES; i++) {
        view.now++;
        tell(state, 1, PLACE_DEVICE, 0);
        cr_assert(policy_predict.leaves_in_place(state, 0, MIB));
    }
    bool stays = true;
    for (int i = 0; i < ERRATIC_RENT_PAGES; i++) {
        view.now++;
        stays = policy_predict.leaves_in_place(state, 0, MIB);
    }
    cr_assert_not(stays);
    policy_predict.destroy(state);
}

Test(predict, launches_that_the_last_step_did_not_have_make_every_page_due_later) {
    void *state = policy_predict.create(&view);
    view.period = 1000;
    view.now = 2000;
    tell(state, 0, PLACE_DEVICE, 2010);
    policy_predict.victim(state);
    view.now++;
    view.period += 30;
    policy_predict.victim(state);
    view.now = 2010 + OVERDUE_LAUNCHES;
    policy_predict.victim(state);
    cr_assert_eq(foreseen_again, 0);
    view.now += 30;
    policy_predict.victim(state);
    cr_assert_eq(foreseen_again, 1);
    policy_predict.destroy(state);
}

Test(predict, a_shift_moves_the_later_slots_and_keeps_them_in_order) {
    static struct outline outline = {
        .slot_count = 3, .slots = {{.start = 10}, {.start = 20}, {.start = 30}, {.start = 40}}};
    outline_shift(&outline, 0, 5);
    cr_assert(outline.slots[0].start == 10 && outline.slots[3].start == 45);
    outline_shift(&outline, 1, -12);
    cr_assert(outline.slots[1].start == 25 && outline.slots[2].start == 26);
    cr_assert_eq(outline.slots[3].start, 33);
}
