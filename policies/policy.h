/* A policy chooses pages; the space moves them. It sees only pages that hold live bytes
 * and may move, each by its number. Time is counted in launches. */
#ifndef MEMSHIM_POLICIES_POLICY_H
#define MEMSHIM_POLICIES_POLICY_H

#include "core/base.h"

#define NO_PAGE UINT32_MAX
#define DEFAULT_IMPORTANCE 0.5F

/* A page that is moving counts as being where it is going. */
enum place { PLACE_NONE, PLACE_DEVICE, PLACE_HOST };

/* When something is next needed, from the step before. Zero means unknown. */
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
    PAGE_HELD, /* a launch is waiting for it, or it is moving */
};

/* What one page costs in time, as measured. All are 0 until a copy has been timed. */
struct page_costs {
    float fetch_ns, evict_ns;               /* while the other direction of PCIe is idle */
    float duplex_fetch_ns, duplex_evict_ns; /* while it is busy */
    float in_place_ns;                      /* for a kernel that uses all of it once on the host */
    float remap_ns;                         /* of the launching thread */
};

struct past_launch {
    uint32_t live_pages;
    uint32_t most_live_pages; /* at this point of the last few steps, since batches may differ */
    float compute_ns;         /* how long it would have taken with all its pages on the device */
};

/* What a policy may know of its space. The space keeps it current. */
struct policy_view {
    uint32_t page_count;
    uint64_t page_bytes;
    uint64_t now;
    uint32_t capacity;    /* device frames */
    uint32_t live_pages;  /* wherever they are */
    uint32_t period;      /* how long ago the program last did what it does now, or 0 */
    bool is_erratic;      /* the same launches have long been using different tensors each time */
    uint32_t queue_pages; /* how many copies are queued in one direction to keep it busy */
    struct page_costs costs;
    const void *space;
    enum readiness (*readiness)(const void *space, uint32_t page);
    /* For a page that was not used when expected, as when a launch took another part of its tensor.
     */
    struct page_facts (*foresee_again)(const void *space, uint32_t page);
    /* For any launch of the last period. */
    struct past_launch (*past_launch)(const void *space, uint64_t time);
};

/* The functions after `victim` are optional. A policy with no functions never moves a page. */
struct policy {
    void *(*create)(const struct policy_view *view);
    void (*destroy)(void *state);
    void (*update)(void *state, uint32_t page, struct page_facts facts);
    /* A device page that is not held, for a launch that needs its frame. */
    uint32_t (*victim)(void *state);
    /* The current launch uses the page, and would send `link_bytes` over PCIe if the page stayed on
     * the host. Returns the page's next use if the policy knows it. An update follows. */
    struct next_use (*learn_use)(void *state, uint32_t page, uint64_t link_bytes);
    /* The page is leaving the device, and has been compared with its host copy. */
    void (*learn_comparison)(void *state, uint32_t page, bool was_clean);
    /* Whether a launch that would send `link_bytes` over the link had better use the page in place.
     */
    bool (*leaves_in_place)(void *state, uint32_t page, uint64_t link_bytes);
    /* A ready page to move before any launch asks. */
    uint32_t (*evict_ahead)(void *state);
    uint32_t (*fetch_ahead)(void *state);
};

#endif
