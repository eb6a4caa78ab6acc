/* The pager: it serves allocations from paged address ranges, and keeps the pages that work needs
 * on the device. This is all that the rest of memshim sees of it.
 *
 * Every function but pager_start needs the lock. One whose name ends in `_unlocking` may give it up
 * for a while, after which nothing that the caller looked up before can be trusted. So memory is
 * named by its address here, and facts are returned by value. */
#ifndef MEMSHIM_CORE_PAGER_PAGER_H
#define MEMSHIM_CORE_PAGER_PAGER_H

#include "core/pager/types.h"

/* Setting up (setup.c) */

/* What the probe has measured on a card. */
struct card_traits {
    bool can_digest;
    double in_place_ns_per_byte; /* for a kernel that reads a host page; 0 if it is not known */
};

/* A process has one. It must be connected before a device or a stream is added. */
struct pager *pager_start(struct pager_setup setup);
void pager_connect(struct pager *pager, const struct gpu *gpu, struct listeners listeners);
/* The limit may later grow to `most_bytes`. */
void pager_set_host_limit(struct pager *pager, uint64_t limit_bytes, uint64_t most_bytes);
/* Sets this rank's equal share of the host memory that several ranks share. Beyond that share, the
 * pager keeps nothing pinned or reserved merely for speed. */
void pager_set_host_part(struct pager *pager, uint64_t size_bytes);
/* For when the host's budget is spent. */
void pager_review_host_limit(struct pager *pager);
/* If `limits.most_bytes` is set, the limit follows the card's free memory. Without `can_digest`,
 * every eviction copies the whole page and nothing is verified. */
bool pager_add_device(struct pager *pager, int device, struct budget limits, uint64_t page_bytes,
                      const struct policy *policy, struct card_traits traits);
/* `wanted_bytes` is all that the job is about to need on it, or 0. */
void pager_review_device_limit(struct pager *pager, int device, uint64_t wanted_bytes);
/* From now on pages stay where they are, and mapped. */
void pager_stop_moves(struct pager *pager);
/* Like pager_stop_moves, but reversible. Moves are suspended while it is not yet known whether a
 * library can submit work that memshim does not see. */
void pager_suspend_moves(struct pager *pager, bool is_suspended);

/* Threads and streams (streams.c) */

struct thread_state *pager_add_thread(struct pager *pager);
void pager_remove_thread(struct pager *pager, struct thread_state *thread);

/* `stream` is what the GPU's table is given. NULL if there is no memory. */
struct tracker *pager_add_stream(struct pager *pager, void *stream, struct stream_traits traits);
/* The stream is about to be destroyed. Work that is queued on it stays tracked. */
void pager_close_stream(struct pager *pager, struct tracker *tracker);
/* False if its work is not yet known to be done. */
bool pager_remove_stream(struct pager *pager, struct tracker *tracker);

/* A context may be about to end. Each pause gives up the fences that are in it, and holds the work
 * to be unfinished until the resume, which says whether that work `has_ended`. */
void pager_pause_stream(struct pager *pager, struct tracker *tracker);
void pager_resume_stream(struct tracker *tracker, bool has_ended);
void pager_pause_copies(struct pager *pager, int device);
void pager_resume_copies(struct pager *pager, int device, bool has_ended);
void pager_drop_timers(struct pager *pager);

/* Allocations (allocate.c) */

struct allocation_request {
    int device;
    uint64_t size_bytes;
    const struct tracker *tracker; /* for a stream-ordered allocation; else NULL */
    struct allocation_owner owner;
    bool is_sparse;  /* a reservation: only addresses, of which the program backs ranges itself */
    bool waits_long; /* wait far past the deadline before answering STATUS_BLOCKED */
};

struct allocation_facts {
    uint64_t id; /* never used again on its device */
    int device;
    uint64_t start, size_bytes;
    uint64_t end; /* a little past its size; in a reservation, the highest that was ever backed */
    struct allocation_owner owner;
    bool is_sparse;
    /* The address that was asked about is locked on the device, permanently or for IPC. */
    bool is_locked;
};

enum free_cause {
    FREE_BY_PROGRAM,
    /* The framework frees the memory only because memshim is making it empty its cache. The tensors
     * that were freed in that memory keep their grace period. */
    FREE_BY_CACHE_DROP,
};

