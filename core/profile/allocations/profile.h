/* The allocation profile: what each of the program's buffers is for, and where it was allocated.
 * shim/profiler feeds the profile, and the analysis and the report read it. The profile only
 * observes. It works the same in every mode, and nothing that moves memory depends on it.
 *
 * - A *buffer* is a tensor or an allocation, and has a *birth* and a *death* (buffers.h).
 * - A *pass* is a backward pass, and an *update* is the change of parameters after one (updates.h).
 * - A *launch* is any submitted work, including a copy, a memset or a graph. Its *signature* is a
 *   hash of its kind, which the variants of one kernel or library call share.
 * - A *context* is a hash of the last eight signatures. A birth's context also covers its order
 *   since the last launch and its rough size, so the same birth has the same context in each step.
 *
 * Births and deaths are always recorded. Launches are *studied*, which means that their pointers
 * are looked up, only while there is something to learn: from the first backward pass of a training
 * job until its second update, and for a while after memory has grown or a new weight has been
 * found. Later updates are found by studying only the launches whose signatures began the first
 * updates. */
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
    bool runs_backward; /* this is one of PyTorch's autograd threads */
    uint64_t launches;  /* the number of launches that it has made outside backward passes */
};

/* The description of a new buffer. */
struct birth {
    uint64_t start, size_bytes;
    struct site *site;
    enum origin origin;
    const struct stack *stack; /* NULL if the site came from sites_recall */
    uint64_t context;          /* from profile_next_context */
    uint16_t group; /* 1 + the index of the module group that allocated the buffer, or 0 */
};

/* A buffer that the program has named through the API. */
struct named_buffer {
    char name[NAME_BYTES];
    uint64_t size_bytes, moved_bytes;
    enum role role;
    uint64_t start; /* 0 once the buffer has been freed */
};

/* The training or inference work that a CUDA graph contains, and that each replay performs. */
struct graph_work {
    uint64_t passes, steps; /* the numbers of backward passes and of training steps */
    /* It contains an optimizer's update, or the start of a model's call. */
    bool has_update, has_call;
    uint8_t phase; /* PHASE_SETUP if the graph runs no model */
};

/* The state of all open graph captures together. Captured work is used to infer roles, but does not
 * count as a step. */
struct capture {
    unsigned depth;      /* the number of open captures */
    bool is_in_backward; /* the first capture was begun on an autograd thread */
    /* The counts in struct roles when the first capture began. `pending_passes` is the number of
     * passes since the latest update. */
    uint64_t passes, pending_passes, passes_per_step;
    struct update_tally updates; /* what profile.updates would be if the captured work had run */
    struct graph_work work;
};

/* Start with {0}, and set `allocated_bytes`. */
struct profile {
    struct buffers buffers;
    const uint64_t *allocated_bytes;      /* points at the total that the program has allocated */
    bool has_tensors;                     /* tensor events have arrived, so buffers are tensors */
    bool is_incomplete;                   /* a buffer was not recorded, because malloc failed */
    uint64_t reserved_bytes[MAX_DEVICES]; /* the memory that the framework's allocator holds */
    /* The highest ZeRO stage that any call site implied. 1 stands for stage 1 or 2. */
    uint32_t zero_stage;
    /* The total size of matmul outputs: [0] narrower than 32 bits, and [1] the rest. */
    uint64_t matmul_bytes[2];
    enum trainer trainer;

    uint32_t declared_roles; /* a bit for each role that the program has declared for some buffer */
    uint64_t unknown_graphs; /* launches of graphs whose capture was not seen */
    /* The value of unknown_graphs at the latest backward pass that was seen. */
    uint64_t unknown_graphs_at_pass;
    uint64_t captured_passes; /* backward passes that were only captured, and did not run then */
    struct capture capture;

