/* Divides a job into *phases* for the report, and records each phase's peak memory, PCIe traffic
 * and time. A phase is one model with one activity, such as training or decoding.
 *
 * The run is cut into *stretches*, and each stretch belongs to one phase. A stretch begins where a
 * model is called or a backward pass begins, and lasts until the next stretch begins. The open
 * stretch's phase can be reassigned, since Python's stack is read only after a call's first
 * operator. A stretch in which no work has run, as in a graph capture, becomes part of the next.
 *
 * Time is measured between *marks*, which are CUDA events that the profiler records. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_PHASES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_PHASES_H

#include "core/profile/allocations/census.h"

/* PHASE_SETUP precedes the first call of a model. PHASE_OTHER collects every new phase once the
 * table is full. */
enum { PHASE_SETUP, PHASE_OTHER = 63, PHASES };

enum activity {
    ACTIVITY_FORWARD,  /* autograd records nothing for the model's parameters */
    ACTIVITY_LEARNING, /* autograd records, or this is a backward pass or the work after one */
    ACTIVITY_DECODING, /* inside the generate method of transformers */
};

struct phase {
    char model[MODEL_NAME_BYTES];
    enum activity activity;
    /* How often this phase was entered from each other phase; kept apart so that phases can be
     * merged later. */
    uint32_t entries_from[PHASES];
    uint64_t peak_bytes, traffic_bytes, duration_ns;
    /* It shared the interval between two marks with another phase, so its time and traffic are not
     * known. */
    bool is_mixed;
};

/* Start with {0}. */
struct phases {
    uint8_t last;        /* the highest index in use */
    uint8_t current;     /* the phase of the open stretch */
    uint8_t previous;    /* the phase of the stretch before the open one */
    uint8_t learning;    /* the latest phase with ACTIVITY_LEARNING */
    bool has_learnt;     /* an ACTIVITY_LEARNING stretch has begun since the last backward pass */
    bool has_run;        /* some work has run in the open stretch */
    uint64_t peak_bytes; /* the most bytes in buffers during the open stretch */
    /* A bit for each phase that has run since the latest mark, and the run's total traffic at that
     * mark. */
    uint64_t unmarked, marked_traffic_bytes;
    bool is_mark_due; /* a stretch has closed, so the profiler should record a mark */
    struct phase all[PHASES];
};

/* Returns the phase's index, and adds the phase if it is new. */
uint8_t phases_find(struct phases *phases, const char *model, enum activity activity);
/* Opens a new stretch, which keeps the current phase until phases_assign changes it. Does nothing
 * if no work has run in the open stretch. `live_bytes` is the size of the buffers that are alive
 * now. */
void phases_cut(struct phases *phases, uint64_t live_bytes);
/* Assigns the open stretch to `phase`. */
void phases_assign(struct phases *phases, uint8_t phase);
/* Call this when a backward pass begins. The pass is assigned to the model that is being
 * trained. */
void phases_begin_backward(struct phases *phases, uint64_t live_bytes);
/* Call this when a timing mark has been placed, with the run's total traffic so far. Returns the
 * phase that the time up to the mark belongs to. If several phases have run since the previous
 * mark, all get `is_mixed`, and the lowest index is returned. */
uint8_t phases_mark(struct phases *phases, uint64_t traffic_bytes);

#endif