enum status pager_allocate_unlocking(struct pager *pager, struct allocation_request request,
                                     uint64_t *address);
/* With a tracker, the free is stream-ordered. A reservation must have nothing backed. */
void pager_free(struct pager *pager, uint64_t start, struct thread_state *thread,
                const struct tracker *tracker, enum free_cause cause);
/* Claims, out of the limit shared with other ranks, the host memory that allocating `size_bytes`
 * more would need. */
bool pager_claim_room(struct pager *pager, int device, uint64_t size_bytes);
/* These give memory to a range of a reservation, or take it back. */
enum status pager_back_unlocking(struct pager *pager, uint64_t start, uint64_t end);
void pager_unback(struct pager *pager, uint64_t start, uint64_t end, enum free_cause cause);

/* Leaves a whole reservation to the program and the driver, or takes it back. While it is ceded,
 * only pager_find_sparse knows of it. False if some of it has memory from the pager. */
bool pager_cede(struct pager *pager, uint64_t address, bool is_ceded);

/* Ends the grace of stream-ordered frees, for when the driver would have taken their memory back.
 */
void pager_forget_pool_frees(struct pager *pager);

/* A framework's tensors, and its cache of freed ones (tensors.c) */

/* Returns whether the framework should empty its cache of freed tensors, given that `size_bytes`
 * more is about to be allocated. */
bool pager_plan_cache_drop(struct pager *pager, int device, uint64_t size_bytes);
/* The framework synchronises with the GPU when it empties its cache, so this function waits first.
 * Returns false if the framework's wait might never end, or would invalidate a capture. */
bool pager_wait_for_cache_drop_unlocking(struct pager *pager);
/* Gives the frames that came free to the pages that wait for them. Call it even if the cache could
 * not be emptied. */
void pager_end_cache_drop(struct pager *pager);

void pager_tensor_born(struct pager *pager, uint64_t start, uint64_t size_bytes);
/* Without a thread state there can be no grace, so the bytes stay live. */
void pager_tensor_freed(struct pager *pager, struct thread_state *thread, uint64_t start,
                        uint64_t size_bytes);

/* Launches, copies and memsets (launch.c)
 *
 *     if (pager_announce_launch(pager, &launch)) { pager_widen_footprint, and fill it in }
 *     pager_begin_launch_unlocking(pager, &launch, &footprint);
 *     ...submit it, without the lock...
 *     pager_end_launch_unlocking(pager, &launch);
 *
 * From the begin until the work has finished on the GPU, no page that it may touch moves. */

/* Returns whether the footprint is needed, which it is not while everything fits. */
bool pager_announce_launch(struct pager *pager, struct launch *launch);
void pager_widen_footprint(const struct pager *pager, struct footprint *footprint);
/* Fetches what the work uses. It fails only if a page cannot be mapped, and then has no end. */
enum status pager_begin_launch_unlocking(struct pager *pager, struct launch *launch,
                                         const struct footprint *footprint);
void pager_end_launch_unlocking(struct pager *pager, struct launch *launch);
/* For work that does not run now, as in a capture: visits the ranges that would be fetched if the
 * work were launched. Returns the nanoseconds that an equivalent launch took with its pages on the
 * device, or 0 if no equivalent launch has been timed. */
uint64_t pager_visit_used(struct pager *pager, struct launch *launch,
                          const struct footprint *footprint,
                          void (*visit)(uint64_t start, uint64_t end, unsigned passes));

/* Progress (progress.c) */

/* Work is numbered as it is submitted. All of it up to `done_seq` is known to have finished. */
struct work_count {
    uint64_t seq, done_seq;
};

struct work_count pager_work_count(const struct pager *pager);
/* Learns what has finished, and ends the moves that have. */
void pager_poll(struct pager *pager);
/* Polls and starts moves ahead. True while there may be more to do soon. */
bool pager_drive(struct pager *pager);
/* Drives while there is something to move and `is_pending` holds; with NULL, while the work
 * submitted so far is unfinished. */
void pager_drive_unlocking(struct pager *pager, bool (*is_pending)(void *thing), void *thing);
/* A thread has waited for the GPU. */
void pager_waited(struct pager *pager);
/* Puts a mark on the stream, for the caller to fill in. NULL if it cannot. */
struct timed_span *pager_mark(struct pager *pager, int device, void *stream, enum span_kind kind);
/* Reads the timed spans that have ended. */
void pager_read_timers(struct pager *pager);

