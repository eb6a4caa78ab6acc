/* Compares the `predict` policy with the optimal schedule, which an exhaustive search finds, on
 * small random steps. */
#include "policies/predict/cover.h"
#include "policies/table.h"
#include "tests/unit/toy_card.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { SETS = 1 << TOY_TENSORS, WARM_STEPS = 3, NEVER = 1 << 20, CASES = 60 };

static unsigned below(unsigned end) {
    return (unsigned)random() % end;
}

static unsigned count_of(unsigned set) {
    return (unsigned)__builtin_popcount(set);
}

/* Returns a random step. Most launches take no time, so that PCIe cannot keep up. If
 * `has_temporaries` is true, about a third of the tensors are allocated and freed within the
 * step. */
static struct toy_job random_job(bool has_temporaries) {
    struct toy_job job = {.capacity = 3 + below(2), .launch_count = TOY_LAUNCHES - below(4)};
    struct toy_launch *last[TOY_TENSORS] = {0};
    unsigned temporary = 0;
    for (unsigned tensor = 0; tensor < TOY_TENSORS && has_temporaries; tensor++) {
        temporary |= (unsigned)(below(3) == 0) << tensor;
    }
    for (struct toy_launch *at = job.launches; at < job.launches + job.launch_count; at++) {
        unsigned tensor = below(TOY_TENSORS);
        bool is_temporary = temporary >> tensor & 1;
        *at = (struct toy_launch){tensor, below(6) / 4 * (1 + below(2)),
                                  is_temporary && last[tensor] == NULL, is_temporary};
        if (last[tensor] != NULL) {
            last[tensor]->frees = false;
        }
        last[tensor] = at;
    }
    return job;
}

/* The state of a dynamic-programming search over the sets of tensors on the device, which are bit
 * masks. The search moves whole tensors, and its tick is the time to move one tensor. times[set] is
 * the earliest time at which the job can reach its current launch with that set on the device. */
struct search {
    const struct toy_job *job;
    unsigned live;
    int times[SETS];
};

/* Tries each combination of at most one eviction and one fetch in a tick, and returns whether any
 * entry of `times` improved. The tensors in `used` must stay on the device. A fetch may take the
 * frames that the same tick's eviction frees, which is slightly better than any real schedule can
 * do. */
static bool try_moves(const struct search *search, unsigned set, unsigned used, int *times) {
    bool is_better = false;
    for (unsigned out = 0; out < SETS; out = MAX(2 * out, 1)) {
        for (unsigned in = 0; in < SETS; in = MAX(2 * in, 1)) {
            unsigned absent =
                count_of(set & ~out) < search->job->capacity ? search->live & ~set : 0;
            int *time = &times[(set & ~out) | in];
            if ((out & set & ~used) == out && (in & absent) == in &&
                *time > search->times[set] + 1) {
                *time = search->times[set] + 1;
                is_better = true;
            }
        }
    }
    return is_better;
}

static void try_waiting(struct search *search) {
    for (bool is_better = true; is_better;) {
        is_better = false;
        for (unsigned set = 0; set < SETS; set++) {
            is_better |= search->times[set] < NEVER && try_moves(search, set, 0, search->times);
        }
    }
}

/* Adds a new tensor to every set that has room for it, or removes a freed tensor from every set. */
static void set_live(struct search *search, unsigned tensor, bool is_live) {
    search->live ^= tensor;
    for (unsigned set = 0; set < SETS; set++) {
        int *without = &search->times[set];
        int *with = &search->times[set | tensor];
        if ((set & tensor) == 0) {
            int best = MIN(*with, *without);
            *with = is_live && count_of(set) < search->job->capacity ? best : NEVER;
            *without = is_live ? NEVER : best;
        }
    }
}

static void try_launch(struct search *search, struct toy_launch launch) {
    unsigned tensor = 1U << launch.tensor;
    try_waiting(search);
    if (launch.makes) {
        set_live(search, tensor, true);
    }
    for (unsigned set = 0; set < SETS; set++) {
        search->times[set] = (set & tensor) != 0 ? search->times[set] : NEVER;
    }
    for (unsigned tick = 0; tick < launch.length; tick++) {
        int times[SETS];
        for (unsigned set = 0; set < SETS; set++) {
            times[set] = NEVER;
        }
        for (unsigned set = 0; set < SETS; set++) {
            if (search->times[set] < NEVER) {
                try_moves(search, set, tensor, times);
            }
        }
        memcpy(search->times, times, sizeof times);
    }
    if (launch.frees) {
        set_live(search, tensor, false);
    }
}

static int least_of(const int *times) {
    int least = NEVER;
    for (unsigned set = 0; set < SETS; set++) {
        least = MIN(least, times[set]);
    }
    return least;
}

/* Returns the optimal time for the steps after the warm-up, in the toy card's ticks. The search may
 * start from any placement of the tensors. */
static unsigned best_ticks(const struct toy_job *job) {
    struct search search = {.job = job};
    for (unsigned i = job->launch_count; i-- > 0;) {
        unsigned tensor = 1U << job->launches[i].tensor;
        search.live = job->launches[i].makes ? search.live & ~tensor : search.live | tensor;
    }
    for (unsigned set = 0; set < SETS; set++) {
        search.times[set] = (set & ~search.live) == 0 && count_of(set) <= job->capacity ? 0 : NEVER;
    }
    for (unsigned i = 0; i < (TOY_STEPS - WARM_STEPS) * job->launch_count; i++) {
        try_launch(&search, job->launches[i % job->launch_count]);
    }
    return (unsigned)least_of(search.times) * TOY_TENSOR_PAGES;
}

