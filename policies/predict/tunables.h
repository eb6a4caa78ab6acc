/* Every number in `predict` that is a choice and not a measurement. */
#ifndef MEMSHIM_POLICIES_PREDICT_TUNABLES_H
#define MEMSHIM_POLICIES_PREDICT_TUNABLES_H

enum {
    /* The outline has at most this many slots, for two steps. More would only cost planning time.
     */
    OUTLINE_SLOTS = 1024,
    /* A slot's launches use at most the card's pages divided by this, since a plan keeps all of
     * them on the card together. If the step is too long for that, only its start is outlined. */
    SLOT_DIVISOR = 16,
    /* An outline still serves when the step's length changes by less than itself divided by this,
     * as it does when batches of another length take a few other kernels. */
    DRIFT_DIVISOR = 32,
    /* A fetch that is not urgent leaves the card's frames divided by this free. A frame comes free
     * only when the GPU is done with it, and without some to spare each new tensor would wait. */
    SLACK_DIVISOR = 64,
    /* A plan's counts are good for as many moves as the card's frames divided by this. */
    REPLAN_DIVISOR = 128,
    /* Evictions have caught up when they have gained as much time as it takes to fill this many
     * pairs of copy queues. A smaller gain may be only the grain of the slots. */
    CAUGHT_UP_STREAMS = 3,
    /* A page that is this many launches overdue was foreseen wrongly. Less may be a few launches
     * that the last step did not have. */
    OVERDUE_LAUNCHES = 64,
    /* A search for a page to move gives up after passing over this many that it cannot take. */
    PAGES_SKIPPED = 64,

    /* Outlines and plans are each paid for out of credit, whose unit is the time to read one
     * recorded use. These earnings hold planning to a fraction of what the pager spends anyway. */
    CREDIT_A_LAUNCH = 16,
    CREDIT_A_USE = 8,
    CREDIT_A_MOVE = 64,
    COST_A_SLOT = 4,
    /* Both are needed in bursts: outlines while the step is found by trial and error, and plans
     * where a few launches move many pages. */
    OUTLINES_SAVED_UP = 4,
    PLANS_SAVED_UP = 64,

    /* With no plan, a page is fetched once its uses in place add up to its size divided by this.
     * Most pages that are used at all are soon used again. */
    RENT_DIVISOR = 8,
    /* Where launches use tensors at random, a fetched page seldom stays until its next use. So its
     * uses in place must add up to this many times its size. */
    ERRATIC_RENT_PAGES = 8,
};

/* Copies start as early as if they took this much longer than measured. Launches vary, and a copy
 * that is early costs far less than one that is late. */
#define COPY_MARGIN 1.2F
/* To be in time for a peak, this many times its overflow may be on the host. It bounds what a wrong
 * plan can pin. */
#define PINNING_MARGIN 1.15F

#endif
