/* The account of the program's memory: what each buffer is for, and where it came from.
 *
 * It only watches, the same in every mode, and nothing that moves memory depends on it. Births and
 * deaths are always followed. Launches are *studied*, which means that their pointers are looked
 * up, only while there is something to learn: until the second update of a training job, and for a
 * while after memory has grown or a new weight has been found. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_PROFILE_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_PROFILE_H

#include "core/footprint.h"
#include "core/profile/allocations/roles.h"
#include "core/steps.h"

enum { PROFILE_USES = 8192, PROFILE_NAMES = 256, NAME_BYTES = 128 };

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
};

struct named_buffer {
    char name[NAME_BYTES];
    uint64_t size_bytes, moved_bytes;
    enum role role;
    uint64_t start; /* 0 once it has died */
};

/* Start with {0}, and set `allocated_bytes`. */
struct profile {
    struct buffers buffers;
    const uint64_t *allocated_bytes; /* all that the program has from the driver */
    bool has_tensors;
    bool is_incomplete;                   /* there was no memory for a record */
    uint64_t reserved_bytes[MAX_DEVICES]; /* by the framework's allocator */
    uint32_t zero_stage;                  /* the highest that a call site implied */
    uint64_t product_bytes[2];            /* of matrix products' outputs: narrow, and 32-bit */

    uint32_t declared_roles; /* a bit for each that the program has given to a buffer */
    uint64_t graph_launches; /* in which backward passes do not show */

    uint32_t leader; /* the worker with the most launches outside backward passes */
    uint64_t leader_launches;
    uint64_t context, births_since_launch;
    uint64_t study_until, grown_launch, grown_bytes, grown_gradient_bytes;

    bool steps_are_marked;
    uint64_t step_rule; /* changes whenever the meaning of a step does */
    uint64_t steps_ended, step_peak_bytes;
    uint64_t step_launches, step_ends_at, step_search_at;

    struct buffer *waiting;
    size_t use_count, name_count;
    struct buffer *uses[PROFILE_USES];
    struct named_buffer names[PROFILE_NAMES];
    struct roles roles;
    struct sites sites;
    struct steps steps;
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

/* Returns whether it is to be studied, which must follow under the same hold of the lock. */
bool profile_begin_launch(struct profile *profile, struct worker *worker, uint32_t signature);
void profile_study_launch(struct profile *profile, const struct worker *worker,
                          const struct footprint *footprint, bool is_kernel);

/* What the program, or a library, tells of the buffer at an address. ROLE_OTHER is for a workspace.
 * Naming returns false if there is no buffer. */
void profile_declare(struct profile *profile, uint64_t address, enum role role);
bool profile_name(struct profile *profile, uint64_t address, const char *name);
/* A name's record as it stands now. */
struct named_buffer profile_named(const struct profile *profile, size_t index);
void profile_mark_step(struct profile *profile);

/* The present, with the idle cache and the unmanaged bytes worked out. */
struct snapshot profile_now(const struct profile *profile);

#endif