/* Stream captures, which rule 4 covers (captures.c) */

/* On failure no capture is counted. */
enum status pager_begin_capture_unlocking(struct pager *pager);
void pager_end_capture(struct pager *pager);
bool pager_is_capturing(const struct pager *pager);
/* Rule 7: a graph may use any byte that is allocated now, freed or not. */
void pager_keep_for_graphs(struct pager *pager);
/* A wait for a whole context would ruin a capture, so each keeps the other from beginning. */
bool pager_begin_context_wait(struct pager *pager);
void pager_end_context_wait(struct pager *pager);

/* Keeping memory on the device (pins.c)
 *
 * A range lies within one allocation, and stands for every page that it touches. These keep the
 * safety rules like any other move, and answer STATUS_BLOCKED when those do not allow one. One that
 * fails changes no pin. */

/* Rule 5: brings the range to the device for as long as it is allocated, whatever its tensors do.
 */
enum status pager_keep_on_device_unlocking(struct pager *pager, uint64_t start, uint64_t end);
/* Rule 5: locks the whole allocation at `start` on the device until pager_end_loan. Loans do not
 * nest. After a call with `awaits_borrower`, pager_end_loan leaves the allocation locked until this
 * function has been called again without that flag. */
enum status pager_lend_unlocking(struct pager *pager, uint64_t start, bool awaits_borrower);
void pager_end_loan(struct pager *pager, uint64_t start);
/* Such a pin, like an importance, ends when any of its bytes are freed. */
enum status pager_pin_unlocking(struct pager *pager, uint64_t start, uint64_t end);
void pager_unpin(struct pager *pager, uint64_t start, uint64_t end);

/* Moves that the program asks for (explicit_moves.c). Ranges and statuses are as for pins. */

enum status pager_set_importance(struct pager *pager, uint64_t start, uint64_t end,
                                 float importance);
/* Waits until the pages are on the host, and gives their frames to the driver. Pages that are
 * locked on the device stay there. */
enum status pager_offload_unlocking(struct pager *pager, uint64_t start, uint64_t end);
/* Starts the pages toward the device. */
enum status pager_prefetch_unlocking(struct pager *pager, uint64_t start, uint64_t end);

/* Sharing the card (room.c) */

/* Counts memory that the driver gave the program against the device's limit; negative to undo. */
void pager_charge(struct pager *pager, int device, int64_t size_bytes);
/* Offloads enough that so much more fits within the limit, if it can. */
void pager_make_room_unlocking(struct pager *pager, int device, uint64_t size_bytes);
/* Gives the driver up to so many device frames, and returns how many it got. */
uint32_t pager_give_back_unlocking(struct pager *pager, int device, uint32_t frames);
/* Giving idle memory back (decay.c). `launch` is how many the program has made. */

enum decay_cause {
    DECAY_AFTER_FREE, /* also fetches the pages on the host, if everything fits again */
    DECAY_ALL,        /* also unpins memory that would otherwise be kept for a while */
};

/* Releases what has been idle for long enough. Call it once a second. */
void pager_decay_unlocking(struct pager *pager, uint64_t launch);
/* Releases what the program has just freed, without waiting for it to age. */
void pager_decay_now_unlocking(struct pager *pager, int device, enum decay_cause cause);
/* Releases every idle frame that no allocation has, and returns how many bytes that was. */
uint64_t pager_trim_unlocking(struct pager *pager, uint64_t launch);
/* Unpins all the idle host memory that it can, because the program needs pinned memory of its own.
 * Returns whether any was unpinned. */
bool pager_yield_host_unlocking(struct pager *pager);
/* Unpins idle host memory without waiting for queued work, for when another rank
 * needs the memory. */
void pager_release_unused_host(struct pager *pager);

/* Where things are (queries.c) */

struct device_facts {
    struct budget budget;
    uint64_t page_bytes; /* this and the rest are 0 if the device is not managed */
    uint64_t held_bytes; /* in device frames */
    uint64_t allocated_bytes;
    uint64_t tensor_bytes; /* 0 unless the framework reports its tensors */
    uint64_t host_capacity_bytes;
    uint64_t unused_bytes; /* of whole pages that both tiers could still back */
    /* Some pages are on the host, and emptying the framework's cache will not change that. */
    bool overflows;
    bool host_was_refused; /* by the driver, below the limit */
};

