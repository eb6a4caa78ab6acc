/* Tests of advice whose conditions would take too much time or too many allocations to produce in a
 * real run. */
#include "core/profile/advice/adviser.h"

#include <criterion/criterion.h>

static struct profile profile;
static struct findings findings;
static struct advice_list list;

static struct options options = {.overlap = OVERLAP_VETTED};
static struct run run = {.options = &options, .profile = &profile, .limit_bytes = 8 * GIB};
static struct shapes shapes;

static size_t advise_on(void (*topic)(const struct adviser *)) {
    list.count = 0;
    topic(&(struct adviser){&run, &findings, &list,
                            (double)findings.need_bytes / (double)run.limit_bytes, &shapes});
    return list.count;
}

static size_t advise(void) {
    return advise_on(advise_on_allocations);
}

/* Describes a training job that needs 10 GiB under a limit of 8 GiB, and loses half of each
 * one-second step to offload. */
static void overflow(void) {
    findings.need_bytes = 10 * GIB;
    findings.roles.kind = JOB_TRAINING;
    findings.roles.is_known[ROLE_TEMPORARY] = true;
    findings.steady.step_ns = 1e9;
    findings.cost = (struct offload_cost){.is_timed = true,
                                          .is_steady = true,
                                          .step_lost_share = 0.5,
                                          .step_lost_ns = 0.5e9,
                                          .traffic_bytes = 4 * GIB,
                                          .link_bytes_per_ns = 25};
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

Test(advice, overlap_saves_no_more_than_a_step_loses_and_only_kernels_are_vetted) {
    overflow();
    findings.steps = 2;
    findings.totals.span_ns = 10000 * MILLISECOND_NS;
    findings.totals.spans[SPAN_UNBOUNDED_STALL].duration_ns = 8000 * MILLISECOND_NS;
    findings.cost.stalled_ns = 8e9;
    run.blockers[0] = (struct blocker){.name = "custom_kernel", .launches = 9};
    cr_assert_eq(advise_on(advise_on_overlap), 1);
    cr_assert_eq(list.items[0].saved_ns, 0.5e9);
    findings.steady.step_ns = 0;
    cr_assert_eq(advise_on(advise_on_overlap), 1);
    cr_assert_eq(list.items[0].saved_ns, 0);
    run.blockers[0].name = "cuLaunchHostFunc";
    cr_assert_eq(advise_on(advise_on_overlap), 0);
}

Test(advice, a_graph_stays_if_moves_would_take_as_long) {
    overflow();
    findings.roles.kind = JOB_INFERENCE;
    run.blockers[0] = (struct blocker){.name = "cuGraphLaunch", .launches = 9};
    cr_assert_eq(advise_on(advise_on_graph), 1);
    findings.cost.link_bytes_per_ns = 2 * GIB / findings.cost.step_lost_ns;
    cr_assert_eq(advise_on(advise_on_graph), 0);
}

Test(advice, a_batch_shrinks_by_whole_samples_and_to_no_less_than_one) {
    overflow();
    findings.floor_bytes = 4 * GIB;
    findings.batch_scale = 0.4;
    shapes.batch = 3;
    cr_assert_eq(advise_on(advise_on_batch), 1);
    cr_assert_float_eq((double)list.items[0].saved_bytes, 4.0 * GIB, MIB);
    shapes.batch = 2;
    cr_assert_eq(advise_on(advise_on_batch), 0);
}

Test(advice, an_optimizer_with_no_fused_form_is_not_told_to_fuse) {
    overflow();
    profile.roles.updated_bytes = 4 * GIB;
    profile.roles.update_temporaries.most_bytes = GIB;
    findings.roles.bytes[ROLE_OPTIMIZER] = 8 * GIB;
    cr_assert_eq(advise_on(advise_on_update), 1);
    findings.roles.bytes[ROLE_OPTIMIZER] = 4 * MIB;
    cr_assert_eq(advise_on(advise_on_update), 0);
}

Test(advice, checkpointing_comes_last_where_recomputing_takes_longer_than_offload) {
    static const struct layer_list layers = {.count = 8};
    overflow();
    findings.layers =
        (struct layer_findings){.list = &layers, .segments = 8, .activation_bytes = 4 * GIB};
    cr_assert_eq(advise_on(advise_on_checkpoints), 1);
    cr_assert_eq(list.items[0].priority, PRIORITY_HIGH);
    findings.cost.step_lost_share = 0.05;
    cr_assert_eq(advise_on(advise_on_checkpoints), 1);
    cr_assert_eq(list.items[0].priority, PRIORITY_LOW);
}
