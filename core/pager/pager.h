/* The pager serves the program's allocations from address ranges that are cut into fixed-size
 * *pages*, and keeps on the device the pages that GPU work needs. This header is all that the rest
 * of memshim sees of the pager. The shim calls it from its hooks, and the report reads its
 * statistics. The pager includes no CUDA header, and reaches the GPU through core/gpu.h.
 *
 * Each page in use has a *frame* of physical memory in one of two *tiers*: device memory or pinned
 * host memory. A host page whose bytes do not matter yet may instead have a *reservation*, which
 * counts against the host limit but pins nothing. A *move* changes the page's frame and never its
 * address. A move is a *fetch* to the device or an *eviction* to the host. A kernel can also use a
 * host page *in place*, over PCIe.
 *
 * These terms are also used throughout the pager:
 *
 *     work            a kernel launch, copy, memset or graph launch of the program's
 *     footprint       the ranges that one piece of work may touch (core/footprint.h)
 *     bounded         all that the work can touch is known; unbounded work may touch any page
 *     under pressure  pages may have to move or be mapped, so each footprint is needed
 *     live            some of the page's bytes matter; if none do, the page is discardable
 *     locked          the page must stay on the device ("pinned" is page-locked host memory)
 *     sparse          an allocation of addresses only, as from cuMemAddressReserve
 *     grace period    the time after a free during which a tensor's bytes stay live
 *     rank            one process of a job that runs on several GPUs
 *
 * The numbered safety rules are those of docs/architecture.md.
 *
 * The caller must hold memshim's one global lock for every function except pager_start. A function
 * whose name ends in `_unlocking` may release the lock for a while, and the caller must then look
 * up again whatever it had looked up before. For that reason this interface names memory by its
 * address, and returns facts by value. */
#ifndef MEMSHIM_CORE_PAGER_PAGER_H
#define MEMSHIM_CORE_PAGER_PAGER_H

#include "core/pager/types.h"

/* Setting up (setup.c) */

/* What the probe, a child process that tests the driver, has measured on a card. */
struct card_traits {
    bool can_digest;             /* the kernel that hashes pages works on this card */
    double in_place_ns_per_byte; /* for a kernel that reads a host page; 0 if it is not known */
};

/* Returns the process's only pager. */
struct pager *pager_start(struct pager_setup setup);
/* Gives the pager its GPU functions and callbacks. Call it before adding a device or a stream. */
void pager_connect(struct pager *pager, const struct gpu *gpu, struct listeners listeners);
/* Sets the limit on pinned host memory, which may later grow to `most_bytes`. Call it before adding
 * a device. */
void pager_set_host_limit(struct pager *pager, uint64_t limit_bytes, uint64_t most_bytes);
/* Sets this rank's equal share of the host memory that several ranks share. Beyond that share, a
 * free unpins memory without the usual delay, and the use of collectives no longer stops the pager
 * from emptying the framework's cache. */
void pager_set_host_part(struct pager *pager, uint64_t size_bytes);
/* Raises the host limit if the machine now allows more, and lets the pager ask again for memory
 * that other ranks were holding. Call it when the host's budget is spent. */
void pager_review_host_limit(struct pager *pager);
/* Starts managing the device, and returns false if memory or addresses for that are lacking. If
 * `limits.most_bytes` is set, the limit is automatic: it follows the card's free memory. Without
 * `traits.can_digest`, every eviction copies the whole page and nothing is verified. */
bool pager_add_device(struct pager *pager, int device, struct budget limits, uint64_t page_bytes,
                      const struct policy *policy, struct card_traits traits);
/* Updates an automatic device limit from the card's free memory. `wanted_bytes` is the total that
 * the job is about to need on the device, or 0 if that is not known. */
void pager_review_device_limit(struct pager *pager, int device, uint64_t wanted_bytes);
/* Stops all moves for the rest of the run. Pages stay where they are, and stay mapped. */
void pager_stop_moves(struct pager *pager);
/* Like pager_stop_moves, but reversible. Moves are suspended while it is not yet known whether a
 * library can submit work that memshim does not see. */
void pager_suspend_moves(struct pager *pager, bool is_suspended);

/* Threads and streams (streams.c) */