static unsigned ticks_under(const struct policy *policy, const struct toy_job *job) {
    struct toy_run run = toy_run(policy, job);
    unsigned ticks = 0;
    for (unsigned step = WARM_STEPS; step < TOY_STEPS; step++) {
        ticks += run.steps[step].ticks;
    }
    return ticks;
}

Test(schedules, take_little_longer_than_the_best_from_the_fourth_step_on) {
    double best_sum = 0;
    double predict_sum = 0;
    double lru_sum = 0;
    for (unsigned seed = 1; seed <= CASES; seed++) {
        srandom(seed);
        struct toy_job job = random_job(true);
        double best = best_ticks(&job);
        double predict = ticks_under(&policy_predict, &job);
        double lru = ticks_under(&policy_lru, &job);
        cr_expect_leq(predict, 1.3 * best, "seed %u: %g against %g", seed, predict, best);
        cr_expect_leq(predict, lru, "seed %u", seed);
        best_sum += best;
        predict_sum += predict;
        lru_sum += lru;
    }
    cr_assert_leq(predict_sum, 1.05 * best_sum);
    cr_assert_geq(lru_sum, 1.3 * best_sum, "the steps are too easy to distinguish the policies");
}

/* Returns the fewest fetches that one step needs, if it starts with the lowest-numbered tensors on
 * the device. */
static int fewest_fetches(const struct toy_job *job) {
    int fetches[SETS];
    for (unsigned set = 0; set < SETS; set++) {
        fetches[set] = set == (1U << job->capacity) - 1 ? 0 : NEVER;
    }
    for (unsigned i = 0; i < job->launch_count; i++) {
        unsigned tensor = 1U << job->launches[i].tensor;
        for (unsigned set = 0; set < SETS; set++) {
            for (unsigned out = 1; out < SETS && (set & tensor) == 0; out *= 2) {
                int *after = &fetches[(set & ~out) | tensor];
                *after = (set & out) != 0 ? MIN(*after, fetches[set] + 1) : *after;
            }
            fetches[set] = (set & tensor) != 0 ? fetches[set] : NEVER;
        }
    }
    return least_of(fetches);
}

static uint16_t next_launch_of(const struct toy_job *job, unsigned tensor, unsigned from) {
    while (from < job->launch_count && job->launches[from].tensor != tensor) {
        from++;
    }
    return (uint16_t)from;
}

Test(schedules, cover_the_overflow_with_the_fewest_fetches) {
    static struct outline outline;
    static struct situation situation;
    static struct cover cover;
    for (unsigned seed = 1; seed <= 10 * CASES; seed++) {
        srandom(seed);
        struct toy_job job = random_job(false);
        outline.slot_count = job.launch_count;
        situation =
            (struct situation){&outline, 0, job.launch_count, 1, .capacity = (int32_t)job.capacity};
        for (unsigned tensor = 0; tensor < TOY_TENSORS; tensor++) {
            struct census *census =
                tensor < job.capacity ? &situation.on_device : &situation.on_host;
            census->pages[GAP_DIRTY][next_launch_of(&job, tensor, 0)]++;
        }
        for (unsigned i = 0; i < job.launch_count; i++) {
            outline.slots[i].live_pages = TOY_TENSORS;
            outline.slots[i + 1].first_group = i + 1;
            outline.groups[i] = (struct gap_group){
                next_launch_of(&job, job.launches[i].tensor, i + 1), GAP_DIRTY, 1};
        }
        cover_choose(&cover, &situation);
        cr_assert_eq(cover.slots[job.launch_count - 1].fetches, fewest_fetches(&job), "seed %u",
                     seed);
    }
}

static struct toy_job loop_over_all(unsigned length, bool reads_once) {
    struct toy_job job = {TOY_TENSORS - 2, TOY_TENSORS, .reads_once = reads_once};
    for (unsigned i = 0; i < TOY_TENSORS; i++) {
        job.launches[i] = (struct toy_launch){.tensor = i, .length = length};
    }
    return job;
}

Test(schedules, hide_every_copy_where_there_is_time_and_move_little_more_than_the_overflow) {
    struct toy_job job = loop_over_all(2, false);
    struct toy_run run = toy_run(&policy_predict, &job);
    unsigned fetches = 0;
    for (unsigned step = WARM_STEPS; step < TOY_STEPS; step++) {
        cr_assert_leq(run.steps[step].ticks, 2 * TOY_TENSORS * TOY_TENSOR_PAGES * 102 / 100);
        fetches += run.steps[step].fetches;
    }
    cr_assert_leq(fetches, (TOY_STEPS - WARM_STEPS) * 4 * TOY_TENSOR_PAGES);
}

Test(schedules, use_in_place_what_would_only_pass_through_the_card) {
    struct toy_job job = loop_over_all(0, true);
    struct toy_step last = toy_run(&policy_predict, &job).steps[TOY_STEPS - 1];
    cr_assert_geq(last.pages_in_place, TOY_TENSOR_PAGES);
    cr_assert_leq(last.ticks, 5 * TOY_TENSOR_PAGES / 2);
}

Test(schedules, do_not_fetch_into_free_frames_what_must_leave_again_right_after_one_pass) {
    struct toy_job job = loop_over_all(0, true);
    job.capacity = 4;
    job.launches[4].length = 3;
    job.launches[5].makes = job.launches[6].makes = job.launches[6].frees = true;
    job.launches[job.launch_count++] = (struct toy_launch){.tensor = 5, .frees = true};
    struct toy_step last = toy_run(&policy_predict, &job).steps[TOY_STEPS - 1];
    cr_assert_leq(last.fetches, TOY_TENSOR_PAGES / 2, "%u pages were fetched", last.fetches);
}
