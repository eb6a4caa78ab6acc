#include "policies/predict/schedule.h"

/* Shifts the outline and the pages' due times after a small change in the period. The current step
 * has had a few launches more or fewer than the last step, so every remaining launch comes that
 * much later or earlier. Even a small shift matters, since an optimizer's whole update may take
 * only a dozen launches. */
static void follow_drift(struct schedule *schedule, struct agenda *agenda) {
    int32_t launches = (int32_t)(agenda->view->period - schedule->outlined_period);
    outline_shift(&schedule->outline, agenda->situation.first, launches);
    agenda_shift(agenda, launches);
    schedule->outline_credit -= agenda->page_end + schedule->outline.slot_count;
    schedule->outlined_period = agenda->view->period;
}

/* Keeps, shifts, drops or rebuilds the outline. Returns true only if the outline was rebuilt. */
static bool renew_outline(struct schedule *schedule, struct agenda *agenda, struct record *record) {
    const struct policy_view *view = agenda->view;
    uint32_t drift =
        MAX(view->period, schedule->outlined_period) - MIN(view->period, schedule->outlined_period);
    bool serves = agenda->situation.outline != NULL && drift <= view->period / DRIFT_DIVISOR &&
                  view->now < schedule->outline.stale_at;
    if (serves) {
        if (drift != 0 && schedule->outline_credit >= 0) {
            follow_drift(schedule, agenda);
        }
        return false;
    }
    if (view->period == 0 || schedule->outline_credit < 0) {
        agenda_follow(agenda, NULL);
        return false;
    }
    outline_make(&schedule->outline, record);
    agenda_follow(agenda, &schedule->outline);
    int64_t cost = (int64_t)schedule->outline.work + agenda->page_end;
    schedule->outline_credit = MIN(schedule->outline_credit, OUTLINES_SAVED_UP * cost) - cost;
    schedule->outlined_period = view->period;
    return true;
}

/* Returns how many more pages are live than the outline expects, for example because this batch is
 * longer than the last. The result is negative if fewer are live. The comparison uses the previous
 * launch, since the current launch may not have its new tensors yet. */
static int32_t unexpected_pages(const struct policy_view *view) {
    return (int32_t)view->past_launch(view->space, view->now - 1).live_pages -
           (int32_t)view->past_launch(view->space, view->now - 1 - view->period).most_live_pages;
}

/* Recomputes the cover and the plan for one step ahead, or as far as the outline reaches. */
static void plan_again(struct schedule *schedule, struct agenda *agenda) {
    const struct policy_view *view = agenda->view;
    const struct outline *outline = &schedule->outline;
    struct situation *situation = &agenda->situation;
    agenda_advance(agenda);
    const struct slot *slot = &outline->slots[situation->first];
    uint32_t last = outline_slot_of(outline, situation->first, view->now + view->period);
    situation->end = MIN(last + 1, outline->slot_count);
    situation->first_share =
        (float)(slot[1].start - view->now - 1) / (float)(slot[1].start - slot->start);
    situation->capacity = (int32_t)view->capacity - unexpected_pages(view);
    cover_choose(&schedule->cover, situation);
    plan_make(&schedule->plan, &schedule->cover, situation, view);
    schedule->moves = 0;
    int64_t cost = (int64_t)COST_A_SLOT * (situation->end - situation->first);
    schedule->plan_credit = MIN(schedule->plan_credit, PLANS_SAVED_UP * cost) - cost;
}

bool schedule_catch_up(struct schedule *schedule, struct agenda *agenda, struct record *record) {
    const struct policy_view *view = agenda->view;
    bool is_new = false;
    if (view->now != schedule->caught_up_at) {
        schedule_earn(schedule, CREDIT_A_LAUNCH * (view->now - schedule->caught_up_at));
        schedule->caught_up_at = view->now;
        agenda_forget_overdue(agenda);
        is_new = renew_outline(schedule, agenda, record);
    }
    if (agenda->situation.outline == NULL) {
        return false;
    }
    bool is_old = view->now >= schedule->outline.slots[agenda->situation.first + 1].start ||
                  schedule->moves >= MAX(view->capacity / REPLAN_DIVISOR, view->queue_pages);
    if (is_new || (is_old && schedule->plan_credit >= 0)) {
        plan_again(schedule, agenda);
    }
    return true;
}

void schedule_count_move(struct schedule *schedule, enum place toward, enum gap_kind kind) {
    struct plan *plan = &schedule->plan;
    schedule->moves++;
    schedule_earn(schedule, CREDIT_A_MOVE);
    if (toward == PLACE_DEVICE) {
        plan->fetches -= plan->fetches > 0;
        return;
    }
    plan->evictions -= plan->evictions > 0;
    plan->overflowing -= plan->overflowing > 0;
    plan->chosen[kind].count -= plan->chosen[kind].count > 0;
    for (enum purpose purpose = 0; purpose < PURPOSES; purpose++) {
        plan->others[purpose].count -= plan->others[purpose].count > 0;
    }
}