/* Returns the record for one of the program's threads, or NULL if there is no memory. */
struct thread_state *pager_add_thread(struct pager *pager);
/* Frees the record. Tensors that the thread freed and that are in their grace period stay live. */
void pager_remove_thread(struct pager *pager, struct thread_state *thread);

/* Returns a tracker for the stream, or NULL if there is no memory. The pager passes `stream`
 * unchanged to the functions of struct gpu. */
struct tracker *pager_add_stream(struct pager *pager, void *stream, struct stream_traits traits);
/* Call this just before the stream is destroyed. Work that is queued on the stream stays
 * tracked. */
void pager_close_stream(struct pager *pager, struct tracker *tracker);
/* Frees the tracker and returns true, unless the stream's work is not yet known to be done. */
bool pager_remove_stream(struct pager *pager, struct tracker *tracker);

/* These functions surround a driver call that may destroy a context. A pause destroys the fences
 * (CUDA events) on one of the program's streams, or on the streams that the pager uses for a
 * device's moves. The work on those streams counts as unfinished until the resume, where
 * `has_ended` says whether the context and its work have ended. pager_pause_copies also gives up
 * the device's moves. */
void pager_pause_stream(struct pager *pager, struct tracker *tracker);
void pager_resume_stream(struct tracker *tracker, bool has_ended);
void pager_pause_copies(struct pager *pager, int device);
void pager_resume_copies(struct pager *pager, int device, bool has_ended);
/* Destroys the pager's timing events on every device, since their context may be about to end. */
void pager_drop_timers(struct pager *pager);

/* Allocations (allocate.c) */

struct allocation_request {
    int device;
    uint64_t size_bytes;
    const struct tracker *tracker; /* for a stream-ordered allocation; else NULL */
    struct allocation_owner owner;
    bool is_sparse;  /* allocate only addresses; the program backs ranges of them later */
    bool waits_long; /* wait for many times the usual deadline before returning STATUS_BLOCKED */
};

struct allocation_facts {
    uint64_t id; /* unique among all the allocations ever made on the device */
    int device;
    uint64_t start, size_bytes;
    /* The end after rounding up. For a sparse allocation, the end of the highest range that was
     * ever backed. */
    uint64_t end;
    struct allocation_owner owner;
    bool is_sparse;
    /* The address that was asked about is locked on the device, permanently or for IPC. A lock from
     * pager_pin_unlocking does not count. */
    bool is_locked;
};

enum free_cause {
    FREE_BY_PROGRAM,
    /* The framework frees the memory only because memshim is making it empty its cache. The tensors
     * that were freed in that memory keep their grace period. */
    FREE_BY_CACHE_DROP,
};

/* Allocates memory and stores its start in `*address`. Pages that do not fit on the device start on
 * the host. Returns STATUS_NO_MEMORY if neither tier has room, or STATUS_BLOCKED if unbounded work
 * kept the new pages from being mapped before the deadline. */
enum status pager_allocate_unlocking(struct pager *pager, struct allocation_request request,
                                     uint64_t *address);
/* Frees the allocation at `start`. With a tracker, the free is ordered on that tracker's stream. A
 * sparse allocation must have no backed range left. */
void pager_free(struct pager *pager, uint64_t start, struct thread_state *thread,
                const struct tracker *tracker, enum free_cause cause);
/* Claims, out of the limit shared with other ranks, the host memory that allocating `size_bytes`
 * more would need. Returns false if the other ranks leave too little. */
bool pager_claim_room(struct pager *pager, int device, uint64_t size_bytes);
/* These functions give memory to a range of a sparse allocation and take it away again, as cuMemMap
 * and cuMemUnmap would. pager_back_unlocking returns STATUS_OK or STATUS_NO_MEMORY. */
enum status pager_back_unlocking(struct pager *pager, uint64_t start, uint64_t end);
void pager_unback(struct pager *pager, uint64_t start, uint64_t end, enum free_cause cause);

/* Hands the whole sparse allocation at `address` over to the program, which maps memory of its own
 * there, or takes the allocation back. While it is ceded, pager_device_at does not count its
 * addresses as the pager's, but pager_find_sparse still finds it. Returns false, and does not cede,
 * if any of its pages has a frame. */
bool pager_cede(struct pager *pager, uint64_t address, bool is_ceded);

/* Ends the grace period of all stream-ordered frees. Call it wherever the driver's own memory pool
 * would have released the freed memory. */
void pager_forget_pool_frees(struct pager *pager);