bool pager_manages(const struct pager *pager, int device);
struct device_facts pager_device_facts(const struct pager *pager, int device);
struct budget pager_host_budget(const struct pager *pager);
/* NO_DEVICE if the address is not the pager's. */
int pager_device_at(const struct pager *pager, uint64_t address);
bool pager_find_allocation(const struct pager *pager, uint64_t address,
                           struct allocation_facts *facts);
/* False unless the framework has reported one there. */
bool pager_find_tensor(const struct pager *pager, uint64_t address, uint64_t *start, uint64_t *end);
/* Whether the range lies in a freed tensor whose bytes are still kept (rule 7). */
bool pager_is_in_grace(const struct pager *pager, uint64_t start, uint64_t end);
/* It also finds the parts that were never backed. */
bool pager_find_sparse(const struct pager *pager, uint64_t address, struct allocation_facts *facts);
/* The visitor may free the one that it is given. */
void pager_visit_allocations(const struct pager *pager, int device,
                             void (*visit)(const struct allocation_facts *facts,
                                           const void *argument),
                             const void *argument);
/* Stops at the first page for which the visitor returns false, and then does so too. */
bool pager_visit_mapped(const struct pager *pager, int device,
                        bool (*visit)(uint64_t address, uint64_t size_bytes, int argument),
                        int argument);

/* These take the pager's own addresses, and hold for as long as the pages are kept from moving. */
bool pager_is_on_host(const struct pager *pager, uint64_t address);
uint64_t pager_bytes_on_host(const struct pager *pager, uint64_t start, uint64_t end);
/* How many of the range's bytes come before its pages change tier; UINT64_MAX if they do not. */
uint64_t pager_uniform_bytes(const struct pager *pager, uint64_t start, uint64_t end);
/* False if the page has none. */
bool pager_frame_at(const struct pager *pager, uint64_t address, struct frame_handle *handle);

/* Statistics (statistics.c) */

/* Above these shares, the report calls the device full, or its memory fragmented. */
#define HIGH_USAGE 0.9
#define HIGH_FRAGMENTATION 0.4

/* Sums over the devices that are cheap to take. */
struct pager_meters {
    uint64_t live_bytes[TIERS]; /* in whole pages */
    uint64_t moved_bytes[TIERS], in_place_bytes;
    uint64_t stalled_ns, collective_ns;
    uint64_t pinned_bytes, digested_bytes;
    /* The time lost by using host pages in place: an estimate for all the work submitted so far,
     * and a correction to that estimate from the launches whose timings have been read. */
    double in_place_estimate_ns, in_place_correction_ns;
    uint64_t span_ns; /* from each device's first move to its last */
};

struct pager_statistics {
    bool has_managed;
    struct {
        uint64_t limit_bytes, page_bytes;
    } busiest; /* the device with the most launches, if it has managed one */
    struct budget host;
    uint64_t limit_bytes, held_bytes, peak_device_bytes, live_bytes;
    uint64_t moved_bytes[TIERS], skipped_bytes, clean_bytes, in_place_bytes;
    uint64_t peak_copy_bytes; /* of clean pages, on the host */
    uint64_t digested_bytes;
    struct verified verified;
    uint64_t remaps, failed_remaps, given_up, hits, misses;
    uint64_t allocations_made, allocations_reusing, live_allocations, backed_bytes;
    uint64_t pressured_launches, unbounded_launches, deadlines_passed;
    double age_seconds;
    struct span_totals spans[SPAN_KINDS];
    uint64_t span_ns;
    uint64_t run_ns; /* from each device's first launch to its latest timing */
    double in_place_ns, digest_ns_per_byte;
    /* Work has pointed into an arena: an allocation of which the work may use any part. */
    bool has_arenas;
    uint64_t least_host_bytes; /* the most by which the live pages have exceeded the device */
    const struct trim_log *trims;
};

/* Visits the pages that are live on the host. */
void pager_visit_offloaded(const struct pager *pager,
                           void (*visit)(uint64_t start, uint64_t end, void *context),
                           void *context);
struct pager_meters pager_meters(const struct pager *pager);
struct pager_statistics pager_statistics(const struct pager *pager);

/* Self-checks (check.c) */

/* Recounts all that the pager keeps. In a checked build, it ends the process if that disagrees. */
void pager_check(struct pager *pager);

#endif
