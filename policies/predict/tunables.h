/* The constants of the `predict` policy that are design choices rather than measurements, each with
 * its reason. The comment at the top of predict.c introduces most of the terms, and plan.h defines
 * *lateness*. The *period* is the number of launches in a step. A *copy queue* is the number of
 * pages whose copies are kept queued in one direction of PCIe (`queue_pages` in
 * policies/policy.h). */
#ifndef MEMSHIM_POLICIES_PREDICT_TUNABLES_H
#define MEMSHIM_POLICIES_PREDICT_TUNABLES_H

enum {
    /* The maximum number of slots in an outline, which covers up to two steps. More slots would
     * only cost planning time. */
    OUTLINE_SLOTS = 1024,
    /* A slot ends at the latest when its weight (see outline.c) reaches capacity / SLOT_DIVISOR, or
     * one copy queue if that is more. A plan keeps all the pages that a slot uses on the device at
     * the same time, so a slot must use few pages. If two steps do not fit in OUTLINE_SLOTS such
     * slots, the outline covers only their beginning. */
    SLOT_DIVISOR = 16,
    /* If the period changes by at most period / DRIFT_DIVISOR, the outline is shifted to match
     * instead of being rebuilt. A batch of another length causes such a change, since it runs a few
     * different kernels. */
    DRIFT_DIVISOR = 32,
    /* Fetches that are not urgent leave capacity / SLACK_DIVISOR device frames free. A frame can be
     * reused only when the GPU has finished with it, so without spare frames the allocation of each
     * new tensor would wait. */
    SLACK_DIVISOR = 64,
    /* A plan is out of date after capacity / REPLAN_DIVISOR moves, or after one copy queue of moves
     * if that is more. */
    REPLAN_DIVISOR = 128,
    /* Evictions count as having caught up at a slot whose lateness is CAUGHT_UP_PAIRS * `pair_ns`
     * (see plan.c) below the greatest lateness of the earlier slots. A smaller drop may be only an
     * effect of rounding launches to slots. */
    CAUGHT_UP_PAIRS = 3,
    /* Copies start HEAD_START_PAIRS * `pair_ns` (see plan.c) earlier than the measured rates
     * require. The head start allows for two delays: a page cannot move until the GPU has finished
     * with it, and the kernel that checks whether the page is clean waits for the running
     * kernel. */
    HEAD_START_PAIRS = 3,
    /* Evictions have a backlog if the dirty pages that are waiting to be evicted fill this many
     * pairs of copy queues. The link to the host then stays busy even if the pages that are due
     * next are accessed in place, and so are never fetched and evicted again. */
    BACKLOG_PAIRS = 4,
    /* A prediction counts as wrong once the page is this many launches overdue. A shorter delay may
     * only mean that this step has a few launches that the last step did not have. */
    OVERDUE_LAUNCHES = 64,
    /* A search for a page to move gives up after skipping this many unsuitable pages. */
    PAGES_SKIPPED = 64,

    /* Planning is rate-limited by two token buckets, one for outlines and one for plans. The tokens
     * are called *credit*, and one unit stands for the CPU time to read one recorded use. Every
     * launch, page use and move adds credit to both buckets. A plan costs COST_A_SLOT for each slot
     * that it examines. These rates limit planning to a fraction of the CPU time that the pager
     * spends anyway. */
    CREDIT_A_LAUNCH = 16,
    CREDIT_A_USE = 8,
    CREDIT_A_MOVE = 64,
    COST_A_SLOT = 4,
    /* The buckets hold at most enough credit for this many outlines and plans. Both are needed in
     * bursts: outlines while the period is being found by trial and error, and plans when a few
     * launches move many pages. */
    OUTLINES_SAVED_UP = 4,
    PLANS_SAVED_UP = 64,

    /* Ski rental: without a plan or a prediction, a host page is fetched once the bytes accessed in
     * place (the page's *rent*) reach page size / RENT_DIVISOR. The threshold is low because most
     * pages that are used at all are soon used again. */
    RENT_DIVISOR = 8,
    /* When launches use tensors at random, a fetched page seldom stays on the device until its next
     * use. The rent must then reach this many times the page size. */
    ERRATIC_RENT_PAGES = 8,
};

/* The plan multiplies the measured copy times by this safety factor when it decides how early to
 * start copies. Launch times vary, and an early copy costs far less than a late copy. */
#define COPY_MARGIN 1.2F
/* While evictions risk being late, or are needed to make room for early fetches, early evictions
 * may continue until the host holds PINNING_MARGIN times the peak overflow (see cover.h), plus four
 * copy queues. This limit bounds the host memory that a wrong plan can pin. */
#define PINNING_MARGIN 1.15F

#endif
