/* The interface between the pager and an eviction and prefetch policy.
 *
 * The pager cuts the address range that it manages into fixed-size *pages*, and maps a *frame* of
 * device memory or of pinned host memory under each page. A *fetch* moves a page to the device, and
 * an *eviction* moves a page to the host. A kernel can also access a host page *in place*, directly
 * over PCIe.
 *
 * A policy only chooses which pages to move. The *space*, which is the pager's state for one
 * device, makes the moves and keeps them safe, so a bad choice costs only time. Each space creates
 * its own instance of the policy. The policy knows pages by number, and chooses only among pages
 * that are *live* (some of their bytes matter) and are allowed to move.
 *
 * Time is counted in launches. A *step* is the series of launches that the program repeats, and the
 * *period* is the number of launches in a step. */
#ifndef MEMSHIM_POLICIES_POLICY_H
#define MEMSHIM_POLICIES_POLICY_H

#include "core/base.h"

#define NO_PAGE UINT32_MAX
#define DEFAULT_IMPORTANCE 0.5F

/* Where a page is. A page that is moving counts as being at its destination. PLACE_NONE means that
 * the policy must ignore the page, because the page is not live, is locked on the device, or has no
 * physical memory yet. */
enum place { PLACE_NONE, PLACE_DEVICE, PLACE_HOST };

/* The launch at which a page or tensor is next needed, as predicted from the step before. A `time`
 * of zero means that it is unknown. */
struct next_use {
    uint64_t time;
    bool dies; /* the memory is freed at `time`, without another use */
};

/* What the space tells the policy about one page. */
struct page_facts {
    enum place place;
    bool used_now; /* the current launch uses the page */
    struct next_use next_use;
    float importance; /* from 0 to 1, as set by memshim_set_importance */
    /* The page is *clean*: the host has a copy that probably still matches, so an eviction would
     * copy little or nothing. Any other page is *dirty*. */
    bool is_clean;
};

/* Whether a page can start to move now. */
enum readiness {
    PAGE_READY,
    PAGE_BUSY, /* GPU work may touch the page, or no remap is allowed now, so a move must wait */
    PAGE_HELD, /* the page is moving, or a waiting launch or an NCCL collective needs it */
};

/* Measured times, each for one page. All are 0 at first. Until it has been measured, a copy time
 * takes the value of another copy time, and `in_place_ns` takes that of `fetch_ns`. */
struct page_costs {
    float fetch_ns, evict_ns;               /* a copy while the other direction of PCIe is idle */
    float duplex_fetch_ns, duplex_evict_ns; /* a copy while the other direction is busy */
    float in_place_ns;                      /* one pass of a kernel over the whole page, in place */
    float remap_ns;                         /* the CPU's time for the remap calls of one move */
};

/* What the space remembers about an earlier launch. */
struct past_launch {
    uint32_t live_pages;
    /* The recent peak of `live_pages` at this point of the step. Steps differ when their batches
     * differ in size. */
    uint32_t most_live_pages;
    /* An estimate of the launch's duration, had all its pages been on the device. It is an average
     * over a few neighbouring launches, and 0 until this point of the step has been timed. */
    float compute_ns;
};

/* The part of a space's state that a policy may read. The space keeps the fields current. */
struct policy_view {
    uint32_t page_count; /* every page number is below this */
    uint64_t page_bytes;
    uint64_t now;        /* the number of the current launch */
    uint32_t capacity;   /* how many pages fit on the device */
    uint32_t live_pages; /* on the device and on the host together */
    uint32_t period;     /* the launches in a step, or 0 if no usable step has been found */
    /* Predictions have long been failing, because the same launches use different tensors each
     * time. */
    bool is_erratic;
    uint32_t queue_pages; /* the page copies to keep queued in one direction to keep PCIe busy */
    struct page_costs costs;
    const void *space; /* the first argument of the functions below */
    enum readiness (*readiness)(const void *space, uint32_t page);
    /* Returns the page's facts, with the next use predicted again from the tensors in the page.
     * Call it for a page that has no prediction or was not used when expected, for example because
     * a launch used another part of the tensor. */
    struct page_facts (*predict_again)(const void *space, uint32_t page);
    /* Returns the record of an earlier launch, or zeros if the launch has been forgotten. */
    struct past_launch (*past_launch)(const void *space, uint64_t time);
};

/* A policy's callbacks. Those after `victim` are optional, but `evict_ahead` and `fetch_ahead` must
 * be given together. A policy with no callbacks at all never moves a page. */
struct policy {
    /* Returns the `state` that the other callbacks receive, or NULL if there is no memory. The view
     * stays valid until `destroy`. */
    void *(*create)(const struct policy_view *view);
    void (*destroy)(void *state);
    /* Tells the policy that the page's facts have changed, or that the current launch uses the
     * page. */
    void (*update)(void *state, uint32_t page, struct page_facts facts);
    /* Returns a device page to evict because a frame is needed now, or NO_PAGE if there is no
     * candidate. The page may be PAGE_BUSY, but must not be PAGE_HELD. The pager waits for a busy
     * page, and does not ask for another. A page that is returned may not move after all; `update`
     * says when its place changes. */
    uint32_t (*victim)(void *state);
    /* Tells the policy that the current launch uses the page, and would send `link_bytes` over PCIe
     * if the page were on the host. Returns the page's next use, with a `time` of 0 if the policy
     * does not know it. A call to `update` for the page follows, unless the page has PLACE_NONE, as
     * a new tensor's page does. */
    struct next_use (*learn_use)(void *state, uint32_t page, uint64_t link_bytes);
    /* Tells the policy whether a page that is being evicted matched its copy on the host. */
    void (*learn_comparison)(void *state, uint32_t page, bool was_clean);
    /* Returns true if the current launch should use this host page in place, which would send
     * `link_bytes` over PCIe, and false if the page should be fetched. Without this function, every
     * such page is fetched. */
    bool (*leaves_in_place)(void *state, uint32_t page, uint64_t link_bytes);
    /* Each returns a PAGE_READY page to evict or to prefetch before any launch requires the move,
     * or NO_PAGE if no such move should start now. */
    uint32_t (*evict_ahead)(void *state);
    uint32_t (*fetch_ahead)(void *state);
};

#endif
