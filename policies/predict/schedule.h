/* The schedule decides when the `predict` policy recomputes its outline (outline.h), cover
 * (cover.h) and plan (plan.h), and holds all three.
 *
 * The outline is rebuilt when half of it has passed, or when the length of the step changes by more
 * than a little. The cover and the plan are recomputed at each new slot and after every few moves.
 * They start from where the pages actually are, so the policy adapts when a step differs from the
 * record. Two token buckets of *credit*, which tunables.h describes, bound the CPU time that this
 * work takes. */
#ifndef MEMSHIM_POLICIES_PREDICT_SCHEDULE_H
#define MEMSHIM_POLICIES_PREDICT_SCHEDULE_H

#include "policies/predict/agenda.h"
#include "policies/predict/plan.h"

/* A schedule must be zero-initialized. */
struct schedule {
    struct outline outline;
    struct cover cover;
    struct plan plan;
    uint32_t outlined_period; /* the period that the outline was built or last shifted for */
    uint32_t moves;           /* the moves that have begun since the plan was made */
    uint64_t caught_up_at;    /* the launch at which schedule_catch_up last ran */
    int64_t outline_credit, plan_credit; /* negative while the work must be put off */
};

/* Adds credit to both token buckets. */
static inline void schedule_earn(struct schedule *schedule, uint64_t credit) {
    schedule->outline_credit += (int64_t)credit;
    schedule->plan_credit += (int64_t)credit;
}

/* Brings the agenda up to the current launch, and recomputes the outline and the plan if they are
 * out of date and credit allows. Returns whether there is a plan. There is none without a step, or
 * while there is no credit for a new outline. */
bool schedule_catch_up(struct schedule *schedule, struct agenda *agenda, struct record *record);
/* Subtracts a move from the plan's allowances. Call it whenever a page begins to move, whether or
 * not the plan asked for the move. */
void schedule_count_move(struct schedule *schedule, enum place toward, enum gap_kind kind);

#endif