    uint32_t leader; /* the id of the worker with the most launches outside backward passes */
    uint64_t leader_launches;
    uint64_t context, births_since_launch;
    /* The number of the last launch to study; the launch at which memory last grew, and its size
     * then; and the size of the gradients when they last grew. */
    uint64_t study_until, grown_launch, grown_bytes, grown_gradient_bytes;

    bool steps_are_marked; /* the program marks its own steps, through the API */
    /* Changes whenever the definition of the steps in `steps_ended` changes. Those steps are marks,
     * groups of backward passes, calls of models or repeating launches. profile_step_count also
     * takes updates into account. */
    uint64_t step_rule;
    uint64_t steps_ended, step_peak_bytes; /* the peak is that of the current step */
    /* For steps that are found as repeating launches: the step's length, the launch that ends the
     * current step, and the launch at which to search again. */
    uint64_t step_launches, step_ends_at, step_search_at;
    uint64_t calls_count_until; /* calls of models count as steps until this launch */
    bool hides_calls;           /* some calls cannot be seen, so calls never count as steps again */
    struct update_tally updates;

    uint32_t signature;               /* the signature of the latest launch */
    uint32_t updaters[UPDATERS];      /* signatures of launches that began an update */
    uint64_t leads[UPDATERS];         /* the contexts of launches that began an update */
    size_t updater_count, lead_count; /* the totals ever added to those two ring buffers */
    /* The latest update began a step, and every launch since has had the same signature. That step
     * does not count as ended yet. */
    bool is_updating;

    /* A site's record of its largest buffer, saved when a larger buffer was born at `tick`. The
     * record is restored if the larger buffer turns out to be a library's workspace. */
    struct {
        struct site *site;
        uint64_t tick, largest_bytes;
        struct stack stack;
        enum role role;
    } displaced;

    struct buffer *waiting; /* the list of buffers whose Python line has not been read yet */
    size_t use_count, name_count;
    struct buffer *uses[PROFILE_USES]; /* the distinct buffers that the current launch uses */
    struct named_buffer names[PROFILE_NAMES];
    struct model_calls calls;
    struct phases phases;
    struct roles roles;
    struct sites sites;
    /* The step finder that holds every launch of the process, or NULL before the first launch.
     * While all launches run on one managed device, this is the pager's finder for that device, so
     * each launch is recorded only once. From the first launch that is captured, or runs anywhere
     * else, it is `own_finder`. */
    struct steps *step_finder;
    struct steps own_finder;
};

/* Returns whether every launch is being studied at present. */
bool profile_is_studying(const struct profile *profile);

/* Call this at the first tensor event. From then on buffers are tensors. The buffers recorded so
 * far were the allocator's segments, and are forgotten. */
void profile_switch_to_tensors(struct profile *profile);
/* Returns the context of the next birth. Call this once for each birth, before profile_born. */
uint64_t profile_next_context(struct profile *profile, struct worker *worker, uint64_t size_bytes);
/* Records a new buffer. Any live buffers that it overlaps are treated as freed. */
void profile_born(struct profile *profile, const struct worker *worker, struct birth birth);
/* Records the death of the buffer that begins at `start`, if there is one. */
void profile_freed(struct profile *profile, const struct worker *worker, uint64_t start);
/* Assigns a reading of Python's stack to the buffers that are waiting for their site. */
void profile_place_waiting(struct profile *profile, const struct python_place *place);

/* Counts a launch, and returns whether it should be studied. If so, the caller must call
 * profile_study_launch before releasing the lock. `finder` is the step finder to which the pager
 * has added the launch, or NULL if the pager has not. */
bool profile_begin_launch(struct profile *profile, struct worker *worker, uint32_t signature,
                          struct steps *finder);
/* Looks up the buffers in the launch's footprint, and infers their roles and padding. */
void profile_study_launch(struct profile *profile, const struct worker *worker,
                          const struct footprint *footprint, bool is_kernel);

