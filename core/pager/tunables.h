/* The numbers in the pager that are choices and not measurements. They affect only speed and how
 * much memory is pinned. The policy has its own in policies/predict/tunables.h. */
#ifndef MEMSHIM_CORE_PAGER_TUNABLES_H
#define MEMSHIM_CORE_PAGER_TUNABLES_H

#include "core/base.h"

/* Moving pages. */
enum {
    /* How many bytes of copies are queued ahead of need in each direction. The fetches of a launch
     * that finds its pages on the host wait behind them, so this is only enough to keep PCIe
     * busy. */
    QUEUE_BYTES = 96 * MIB,
    /* While the fetch that a launch waits for cannot start yet, evictions for that launch free at
     * most the device's capacity divided by this, plus two frames. Each eviction pins a host frame,
     * and no fetch is giving one back. */
    BLOCKED_EVICTIONS_DIVISOR = 32,
    /* A large new tensor needs many remaps. Polling after this many keeps both copy queues fed. */
    REMAPS_BETWEEN_POLLS = 4,
    /* A page is compared with its host copy in pieces of DIGEST_PIECE_BYTES, and a copy call costs
     * about as much as copying two pieces. So changed pieces with fewer than this many clean pieces
     * between them are copied in one call, with the clean ones. */
    SHORTEST_GAP_PIECES = 3,
    /* Lists of pages are roughly in the order in which the GPU finishes with them, so a search for
     * an idle page gives up after this many busy ones. */
    BUSY_SKIPS = 8,
    /* Unbounded work needs every host page mapped. For this many launches after unbounded work has
     * run while the job does not fit, pages are mapped as soon as they reach the host, so that the
     * next unbounded launch does not wait for a burst of mapping calls. */
    UNBOUNDED_RECENTLY_LAUNCHES = 16384,
    /* How often the card's free memory is measured again while the job does not fit, and how often
     * frames that the driver refused are asked for again. Both take slow driver calls. */
    REVIEW_LAUNCHES = 256,
    RETRY_REFUSED_FRAMES_LAUNCHES = 4096,
};

/* The *lead* is how many launches the host may queue ahead of the GPU. It aims to keep as much work
 * queued as LEAD_COPIES page copies take, which should outlast a burst of remaps. A longer lead
 * would keep more discardable pages busy. The lead must stay below TRACKER_FENCES (sync/tracker.h).
 */
enum { LEAD_COPIES = 32, SHORTEST_LEAD_LAUNCHES = 32, LONGEST_LEAD_LAUNCHES = 256 };

/* Measuring rates. Each timing takes two events, so only samples are timed. */
enum {
    /* The first copies are all timed, so that the first plan has a rate. */
    FIRST_TIMED_COPIES = 16,
    COPY_TIMED_EVERY = 16,
    /* Remaps and uses in place come in batches. A prime interval avoids sampling the same position
     * in every batch. */
    REMAP_TIMED_EVERY = 7,
    IN_PLACE_TIMED_EVERY = 7,
    /* A launch that uses fewer host bytes than this ends too soon to give a transfer rate. Such a
     * launch is timed only if it may queue behind copies. */
    TIMED_IN_PLACE_BYTES = 4 * MIB,
    /* This many digest launches are timed at the start. That is enough for some of them to run
     * without queueing behind the program's kernels. */
    TIMED_DIGESTS = 256,
    /* Each kernel and size is timed this many times with all its pages on the device, because a
     * single timing may include the loading of the kernel, or work on another stream. */
    TIMED_EQUIVALENTS = 3,
    /* The program's stream is timed at least this often, to learn how long its launches take. */
    TIMED_STALL_LAUNCHES = 16,
    /* If two timings of the stream are further apart than this, timing was off in between, and the
     * interval is ignored. */
    LONGEST_STRETCH_LAUNCHES = 1024,
    /* A copy's cost comes from this many samples, so that a few outliers do not affect it. */
    PACE_SAMPLES = 15,
    /* A remap's cost is a moving average of about this many samples, since only some remaps may
     * wait for the GPU. */
    MEAN_REMAPS = 64,
};

/* Predicting each tensor's next use from the last step (measure/history.h). */
enum {
    /* Predictions are trusted while a score is not negative. A use that comes when expected adds
     * TRUST_PER_HIT, and any other use subtracts one, so trust is lost only if more than three uses
     * in four are mispredicted. The score stays between -DISTRUST_LIMIT and TRUST_LIMIT, which
     * bounds how long it takes to notice a change. */
    TRUST_PER_HIT = 3,
    TRUST_LIMIT = 4096,
    DISTRUST_LIMIT = 256,
    /* Uses that are at most this many launches apart are easy to predict, and are not scored. */
    DISTANT_LAUNCHES = 16,
    /* A use is *late* if it comes more than a step after the tensor's previous use. A late use adds
     * LATENESS_PER_USE to a score, and any other use subtracts one, so the score rises if more than
     * one use in five is late. Above LATENESS_LIMIT, the step is taken to be longer than its
     * kernels suggest. */
    LATENESS_PER_USE = 4,
    LATENESS_LIMIT = 64,
    /* A page that several tensors share counts as needed only once more than its size divided by
     * this is needed, or more than half of its bytes that have a predicted use. A smaller part is
     * cheaper to use in place. */
    MINOR_DIVISOR = 4,
};

/* Keeping host copies of clean pages (memory/cleanliness.h). */
enum {
    /* Host copies number at most TRIAL_COPIES, plus the peak number of live pages on the host
     * divided by this. Pages that keep their copies are evicted first, so the same pages are
     * evicted and fetched repeatedly. Without a bound, every page of a frozen model would end up
     * with a copy. */
    COPIES_DIVISOR = 3,
    /* A page that was not clean last time gets a host copy only while there are fewer copies than
     * this, plus two for each page that was clean. A job that writes all that it fetches then pins
     * next to nothing for host copies. */
    TRIAL_COPIES = 8,
    /* Exponential back-off: after n wasted copies in a row, a page gets no copy at its next 2^n - 1
     * fetches. This is the largest n. */
    MOST_WASTED = 5,
};

/* While a step's fetches take less than this share of the step's compute time, copies to the host
 * hide behind the computation, and skipping them saves no time. */
#define BUSY_LINK_LOAD 0.5F

/* Emptying PyTorch's cache changes the next step's addresses, which has a cost. So a job that
 * overflows anyway keeps a cache that is smaller than its overflow divided by the first of these,
 * or than the device's capacity divided by the second. */
enum { CACHE_OVERFLOW_DIVISOR = 8, CACHE_CAPACITY_DIVISOR = 64 };

#endif