/* A framework's tensors, and its cache of freed ones (tensors.c) */

/* Returns whether the framework should empty its cache of freed tensors (a *cache drop*), given
 * that `size_bytes` more is about to be allocated. If so, call pager_end_cache_drop afterward. */
bool pager_plan_cache_drop(struct pager *pager, int device, uint64_t size_bytes);
/* The framework synchronises with the GPU when it empties its cache, so this function first waits,
 * up to the deadline, for unbounded work and collectives. Returns false if the framework's wait
 * might never end, or would invalidate a capture. */
bool pager_wait_for_cache_drop_unlocking(struct pager *pager);
/* Ends the cache drop. If the device's pages have pinned no host memory, the frames that came free
 * go to the pages that have only a reservation. Call it even if the cache could not be emptied. */
void pager_end_cache_drop(struct pager *pager);

/* Records that the framework's allocator has handed out the range as a tensor. */
void pager_tensor_born(struct pager *pager, uint64_t start, uint64_t size_bytes);
/* Records that the framework's allocator has freed the tensor, and starts its grace period. The
 * period is counted in the thread's launches, so if `thread` is NULL the bytes stay live. */
void pager_tensor_freed(struct pager *pager, struct thread_state *thread, uint64_t start,
                        uint64_t size_bytes);

/* Launches, copies and memsets (launch.c)
 *
 *     if (pager_announce_launch(pager, &launch)) {
 *         pager_widen_footprint(pager, &footprint);
 *         ...fill in the footprint...
 *     }
 *     pager_begin_launch_unlocking(pager, &launch, &footprint);
 *     ...submit the work, without the lock...
 *     pager_end_launch_unlocking(pager, &launch);
 *
 * From pager_begin_launch_unlocking until the work has finished on the GPU, no page that the work
 * may touch moves. */

/* Adds the launch to its device's history. Returns whether the pager needs the launch's footprint,
 * which it does only under pressure. */
bool pager_announce_launch(struct pager *pager, struct launch *launch);
/* Widens the footprint's range of interest to cover every address that the pager has ever used. */
void pager_widen_footprint(const struct pager *pager, struct footprint *footprint);
/* Fetches the pages that the work uses, and maps all that it may touch. A page is used in place if
 * the policy prefers that, or if the page cannot be fetched before the deadline. Returns
 * STATUS_NO_MEMORY if a page cannot be mapped. The caller must then neither submit the work nor
 * call pager_end_launch_unlocking. */
enum status pager_begin_launch_unlocking(struct pager *pager, struct launch *launch,
                                         const struct footprint *footprint);
/* Records that the work has been submitted. Under pressure, this may wait for the GPU to catch up
 * with the host, and keeps pages moving meanwhile. */
void pager_end_launch_unlocking(struct pager *pager, struct launch *launch);
/* For work that does not run now, as in a capture: visits the ranges that would be fetched if the
 * work were launched, and makes the freed tensors that the work names live again. Returns the
 * nanoseconds that the same kernel takes on as many bytes with its pages on the device, or 0 if no
 * such launch has been timed. */
uint64_t pager_visit_used(struct pager *pager, struct launch *launch,
                          const struct footprint *footprint,
                          void (*visit)(uint64_t start, uint64_t end, unsigned passes));

/* Progress (progress.c) */

/* Work is numbered as it is submitted, and `seq` is the latest number. All work up to `done_seq` is
 * known to have finished. */
struct work_count {
    uint64_t seq, done_seq;
};

struct work_count pager_work_count(const struct pager *pager);
/* Finds out which work has finished, and advances the moves in flight. It never waits. */
void pager_poll(struct pager *pager);
/* Polls, and starts the evictions and fetches that the policy wants ahead of need. Returns whether
 * another call soon may find more to do. It does nothing, and does not poll, unless some device is
 * under pressure, no capture is open and `pager_setup.overlaps` is set. */
bool pager_drive(struct pager *pager);
/* Repeats pager_drive while there is something to move and `is_pending(thing)` is true. If
 * `is_pending` is NULL, the second condition is that the work submitted so far is unfinished. It
 * also stops when the deadline passes without progress. */
void pager_drive_unlocking(struct pager *pager, bool (*is_pending)(void *thing), void *thing);
/* Call this after one of the program's threads has waited for the GPU. It reads finished timings,
 * and works toward bringing each device back within its limit. If unbounded work may still be
 * running, it also makes every new tensor live (safety rule 7). */
