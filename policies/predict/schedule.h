/* The schedule keeps the plan current at a bounded cost. It renews the outline as the step goes on,
 * and plans again from where the pages really are, so the plan adapts when a step differs from the
 * record. Both jobs are paid for with credit, as tunables.h describes. */
#ifndef MEMSHIM_POLICIES_PREDICT_SCHEDULE_H
#define MEMSHIM_POLICIES_PREDICT_SCHEDULE_H

#include "policies/predict/agenda.h"
#include "policies/predict/plan.h"

/* Start with zeros. */
struct schedule {
    struct outline outline;
    struct cover cover;
    struct plan plan;
    uint32_t outlined_period;
    uint32_t moves; /* since the plan was made */
    uint64_t caught_up_at;
    int64_t outline_credit, plan_credit;
};

static inline void schedule_earn(struct schedule *schedule, uint64_t credit) {
    schedule->outline_credit += (int64_t)credit;
    schedule->plan_credit += (int64_t)credit;
}

/* Brings the schedule and the agenda up to the current launch. Returns false if there is no
 * plan. */
bool schedule_catch_up(struct schedule *schedule, struct agenda *agenda, struct record *record);
/* Counts a move against the plan. Call it whenever a page begins to move, planned or not. */
void schedule_count_move(struct schedule *schedule, enum place toward, enum idle_kind kind);

#endif
