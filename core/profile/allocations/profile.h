/* The account of the program's memory: what each buffer is for, and where it came from.
 *
 * It only watches, the same in every mode, and nothing that moves memory depends on it. Births and
 * deaths are always followed. Launches are *studied*, which means that their pointers are looked
 * up, only while there is something to learn: until the second update of a training job, and for a
 * while after memory has grown or a new weight has been found. Later updates are found by
 * studying only the kinds of launch that began the first ones. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_PROFILE_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_PROFILE_H

#include "core/footprint.h"
#include "core/profile/allocations/model_calls.h"
#include "core/profile/allocations/roles.h"
#include "core/profile/allocations/updates.h"
#include "core/steps.h"

enum { PROFILE_USES = 8192, PROFILE_NAMES = 256, NAME_BYTES = 128, UPDATERS = 8 };

/* One of the program's threads. */
struct worker {
    uint32_t id;
    bool runs_backward; /* it is one of PyTorch's autograd threads */
    uint64_t launches;
};

struct birth {
    uint64_t start, size_bytes;
    struct site *site;
    enum origin origin;
    const struct stack *stack; /* NULL if the site was recalled */
    uint64_t context;
    uint16_t group;
};

struct named_buffer {
    char name[NAME_BYTES];
    uint64_t size_bytes, moved_bytes;
    enum role role;
    uint64_t start; /* 0 once it has died */
};

/* What a CUDA graph holds, and so what each of its replays does. */
struct graph_work {
    uint64_t passes, steps;
    bool has_update, has_call;
    uint8_t phase; /* PHASE_SETUP if the graph runs no model */
};

/* All open captures together. Captured work is used to infer roles, but does not count
 * as a step. */
struct capture {
    unsigned depth;
    bool is_in_backward;
    uint64_t passes, pending_passes, passes_per_step; /* the roles' counts as the first began */
    struct update_tally updates;                      /* as it would be, had the work run */
    struct graph_work work;
};

/* Start with {0}, and set `allocated_bytes`. */
struct profile {
    struct buffers buffers;
    const uint64_t *allocated_bytes; /* all that the program has from the driver */
    bool has_tensors;
    bool is_incomplete;                   /* there was no memory for a record */
    uint64_t reserved_bytes[MAX_DEVICES]; /* by the framework's allocator */
    uint32_t zero_stage;                  /* the highest that a call site implied */
    uint64_t matmul_bytes[2];             /* of their outputs: narrow, and 32-bit */
    enum trainer trainer;

    uint32_t declared_roles; /* a bit for each that the program has given to a buffer */
    uint64_t unknown_graphs; /* launches of graphs whose capture was not seen */
    /* The value of unknown_graphs at the latest backward pass that was seen. */
    uint64_t unknown_graphs_at_pass;
    uint64_t captured_passes;
    struct capture capture;

    uint32_t leader; /* the worker with the most launches outside backward passes */
    uint64_t leader_launches;
    uint64_t context, births_since_launch;
    uint64_t study_until, grown_launch, grown_bytes, grown_gradient_bytes;

    bool steps_are_marked;
    uint64_t step_rule; /* changes whenever the meaning of a step does */
    uint64_t steps_ended, step_peak_bytes;
    uint64_t step_launches, step_ends_at, step_search_at;
    uint64_t calls_count_until; /* the launch up to which a step of inference goes by calls */
    bool hides_calls;           /* some calls cannot be seen, so calls never count as steps again */
    struct update_tally updates;

    uint32_t signature;          /* of the latest launch */
    uint32_t updaters[UPDATERS]; /* signatures of launches that began an update */
    uint64_t leads[UPDATERS];    /* the contexts of such launches */
    size_t updater_count, lead_count;
    bool is_updating; /* the launches since an update began have all been of one kind */

    /* What a site had of its largest buffer, before a larger one was born at this tick. */
    struct {
        struct site *site;
        uint64_t tick, largest_bytes;
        struct stack stack;
        enum role role;
    } displaced;

