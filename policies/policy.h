/* The interface of an eviction and prefetch policy. A policy only chooses pages. They are moved by
 * its *space*, which is the pager's state for one device. The policy sees only pages that hold live
 * bytes and may move, and knows each by its number.
 *
 * Time is counted in launches. A *step* is the series of launches that the program repeats, and the
 * *period* is its length. A *fetch* moves a page to the device and an *eviction* moves it to the
 * host. A kernel can also use a host page *in place*, over PCIe. */
#ifndef MEMSHIM_POLICIES_POLICY_H
#define MEMSHIM_POLICIES_POLICY_H

#include "core/base.h"

#define NO_PAGE UINT32_MAX
#define DEFAULT_IMPORTANCE 0.5F

/* A page that is moving counts as being where it is going. PLACE_NONE is for a page that is dead or
 * may not move. */
enum place { PLACE_NONE, PLACE_DEVICE, PLACE_HOST };

/* The launch at which a page or tensor is next needed, as predicted from the step before. A `time`
 * of zero means that it is unknown. */
struct next_use {
    uint64_t time;
    bool dies; /* it is freed then, without another use */
};

struct page_facts {
    enum place place;
    bool used_now;
    struct next_use next_use;
    float importance; /* from 0 to 1 */
    bool is_clean;    /* it will probably leave the device with little or nothing to copy */
};

enum readiness {
    PAGE_READY,
    PAGE_BUSY, /* queued work still uses it */
    PAGE_HELD, /* a launch is waiting for it, it is moving, or a collective is using it */
};

/* The measured time that one page takes. The copy and remap times are 0 until a copy has been
 * timed. */
struct page_costs {
    float fetch_ns, evict_ns;               /* while the other direction of PCIe is idle */
    float duplex_fetch_ns, duplex_evict_ns; /* while it is busy */
    float in_place_ns;                      /* for a kernel that uses all of it once on the host */
    float remap_ns;                         /* the launching thread's time for one remap */
};

struct past_launch {
    uint32_t live_pages;
    uint32_t most_live_pages; /* the recent peak at this point of the step, as batches differ */
    float compute_ns;         /* how long it would have taken with all its pages on the device */
};

/* What a policy may know of its space. The space keeps it current. */
struct policy_view {
    uint32_t page_count;
    uint64_t page_bytes;
    uint64_t now;
    uint32_t capacity;    /* how many pages fit on the device */
    uint32_t live_pages;  /* wherever they are */
    uint32_t period;      /* the launches in a step, or 0 if there is no step to follow */
    bool is_erratic;      /* the same launches have long been using different tensors each time */
    uint32_t queue_pages; /* how many copies are queued in one direction to keep it busy */
    struct page_costs costs;
    const void *space;
    enum readiness (*readiness)(const void *space, uint32_t page);
    /* Predicts a page's next use afresh from its tensors. It is for a page that has no prediction
     * or was not used when expected, as when a launch used another part of its tensor. */
    struct page_facts (*foresee_again)(const void *space, uint32_t page);
    /* Describes a launch of the last period, or gives zeros for one that has been forgotten. */
    struct past_launch (*past_launch)(const void *space, uint64_t time);
};

/* The functions after `victim` are optional. A policy with no functions never moves a page. */
struct policy {
    void *(*create)(const struct policy_view *view);
    void (*destroy)(void *state);
    void (*update)(void *state, uint32_t page, struct page_facts facts);
    /* Chooses a device page to evict for a launch that needs a frame, or returns NO_PAGE. The page
     * may be busy, but must not be held. */
    uint32_t (*victim)(void *state);
    /* The current launch uses the page, and would send `link_bytes` over PCIe if the page stayed on
     * the host. Returns the page's next use if the policy knows it. An update follows. */
    struct next_use (*learn_use)(void *state, uint32_t page, uint64_t link_bytes);
    /* The page is leaving the device, and has been compared with its host copy. */
    void (*learn_comparison)(void *state, uint32_t page, bool was_clean);
    /* Returns true if the current launch should use this host page in place, which would send
     * `link_bytes` over PCIe, and false if the page should be fetched. */
    bool (*leaves_in_place)(void *state, uint32_t page, uint64_t link_bytes);
    /* Each returns a ready page to move before any launch needs that, or NO_PAGE. */
    uint32_t (*evict_ahead)(void *state);
    uint32_t (*fetch_ahead)(void *state);
};

#endif
