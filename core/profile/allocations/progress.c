/* Follows the job through its phases and steps, from the calls of its models and from the capture
 * and replay of its CUDA graphs. */
#include "core/profile/allocations/profile.h"

/* Calls stop counting as steps once work outside every model has gone on for as many launches as
 * preceded that work, plus this many. */
enum { LAUNCHES_BETWEEN_CALLS = 1024 };

static void cut(struct profile *profile) {
    phases_cut(&profile->phases, profile->buffers.now.buffer_bytes);
}

bool profile_passes_gate(struct profile *profile, uint64_t context) {
    bool is_gate = model_calls_has_gate(&profile->calls, context);
    if (is_gate && !profile->calls.is_at_gate) {
        profile->calls.is_at_gate = true;
        cut(profile);
    }
    return is_gate;
}

/* Counts a call of a model. The search for a repeating stretch of launches is reset, so that it
 * starts afresh if calls later stop being seen. */
static void count_call(struct profile *profile, uint8_t phase) {
    bool has_new_meaning = model_calls_add(&profile->calls, phase);
    if (profile->roles.passes > 0 || profile->steps_are_marked || profile->hides_calls) {
        return;
    }
    profile->step_rule += has_new_meaning || !profile_steps_are_calls(profile);
    profile->steps_ended = model_calls_steps(&profile->calls) - 1;
    profile->step_launches = profile->step_search_at = 0;
    profile->calls_count_until = UINT64_MAX;
}

void profile_work_outside_calls(struct profile *profile) {
    profile->calls_count_until =
        MIN(profile->calls_count_until, 2 * profile->buffers.now.launch + LAUNCHES_BETWEEN_CALLS);
}

static void stop_counting_calls(struct profile *profile) {
    profile->hides_calls = true;
    profile->calls_count_until = 0;
}

void profile_give_up_calls(struct profile *profile) {
    profile->calls.has_given_up = true;
    stop_counting_calls(profile);
}

static void begin_call(struct profile *profile, const struct call_sighting *sighting) {
    uint8_t phase = phases_find(&profile->phases, sighting->model, sighting->activity);
    if (!profile->calls.is_at_gate) {
        cut(profile);
    }
    phases_assign(&profile->phases, phase);
    profile->updates.is_paused = sighting->is_reevaluation;
    if (profile->capture.depth > 0) {
        profile->capture.work.has_call = true;
    } else {
        count_call(profile, phase);
    }
}

void profile_see_call(struct profile *profile, const struct call_sighting *sighting) {
    struct model_calls *calls = &profile->calls;
    if (calls->has_given_up || sighting->is_in_compiler) {
        profile->updates.is_paused = false;
    } else if (model_calls_see(calls, sighting)) {
        begin_call(profile, sighting);
    } else if (sighting->model == NULL) {
        profile_work_outside_calls(profile);
    }
    calls->asking_context = 0;
    calls->is_at_gate = false;
}

/* An optimizer's step may be captured alone, with no backward pass before it. A capture on an
 * autograd thread holds only part of one backward pass, and the same thread will launch the replays
 * of that graph. */
void profile_begin_capture(struct profile *profile, const struct worker *worker) {
    struct roles *roles = &profile->roles;
    if (profile->capture.depth++ > 0) {
        return;
    }
    profile->capture = (struct capture){.depth = 1,
                                        .is_in_backward = worker->runs_backward,
                                        .passes = roles->passes,
                                        .pending_passes = roles->passes - roles->passes_at_update,
                                        .passes_per_step = roles->passes_per_step,
                                        .updates = profile->updates};
    if (!worker->runs_backward) {
        roles->passes_at_update = saturating_sub(roles->passes, 1);
    }
}

struct graph_work profile_end_capture(struct profile *profile) {
    struct capture *capture = &profile->capture;
    struct roles *roles = &profile->roles;
    struct graph_work work = capture->work;
    if (--capture->depth > 0 || capture->is_in_backward) {
        return (struct graph_work){0};
    }
    work.passes = roles->passes - capture->passes;
    work.steps = saturating_sub(capture->updates.steps, profile->updates.steps);
    work.phase = work.has_call || profile->calls.is_in_call || work.passes > 0
                     ? profile->phases.current
                     : PHASE_SETUP;
    profile->captured_passes += work.passes;
    roles->passes_at_update = roles->passes - capture->pending_passes;
    roles->passes_per_step = capture->passes_per_step;
    return work;
}

static void replay_training(struct profile *profile, const struct graph_work *work) {
    struct roles *roles = &profile->roles;
    if (work->passes > 0) {
        roles->passes += work->passes;
        roles->is_in_forward = profile->phases.has_learnt = false;
        profile_count_pass(profile);
    }
    if (work->has_update && roles_count_update(roles)) {
        roles->passes_per_step = MAX(roles->passes_per_step / MAX(work->steps, 1), 1);
        profile->updates.steps += work->steps;
        profile->is_updating = work->steps > 0;
    }
}

void profile_replay(struct profile *profile, const struct graph_work *work) {
    if (profile->capture.depth > 0) {
        return;
    }
    if (work != NULL && work->phase != PHASE_SETUP) {
        cut(profile);
        phases_assign(&profile->phases, work->phase);
    }
    profile->phases.has_run = true;
    if (work != NULL && work->has_call) {
        count_call(profile, work->phase);
    } else {
        stop_counting_calls(profile);
    }
    if (work != NULL) {
        replay_training(profile, work);
    } else {
        profile->unknown_graphs++;
    }
}
