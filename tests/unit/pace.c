/* Tests of the costs and rates that the pager derives from timed spans of GPU work. */
#include "core/pager/measure/pace.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static struct policy_view view;
static struct pace pace;

static void set_up(void) {
    view = (struct policy_view){.page_bytes = MIB};
    pace = (struct pace){.history = history_create(), .view = &view};
}

static void tear_down(void) {
    free(pace.history);
}

TestSuite(pace, .init = set_up, .fini = tear_down);

static void see(enum span_kind kind, uint64_t bytes, bool is_duplex, uint64_t duration_ns) {
    struct timed_span span = {kind, bytes, .notes[PACE_NOTE_IS_DUPLEX] = is_duplex};
    pace_see_span(&pace, &span, 1, duration_ns);
}

static void launch(int count) {
    for (int i = 0; i < count; i++) {
        history_add_launch(pace.history, 1, false);
        view.now = pace.history->steps.now;
    }
}

static void stall(uint64_t start_ns, uint64_t duration_ns) {
    struct timed_span span = {SPAN_STALL, .notes[PACE_NOTE_LAUNCH] = view.now};
    pace_see_span(&pace, &span, start_ns, duration_ns);
}

Test(pace, each_direction_has_a_cost_alone_and_a_cost_beside_the_other) {
    see(SPAN_COPY_TO_DEVICE, MIB, false, 130);
    see(SPAN_COPY_TO_DEVICE, 2 * MIB, false, 200);
    cr_assert_eq(view.costs.fetch_ns, 100, "the shortest was disturbed least");
    cr_assert_eq(view.costs.evict_ns, 100, "it is borrowed until it has been timed");
    see(SPAN_COPY_TO_HOST, MIB, false, 110);
    for (uint64_t ns = 170; ns <= 190; ns += 10) {
        see(SPAN_COPY_TO_DEVICE, MIB, true, ns);
    }
    cr_assert(view.costs.fetch_ns == 100 && view.costs.duplex_fetch_ns == 180);
    cr_assert(view.costs.evict_ns == 110 && view.costs.duplex_evict_ns == 110);
}

Test(pace, a_remap_that_sometimes_waits_for_the_gpu_counts_by_its_mean) {
    for (int i = 0; i < 4; i++) {
        see(SPAN_REMAP, 0, false, i == 1 ? 1300 : 100);
    }
    cr_assert_float_eq(view.costs.remap_ns, 2 * 400, 1);
}

Test(pace, launches_share_the_time_between_stalls_less_their_use_in_place) {
    see(SPAN_LAUNCH, MIB, false, 50);
    launch(1);
    stall(1000, 500);
    launch(4);
    history_launch(pace.history, 3)->pages_in_place = 4;
    stall(2500, 7000);
    for (uint64_t time = 2; time <= 5; time++) {
        cr_assert_eq(history_launch(pace.history, time)->past.compute_ns, (1000 - 4 * 50) / 4.0F);
    }
}

static uint32_t lead_with_launches_of(float compute_ns) {
    uint32_t lead = 0;
    for (int i = 0; i < 1000; i++) {
        launch(1);
        history_launch(pace.history, view.now)->past.compute_ns = compute_ns;
        lead = pace_lead(&pace);
    }
    return lead;
}

Test(pace, the_host_runs_further_ahead_of_short_launches) {
    see(SPAN_COPY_TO_DEVICE, MIB, false, 100000);
    view.period = 10;
    cr_assert_eq(lead_with_launches_of(1e6F), SHORTEST_LEAD_LAUNCHES);
    cr_assert_eq(lead_with_launches_of(24900), 4 * LEAD_COPIES);
    cr_assert_eq(lead_with_launches_of(100), LONGEST_LEAD_LAUNCHES);
}
