/* The job's phases: what each model is run for, and the memory, traffic and time that this takes.
 *
 * The run is cut into *stretches*, and each belongs to one phase. A stretch begins where a model is
 * called or a backward pass begins, and lasts until the next one does. It may be given another
 * phase for as long as it is open, since Python says what is being called only after the call's
 * first operator. A stretch in which no work has run, as in a capture, becomes part of the next. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_PHASES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_PHASES_H

#include "core/profile/allocations/census.h"

/* PHASE_SETUP precedes the first call of a model. PHASE_OTHER collects every new phase once the
 * table is full. */
enum { PHASE_SETUP, PHASE_OTHER = 63, PHASES };

enum activity {
    ACTIVITY_FORWARD,  /* autograd records nothing for the model's parameters */
    ACTIVITY_LEARNING, /* it does record, or this is the backward pass and what follows */
    ACTIVITY_DECODING, /* inside the generate method of transformers */
};

struct phase {
    char model[MODEL_NAME_BYTES];
    enum activity activity;
    uint32_t entries_from[PHASES]; /* by the phase before, so that phases can be merged later */
    uint64_t peak_bytes, traffic_bytes, duration_ns;
    bool is_mixed; /* a mark was lost, so its time and traffic cannot be told from another's */
};

/* Start with {0}. */
struct phases {
    uint8_t last;     /* the highest index in use */
    uint8_t current;  /* of the open stretch */
    uint8_t previous; /* of the stretch before it */
    uint8_t learning; /* the latest phase with ACTIVITY_LEARNING */
    bool has_learnt;  /* a learning stretch has come since the last backward pass */
    bool has_run;     /* some work has run in the open stretch */
    uint64_t peak_bytes;
    /* The phases that have run since the latest mark on the GPU's clock, a bit for each, and the
     * run's traffic until that mark. A mark is due once a stretch has closed. */
    uint64_t unmarked, marked_traffic_bytes;
    bool is_mark_due;
    struct phase all[PHASES];
};

/* Returns the phase's index, and adds the phase if it is new. */
uint8_t phases_find(struct phases *phases, const char *model, enum activity activity);
/* Opens a new stretch, which keeps the current phase until phases_assign changes it. `live_bytes`
 * is the size of the buffers that are alive now. */
void phases_cut(struct phases *phases, uint64_t live_bytes);
/* Gives the open stretch its phase. */
void phases_assign(struct phases *phases, uint8_t phase);
void phases_begin_backward(struct phases *phases, uint64_t live_bytes);
/* Call this when a timing mark has been placed, with the run's total traffic so far. Returns the
 * phase that the time up to the mark belongs to. */
uint8_t phases_mark(struct phases *phases, uint64_t traffic_bytes);

#endif