void pager_waited(struct pager *pager);
/* Records an instant (SPAN_MARK or SPAN_STEP) on the stream. Returns its span, whose bytes and
 * notes the caller may fill in, or NULL if the instant cannot be recorded. */
struct timed_span *pager_mark(struct pager *pager, int device, void *stream, enum span_kind kind);
/* Reads the timed spans that have ended. */
void pager_read_timers(struct pager *pager);

/* Stream captures (captures.c). By safety rule 4, nothing moves while a capture is open. */

/* Ends the moves in flight, maps every page, and counts one more open capture. If a page cannot be
 * mapped, it returns STATUS_NO_MEMORY and the caller must not call pager_end_capture. */
enum status pager_begin_capture_unlocking(struct pager *pager);
void pager_end_capture(struct pager *pager);
bool pager_is_capturing(const struct pager *pager);
/* Keeps every page that is allocated now live until its allocations are freed. A graph may use any
 * of those bytes, even after the framework has freed their tensor (safety rule 7). */
void pager_keep_for_graphs(struct pager *pager);
/* These functions surround a synchronisation of a whole context, which would invalidate an open
 * capture. pager_begin_context_wait returns false if a capture is open, and the caller must then
 * not synchronise. Otherwise a new capture waits, up to the deadline, for
 * pager_end_context_wait. */
bool pager_begin_context_wait(struct pager *pager);
void pager_end_context_wait(struct pager *pager);

/* Locking memory on the device (pins.c)
 *
 * A range must lie within one allocation, and stands for every page that it overlaps. These
 * functions fetch pages under the same safety rules as any other move. A call that cannot fetch its
 * pages returns STATUS_NO_MEMORY and changes no lock. pager_pin_unlocking returns STATUS_BLOCKED
 * instead if the safety rules allow no remap at that moment. */

/* Locks the range on the device for as long as it is allocated, even if its tensors are freed.
 * Safety rule 5 requires this of memory that is shared with something outside memshim. */
enum status pager_keep_on_device_unlocking(struct pager *pager, uint64_t start, uint64_t end);
/* Locks the whole allocation at `start` on the device until pager_end_loan, so that other processes
 * can share it through IPC (safety rule 5). Loans do not nest. After a call with `awaits_borrower`,
 * pager_end_loan leaves the allocation locked until this function has been called again without
 * that flag. */
enum status pager_lend_unlocking(struct pager *pager, uint64_t start, bool awaits_borrower);
/* Ends the loan, once no other process has the allocation open. */
void pager_end_loan(struct pager *pager, uint64_t start);
/* Locks the range on the device for the public API's `pin`. The lock ends when any of the range's
 * bytes are freed. */
enum status pager_pin_unlocking(struct pager *pager, uint64_t start, uint64_t end);
/* Ends every lock from pager_pin_unlocking that overlaps the range. */
void pager_unpin(struct pager *pager, uint64_t start, uint64_t end);

/* Moves that the program asks for (explicit_moves.c)
 *
 * A range must lie within one allocation, and stands for every page that it overlaps. These
 * functions return STATUS_NO_MEMORY if memory is lacking, and STATUS_BLOCKED if the safety rules
 * did not allow a move before the deadline. */

/* Tells the policy how much it matters, from 0 to 1, that the range stays on the device. The hint
 * ends when any of the range's bytes are freed. */
enum status pager_set_importance(struct pager *pager, uint64_t start, uint64_t end,
                                 float importance);
/* Evicts the range's pages, waits until they are on the host, and releases the unused device frames
 * to the driver. Pages that are locked on the device stay there. */
enum status pager_offload_unlocking(struct pager *pager, uint64_t start, uint64_t end);
/* Starts fetching the range's pages. It may wait for frames, but not for the last copies to end. */
enum status pager_prefetch_unlocking(struct pager *pager, uint64_t start, uint64_t end);

/* Sharing the card (room.c) */

/* Counts device memory that the program got directly from the driver against the device's limit. A
 * negative size undoes a charge. */
void pager_charge(struct pager *pager, int device, int64_t size_bytes);
/* Evicts pages, as far as possible, until `size_bytes` more would fit within the device's limit. */
void pager_make_room_unlocking(struct pager *pager, int device, uint64_t size_bytes);
/* Releases up to `frames` device frames to the driver, evicting pages if necessary. Returns how
 * many were released. The pager does not take the frames back until it next retries refused
 * frames. */
