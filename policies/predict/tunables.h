/* The numbers in `predict` that are choices and not measurements. The top of predict.c introduces
 * most terms that are used here, and plan.h defines *lateness*. The *period* is the step's length
 * in launches. A *copy queue* is QUEUE_BYTES of copies in one direction. */
#ifndef MEMSHIM_POLICIES_PREDICT_TUNABLES_H
#define MEMSHIM_POLICIES_PREDICT_TUNABLES_H

enum {
    /* The most slots in an outline of two steps. More would only cost planning time. */
    OUTLINE_SLOTS = 1024,
    /* A slot ends once its weight (see outline.c) reaches the device's capacity divided by this, or
     * one copy queue if that is more. A plan keeps all the pages that a slot uses on the device
     * together, so they must be few. If two steps do not fit in such slots, only their start is
     * outlined. */
    SLOT_DIVISOR = 16,
    /* When the period changes by at most itself divided by this, the outline is shifted to match,
     * and not made again. Batches of another length cause such changes, since they run a few
     * different kernels. */
    DRIFT_DIVISOR = 32,
    /* Fetches that are not urgent leave some device frames free: the capacity divided by this. A
     * frame comes free only when the GPU is done with it, so without spares each new tensor would
     * wait. */
    SLACK_DIVISOR = 64,
    /* A plan is due to be remade after as many moves as the device's capacity divided by this, or
     * as one copy queue holds if that is more. */
    REPLAN_DIVISOR = 128,
    /* Evictions count as having caught up once their lateness is below its worst by this many times
     * `pair_ns` (see plan.c). A smaller gain may come only from rounding to slots. */
    CAUGHT_UP_PAIRS = 3,
    /* Copies start early by the time that it takes to fill this many pairs of copy queues. A page
     * cannot move until the GPU is done with it, and its digest waits for the running kernel. */
    HEAD_START_PAIRS = 3,
    /* Copies to the host can stay busy without the pages that are being fetched if this many pairs
     * of copy queues are already waiting to leave. */
    BACKLOG_PAIRS = 4,
    /* A page that is this many launches overdue was predicted wrongly. A shorter delay may only
     * mean that this step has a few launches that the last one did not. */
    OVERDUE_LAUNCHES = 64,
    /* A search for a page to move gives up after passing over this many that it cannot take. */
    PAGES_SKIPPED = 64,

    /* Planning is rate-limited by credit, whose unit is the time to read one recorded use. Outlines
     * and plans have an account each. Every launch, page use and move adds to both accounts, and a
     * plan costs COST_A_SLOT for each slot that it looks at. These rates hold planning to a
     * fraction of the time that the pager spends anyway. */
    CREDIT_A_LAUNCH = 16,
    CREDIT_A_USE = 8,
    CREDIT_A_MOVE = 64,
    COST_A_SLOT = 4,
    /* Each account can save up for this many outlines or plans. Both are needed in bursts: outlines
     * while the period is being found by trial and error, and plans where a few launches move many
     * pages. */
    OUTLINES_SAVED_UP = 4,
    PLANS_SAVED_UP = 64,

    /* A host page with no plan or prediction is fetched once the bytes used in place (its *rent*)
     * add up to its size divided by this. Most pages that are used at all are soon used again. */
    RENT_DIVISOR = 8,
    /* Where launches use tensors at random, a fetched page seldom stays until its next use. So its
     * uses in place must add up to this many times its size. */
    ERRATIC_RENT_PAGES = 8,
};

/* Copies start as early as if they took this much longer than measured. Launches vary, and a copy
 * that is early costs far less than one that is late. */
#define COPY_MARGIN 1.2F
/* While evictions risk being late, those made ahead of need may fill the host up to this many times
 * the peak overflow, plus four copy queues. This bounds the host memory that a wrong plan can
 * pin. */
#define PINNING_MARGIN 1.15F

#endif
