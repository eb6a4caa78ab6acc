/* Tests of the `predict` policy's plans (policies/predict/plan.h) in hand-made situations. A "slot"
 * is a run of consecutive launches. Unless a test says otherwise, each slot computes for as long as
 * one page takes to copy. */
#include "policies/predict/plan.h"

#include <criterion/criterion.h>

enum { CAPACITY = 1000, SLOTS = 400, LATER = SLOTS, COPY_NS = 1000 };

static struct outline outline;
static struct situation situation;
static struct cover cover;
static struct policy_view view;

static void set_compute(float slot_ns) {
    for (uint32_t slot = 0; slot <= SLOTS; slot++) {
        outline.slots[slot].start_ns = (float)slot * slot_ns;
    }
}

static void set_live(uint32_t from, uint32_t end, uint32_t pages) {
    for (uint32_t slot = from; slot < end; slot++) {
        outline.slots[slot].live_pages = pages;
    }
}

static void set_up(void) {
    outline.slot_count = SLOTS;
    set_compute(COPY_NS);
    situation = (struct situation){&outline, 0, SLOTS, 1, .capacity = CAPACITY};
    view = (struct policy_view){
        .capacity = CAPACITY,
        .queue_pages = 2,
        .costs = {COPY_NS, COPY_NS, 1.1F * COPY_NS, 1.1F * COPY_NS, 1.25F * COPY_NS, 0}};
}

TestSuite(plans, .init = set_up);

static const struct plan *make(void) {
    static struct plan plan;
    cover_choose(&cover, &situation);
    plan_make(&plan, &cover, &situation, &view);
    return &plan;
}

static void put_on_host(uint32_t due, int32_t pages) {
    situation.on_host.pages[GAP_DIRTY][due] += pages;
}

static void put_on_device(enum gap_kind kind, uint32_t due, int32_t pages) {
    situation.on_device.pages[kind][due] += pages;
}

Test(plans, fetch_early_only_into_frames_that_stay_free_until_the_page_is_due) {
    set_live(0, SLOTS, 900);
    put_on_host(350, 100);
    cr_assert_eq(make()->fetches, 100);
    set_live(100, 110, 1100);
    cr_assert_eq(make()->fetches, 0);
}

Test(plans, evict_for_a_peak_at_once_and_no_more_than_it_needs) {
    set_live(0, SLOTS, 900);
    set_live(300, 310, 1050);
    put_on_device(GAP_DIRTY, 390, 500);
    const struct plan *plan = make();
    cr_assert_eq(plan->chosen[GAP_DIRTY].count, 50);
    cr_assert_eq(plan->others[FOR_ROOM].count + plan->others[FOR_FETCHES].count, 0);
    cr_assert(plan->evictions >= 50 && plan->evictions <= 60);
}

Test(plans, prefer_a_page_that_needs_one_copy_if_it_covers_the_same_peak) {
    set_live(100, 110, 1050);
    put_on_device(GAP_DIRTY, 390, 500);
    put_on_device(GAP_CLEAN, 200, 20);
    put_on_device(GAP_DYING, 120, 20);
    const struct plan *plan = make();
    cr_assert_eq(plan->chosen[GAP_CLEAN].count, 20);
    cr_assert_eq(plan->chosen[GAP_DYING].count, 20);
    cr_assert_eq(plan->chosen[GAP_DIRTY].count, 10);
    cr_assert_eq(cover.slots[SLOTS - 1].evictions, 30);
    cr_assert_eq(cover.slots[SLOTS - 1].fetches, 30);
}

Test(plans, hold_evictions_back_for_a_late_fetch_unless_they_are_late_too) {
    set_live(0, SLOTS, 900);
    set_live(390, SLOTS, 1100);
    put_on_host(10, 100);
    put_on_device(GAP_DIRTY, LATER, 500);
    cr_assert_eq(make()->evictions, 0);
    set_live(20, 30, 1300);
    cr_assert_gt(make()->evictions, 0);
}

Test(plans, evict_other_pages_when_the_chosen_ones_would_be_idle_too_late) {
    set_live(50, 60, 1100);
    put_on_device(GAP_DIRTY, 100, 500);
    outline.groups[0] = (struct gap_group){LATER, GAP_DIRTY, 500};
    for (uint32_t slot = 49; slot <= SLOTS; slot++) {
        outline.slots[slot].first_group = 1;
    }
    const struct plan *plan = make();
    cr_assert_eq(plan->chosen[GAP_DIRTY].count, 0);
    cr_assert_gt(plan->others[FOR_ROOM].count, 0);
    cr_assert_eq(plan->others[FOR_ROOM].earliest_due, 51);
    set_compute(10 * COPY_NS);
    cr_assert_eq(make()->others[FOR_ROOM].count, 0);
}

/* Sets up a full device, with 100 pages on the host that are all needed in slot `due`. */
static void expect_a_burst(uint32_t due) {
    set_live(0, SLOTS, 1100);
    put_on_host(due, 100);
    put_on_device(GAP_DIRTY, LATER, 500);
}

Test(plans, make_room_to_start_a_burst_of_fetches_in_time_and_no_sooner) {
    expect_a_burst(100);
    const struct plan *plan = make();
    cr_assert_gt(plan->others[FOR_FETCHES].count, 0);
    cr_assert_gt(plan->others[FOR_FETCHES].earliest_due, 100);
    set_compute(10 * COPY_NS);
    plan = make();
    cr_assert_eq(plan->others[FOR_FETCHES].count + plan->fetches, 0);
}

Test(plans, use_pages_in_place_only_on_a_link_where_that_is_quicker) {
    expect_a_burst(2);
    cr_assert_not(make()->prefers_in_place);
    view.costs.duplex_fetch_ns = COPY_NS / 0.55F;
    cr_assert(make()->prefers_in_place);
    set_compute(100 * COPY_NS);
    cr_assert_not(make()->prefers_in_place, "there is time to fetch them");
}

Test(plans, count_the_remaps_of_a_slow_driver) {
    expect_a_burst(2);
    view.costs.remap_ns = COPY_NS;
    cr_assert(make()->prefers_in_place);
}

Test(plans, use_pages_in_place_to_leave_the_way_out_to_late_evictions) {
    expect_a_burst(2);
    set_live(10, 20, 1400);
    cr_assert(make()->prefers_in_place);

    put_on_device(GAP_DIRTY, LATER, -500);
    outline.groups[0] = (struct gap_group){LATER, GAP_DIRTY, 500};
    for (uint32_t slot = 6; slot <= SLOTS; slot++) {
        outline.slots[slot].first_group = 1;
    }
    cr_assert_not(make()->prefers_in_place, "nothing else could leave meanwhile");
}

Test(plans, know_that_a_page_would_not_stay_on_a_full_card) {
    set_live(0, SLOTS, CAPACITY);
    put_on_device(GAP_DIRTY, 200, 500);
    cr_assert_eq(make()->leaving_due, 200);
    set_live(0, SLOTS, CAPACITY - 10);
    cr_assert_eq(make()->leaving_due, NO_SLOT);
    set_live(100, 110, CAPACITY + 10);
    cr_assert_eq(make()->leaving_due, 200);
}