uint32_t pager_give_back_unlocking(struct pager *pager, int device, uint32_t frames);

/* Releasing unused memory (decay.c). `launch` is the program's launch count, for the trim log. */

enum decay_cause {
    /* Unpins memory only if no released memory has yet had to be pinned again, or if this rank is
     * beyond its share. It then also fetches the pages on the host, if everything fits again. */
    DECAY_AFTER_FREE,
    DECAY_ALL, /* always unpins, and fetches nothing */
};

/* Releases the memory that has been unused for long enough, and fetches the host pages of a job
 * that has fitted for as long. Call it once a second. */
void pager_decay_unlocking(struct pager *pager, uint64_t launch);
/* Releases what the program has just freed, without waiting for it to age. Device frames are kept
 * while any page is on the host, and `cause` decides whether host frames are unpinned. */
void pager_decay_now_unlocking(struct pager *pager, int device, enum decay_cause cause);
/* Waits for queued work, and then releases every frame that no allocation uses. Returns how many
 * bytes were released. */
uint64_t pager_trim_unlocking(struct pager *pager, uint64_t launch);
/* Waits for queued work, and then unpins all the unused host memory that it can, because the
 * program needs pinned memory of its own. Returns whether any was unpinned. */
bool pager_yield_host_unlocking(struct pager *pager);
/* Unpins unused host memory without waiting for queued work. Call it when another rank needs the
 * memory. */
void pager_release_unused_host(struct pager *pager);

/* Where things are (queries.c) */

struct device_facts {
    struct budget budget;
    uint64_t page_bytes; /* this field and those below are 0 if the device is not managed */
    uint64_t held_bytes; /* the size of all the pager's device frames, in use or not */
    uint64_t allocated_bytes;
    uint64_t tensor_bytes; /* 0 unless the framework reports its tensors */
    /* The most host memory that this device's pages may have in all. */
    uint64_t host_capacity_bytes;
    uint64_t unused_bytes; /* how much more the two tiers together could back, in whole pages */
    /* Some pages have a host frame or a reservation. This is false, however, while a cache drop is
     * due and the device's pages have pinned nothing, since the job may then still fit. */
    bool overflows;
    /* The driver or the ranks' shared limit refused host memory within the budget, and the pager
     * has not yet begun to ask again. */
    bool host_was_refused;
};

bool pager_manages(const struct pager *pager, int device);
struct device_facts pager_device_facts(const struct pager *pager, int device);
struct budget pager_host_budget(const struct pager *pager);
/* Returns the device whose address ranges hold the address, or NO_DEVICE if it is not the
 * pager's. */
int pager_device_at(const struct pager *pager, uint64_t address);
/* Describes the allocation that holds the address. Returns false if there is none. */
bool pager_find_allocation(const struct pager *pager, uint64_t address,
                           struct allocation_facts *facts);
/* Stores the bounds of the tensor that holds the address. Returns false unless the framework has
 * reported a tensor there and has not freed it. */
bool pager_find_tensor(const struct pager *pager, uint64_t address, uint64_t *start, uint64_t *end);
/* Returns whether the range lies in a freed tensor, or in an allocation freed in stream order, that
 * is in its grace period (safety rule 7). */
bool pager_is_in_grace(const struct pager *pager, uint64_t start, uint64_t end);
/* Describes the sparse allocation that holds the address, or returns false if there is none. Unlike
 * pager_find_allocation, it also finds addresses above every range that was ever backed. */
bool pager_find_sparse(const struct pager *pager, uint64_t address, struct allocation_facts *facts);
/* Visits each of the device's allocations. The visitor may free the allocation that it is given. */
void pager_visit_allocations(const struct pager *pager, int device,
                             void (*visit)(const struct allocation_facts *facts,
                                           const void *argument),
                             const void *argument);
/* Visits each of the device's mapped pages. If the visitor returns false, this function stops and
 * returns false. */
bool pager_visit_mapped(const struct pager *pager, int device,
                        bool (*visit)(uint64_t address, uint64_t size_bytes, int argument),
                        int argument);