/* Call this before a tensor is allocated on Python's main thread. Returns whether the allocation
 * may begin a call of a model, in which case Python's stack must be read. The phases' open stretch
 * is then closed too. */
bool profile_passes_gate(struct profile *profile, uint64_t context);
/* Call this with the result of every reading of Python's stack, whatever the reading was for. */
void profile_see_call(struct profile *profile, const struct call_sighting *sighting);
/* Notes that the program is working outside every model, or on a thread whose calls cannot be seen.
 * If that goes on for long, calls stop counting as steps. */
void profile_work_outside_calls(struct profile *profile);
/* Stops following the calls of models permanently, because reading Python's stack takes too
 * long. */
void profile_give_up_calls(struct profile *profile);

void profile_begin_capture(struct profile *profile, const struct worker *worker);
/* Returns what the captured graph contains, for profile_replay. The result is empty if another
 * capture is still open, or if the capture began on an autograd thread. */
struct graph_work profile_end_capture(struct profile *profile);
/* Counts the work in a graph's launch. Call this after profile_begin_launch. `work` is NULL if the
 * graph's capture was not seen. */
void profile_replay(struct profile *profile, const struct graph_work *work);
/* Call this when a backward pass has ended or been replayed. Unless the program marks its steps,
 * this ends a step after every `roles.passes_per_step` passes, or after each pass until an update
 * has been seen. */
void profile_count_pass(struct profile *profile);

/* Returns whether roles come only from the program's declarations. This holds if the program has
 * declared a role, and there are no tensor events or backward passes to infer roles from. */
bool profile_goes_by_declarations(const struct profile *profile);
/* Sets the role of the buffer at `address`, as stated by the program or a library. ROLE_OTHER is
 * for a workspace. */
void profile_declare(struct profile *profile, uint64_t address, enum role role);
/* Names the buffer at `address` for the report. Returns false if there is no buffer there. Names
 * beyond the first PROFILE_NAMES are ignored. */
bool profile_name(struct profile *profile, uint64_t address, const char *name);
/* Records one tensor that the census has found. `model` is 1 + the index of a parameter's model, or
 * 0 for any other tensor. Does nothing under ZeRO stage 3, or if profile_goes_by_declarations
 * returns true. */
void profile_note_holding(struct profile *profile, uint64_t address, uint64_t size_bytes,
                          enum holding holding, uint16_t model);
/* Stores a finished census. `step_begins` means that it was taken at the start of an optimizer's
 * step. `has_gradients` and `has_state` mean that it found every gradient, or all of the
 * optimizer's state, so that no other buffer can have that role. */
void profile_take_census(struct profile *profile, const struct census *census, bool step_begins,
                         bool has_gradients, bool has_state);
/* Returns the named buffer at `index`, with up-to-date figures if the buffer is still alive. */
struct named_buffer profile_named(const struct profile *profile, size_t index);
/* Ends a step at the program's request. From the first call on, only these calls define steps. */
void profile_mark_step(struct profile *profile);

/* The number of steps that have ended, and a number that changes whenever the definition of a step
 * changes. */
struct step_count {
    uint64_t steps, rule;
};

/* In training the steps are the optimizer's updates, unless the program marks its own steps. */
static inline struct step_count profile_step_count(const struct profile *profile) {
    bool by_updates = !profile->steps_are_marked && profile->updates.steps > 0;
    return (struct step_count){by_updates ? profile->updates.steps - profile->is_updating
                                          : profile->steps_ended,
                               2 * (profile->step_rule + profile->updates.revisions) + by_updates};
}

/* Returns whether calls of models count as steps at present. This matters only for a job with
 * neither backward passes nor marked steps. */
static inline bool profile_steps_are_calls(const struct profile *profile) {
    return profile->buffers.now.launch < profile->calls_count_until;
}

/* Returns a snapshot of the present, with ROLE_IDLE_CACHE and ROLE_UNMANAGED filled in. */
struct snapshot profile_now(const struct profile *profile);

#endif