    struct buffer *waiting;
    size_t use_count, name_count;
    struct buffer *uses[PROFILE_USES];
    struct named_buffer names[PROFILE_NAMES];
    struct model_calls calls;
    struct phases phases;
    struct roles roles;
    struct sites sites;
    /* Of the step finders that launches have been added to, the one with the most launches. NULL
     * before the first launch. */
    struct steps *step_finder;
};

bool profile_is_studying(const struct profile *profile);

/* From now on buffers are tensors. Those so far were the allocator's segments, and are forgotten.
 */
void profile_switch_to_tensors(struct profile *profile);
/* Call it once for each birth, first. The same birth a step later has the same context. */
uint64_t profile_next_context(struct profile *profile, struct worker *worker, uint64_t size_bytes);
void profile_born(struct profile *profile, const struct worker *worker, struct birth birth);
void profile_freed(struct profile *profile, const struct worker *worker, uint64_t start);
/* Python's answer for the buffers that wait for one. */
void profile_place_waiting(struct profile *profile, const struct python_place *place);

/* Returns whether it is to be studied, which must follow under the same hold of the lock. `finder`
 * is the step finder to which the launch has been added, or NULL for a launch that is only being
 * captured. */
bool profile_begin_launch(struct profile *profile, struct worker *worker, uint32_t signature,
                          struct steps *finder);
void profile_study_launch(struct profile *profile, const struct worker *worker,
                          const struct footprint *footprint, bool is_kernel);

/* Call this before a tensor is allocated on Python's main thread. Returns whether the allocation
 * may begin a call of a model, in which case Python's stack must be read. */
bool profile_passes_gate(struct profile *profile, uint64_t context);
/* Takes the result of every reading of Python's stack, whatever the reason for the reading. */
void profile_see_call(struct profile *profile, const struct call_sighting *sighting);
/* The program works outside every model, or on a thread whose calls cannot be seen. */
void profile_work_outside_calls(struct profile *profile);
void profile_give_up_calls(struct profile *profile);

void profile_begin_capture(struct profile *profile, const struct worker *worker);
struct graph_work profile_end_capture(struct profile *profile);
/* After profile_begin_launch for a graph. `work` is NULL if the graph's capture was not seen. */
void profile_replay(struct profile *profile, const struct graph_work *work);
/* Counts a backward pass that has ended or been replayed. Until an optimizer has been seen, each
 * backward pass counts as a step. */
void profile_count_pass(struct profile *profile);

/* Where there are no lifetimes to go by, what the program says replaces every guess. */
bool profile_goes_by_declarations(const struct profile *profile);
/* What the program, or a library, tells of the buffer at an address. ROLE_OTHER is for a workspace.
 * Naming returns false if there is no buffer. */
void profile_declare(struct profile *profile, uint64_t address, enum role role);
bool profile_name(struct profile *profile, uint64_t address, const char *name);
/* The first function notes one tensor that the census has found. The second notes the census as a
 * whole, which may have found every gradient or all of the optimizer's state. `model` is 1 + the
 * index of a parameter's model, or 0 for any other tensor. */
void profile_note_holding(struct profile *profile, uint64_t address, uint64_t size_bytes,
                          enum holding holding, uint16_t model);
void profile_take_census(struct profile *profile, const struct census *census, bool step_begins,
                         bool has_gradients, bool has_state);
/* A name's record as it stands now. */
struct named_buffer profile_named(const struct profile *profile, size_t index);
void profile_mark_step(struct profile *profile);

/* The steps that have ended, and a number that changes whenever their meaning does. */
struct step_count {
    uint64_t steps, rule;
};

/* In training they are the optimizer's, unless the program marks them. */
static inline struct step_count profile_step_count(const struct profile *profile) {
    bool by_updates = !profile->steps_are_marked && profile->updates.steps > 0;
    return (struct step_count){by_updates ? profile->updates.steps - profile->is_updating
                                          : profile->steps_ended,
                               2 * (profile->step_rule + profile->updates.revisions) + by_updates};
}

/* For a job that has neither backward passes nor marks. */
static inline bool profile_steps_are_calls(const struct profile *profile) {
    return profile->buffers.now.launch < profile->calls_count_until;
}

/* The present, with the idle cache and the unmanaged bytes worked out. */
struct snapshot profile_now(const struct profile *profile);

#endif