/* The next four functions take addresses that belong to the pager. Their answers stay true only for
 * as long as the pages are kept from moving. A page with only a reservation counts as being on the
 * host, in a frame whose handle is zero. */
bool pager_is_on_host(const struct pager *pager, uint64_t address);
uint64_t pager_bytes_on_host(const struct pager *pager, uint64_t start, uint64_t end);
/* Returns how many bytes from `start` on are in the same tier as `start`, or UINT64_MAX if the
 * whole range is in one tier. */
uint64_t pager_uniform_bytes(const struct pager *pager, uint64_t start, uint64_t end);
/* Stores the handle of the frame under the address. Returns false if the page has no frame. */
bool pager_frame_at(const struct pager *pager, uint64_t address, struct frame_handle *handle);

/* Statistics (statistics.c) */

/* Above these shares, the report calls the device full, or its memory fragmented. */
#define HIGH_USAGE 0.9
#define HIGH_FRAGMENTATION 0.4

/* Running totals over all devices. They are cheap enough to read often. */
struct pager_meters {
    uint64_t live_bytes[TIERS]; /* in whole pages */
    /* The bytes copied to each tier, and the host bytes that launches have used in place. */
    uint64_t moved_bytes[TIERS], in_place_bytes;
    /* The time for which the program's streams waited for the pager, and the time in NCCL's
     * kernels. */
    uint64_t stalled_ns, collective_ns;
    uint64_t pinned_bytes, digested_bytes; /* pinned now; hashed by the digest kernel so far */
    /* The time lost by using host pages in place: an estimate for all the work submitted so far,
     * and a correction to that estimate from the launches whose timings have been read. */
    double in_place_estimate_ns, in_place_correction_ns;
    uint64_t span_ns; /* from the start of each device's first timed span to the end of its last */
};

/* Totals over all devices, for the report. Taking them walks every page and allocation. */
struct pager_statistics {
    bool has_managed; /* the pager manages at least one device */
    struct {
        uint64_t limit_bytes, page_bytes;
        struct steps *step_finder;
    } busiest; /* the device with the most launches; valid only if `has_managed` */
    struct budget host;
    /* Device memory: the limit, the frames held now, the peak use, and the live bytes in frames. */
    uint64_t limit_bytes, held_bytes, peak_device_bytes, live_bytes;
    /* The bytes copied to each tier, not copied because they were discardable, not copied because
     * they were unchanged since their fetch, and used in place. */
    uint64_t moved_bytes[TIERS], skipped_bytes, clean_bytes, in_place_bytes;
    uint64_t peak_copy_bytes; /* the most host memory that has held copies of device pages */
    uint64_t digested_bytes;
    struct verified verified;
    /* `given_up` counts abandoned moves. `hits` and `misses` count the pages that launches under
     * pressure found on the device and on the host. */
    uint64_t remaps, failed_remaps, given_up, hits, misses;
    /* `allocations_reusing` counts the allocations whose pages all had frames already, and
     * `backed_bytes` is the size of the pages that the other allocations gave frames to. */
    uint64_t allocations_made, allocations_reusing, live_allocations, backed_bytes;
    /* `unbounded_launches` counts only launches under pressure. */
    uint64_t pressured_launches, unbounded_launches, deadlines_passed;
    double age_seconds; /* the sum of the ages of the live allocations */
    struct span_totals spans[SPAN_KINDS];
    uint64_t span_ns;
    uint64_t run_ns; /* from the start of each device's first timing to its latest timing */
    double in_place_ns, digest_ns_per_byte; /* the time lost by use in place; the cost of digests */
    /* Work has used an allocation that seems to be another allocator's arena: no tensor was known
     * at the pointer, and the pointer was not at the start of the memory or the memory was larger
     * than the device. The pager cannot know which part such work uses. */
    bool has_arenas;
    uint64_t least_host_bytes; /* the peak size of the live pages beyond the device's capacity */
    const struct trim_log *trims;
};

/* Visits the pages that are live on the host. */
void pager_visit_offloaded(const struct pager *pager,
                           void (*visit)(uint64_t start, uint64_t end, void *context),
                           void *context);
struct pager_meters pager_meters(const struct pager *pager);
struct pager_statistics pager_statistics(const struct pager *pager);

/* Self-checks (check.c) */

/* Recounts everything that the pager keeps count of. In a checked build, a disagreement ends the
 * process. */
void pager_check(struct pager *pager);

#endif
