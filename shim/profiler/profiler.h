/* The interface through which the rest of the shim reports what the program does: its allocations,
 * tensors, launches and captures. These functions update the allocation profile
 * (core/profile/allocations/profile.h) and the record of the run (core/profile/analysis/run.h),
 * from which the report is made. Apart from shim/api, the layers above reach those two only through
 * shim/profiler.
 *
 * Every function needs the lock, unless its comment says otherwise. */
#ifndef MEMSHIM_SHIM_PROFILER_PROFILER_H
#define MEMSHIM_SHIM_PROFILER_PROFILER_H

#include "core/profile/analysis/run.h"
#include "shim/process/process.h"

/* Starts the profiler, the trace, the automatic reports and the board for `memshim top`. Call this
 * once, when CUDA starts, and without the lock. */
void profiler_start(void);
/* Returns the callbacks through which the pager reports copies, timings and mismatches. */
struct listeners profiler_listeners(void);
/* Switches to observe mode and prints `reason`, when the driver or the device cannot support paging
 * (safety rule 8 in docs/architecture.md). The report keeps the pointer, so `reason` must stay
 * valid until the process exits. */
void profiler_observe_only(const char *reason);
/* Prints a warning and keeps its text for the report. Only the first warning of each kind has any
 * effect. */
__attribute__((format(printf, 2, 3))) void profiler_warn(enum warning warning, const char *format,
                                                         ...);
/* Records how much memory other programs hold on a card that has run short. Pass 0 if other
 * programs are not the cause of the shortage. */
void profiler_note_neighbours(uint64_t size_bytes);
/* Records that PyTorch uses expandable segments. */
void profiler_note_segments(void);
/* Records the device's name and architecture for the report. Only the first device is recorded. */
void profiler_note_card(int device);
/* Adds a device's limit to the run's totals, when the program first allocates on that device.
 * `automatic_bytes` is what the limit would be with MEMSHIM_DEVICE_LIMIT=auto. */
void profiler_count_limits(uint64_t limit_bytes, uint64_t automatic_bytes);

/* Counts memory that the program allocates through the driver API. `size_bytes` is negative for a
 * free. `is_unmanaged` means that the real driver serves the memory, so memshim cannot move it. */
void profiler_count_bytes(int64_t size_bytes, bool is_unmanaged);
/* Records an allocation and its call site in the profile. The lock may be released while the stack
 * is read. Once tensor events have arrived, the profile tracks tensors instead, and ignores
 * allocations and their frees. */
void profiler_allocated_unlocking(uint64_t address, uint64_t size_bytes);
void profiler_freed(uint64_t address);
/* Counts an allocation that failed for lack of memory, and prints an explanation of the first such
 * failure. `spent` says which resource ran out. */
void profiler_refusal(enum budget_spent spent, uint64_t asked_bytes);

/* Records a tensor event: PyTorch's caching allocator has allocated a tensor, or has freed one if
 * `size_bytes` is negative. `reserved_bytes` is all the memory that the allocator holds on the
 * device. The lock may be released while the stack is read. */
void profiler_tensor_unlocking(uint64_t address, int64_t size_bytes, uint64_t reserved_bytes,
                               int device);
/* Marks the buffer at `address` as a library's workspace. The profile would otherwise mistake the
 * buffer for a gradient or a weight. */
void profiler_workspace(const void *address);
/* Counts the output of a matmul. `is_wide` means that its elements have 32 bits or more. */
void profiler_matmul_output(uint64_t size_bytes, bool is_wide);
/* Counts one NCCL call and the size of its larger buffer. */
void profiler_count_collective(enum collective_kind kind, uint64_t size_bytes);

/* Counts a launch. `signature` is a hash of the launch's kind. `finder` is the step finder
 * (core/steps.h) to which the pager has added the launch, or NULL if the pager has not. Returns
 * whether the profile wants to *study* the launch, that is, to look up the buffers that it uses. If
 * so, call profiler_study before releasing the lock. */
bool profiler_launch(uint32_t signature, bool is_graph, struct steps *finder);
/* Call the first two when a stream capture begins and ends. profiler_end_capture returns a summary
 * of the work in the graph. At each launch of the graph, pass that summary to profiler_replay after
 * profiler_launch, or pass NULL for a graph whose capture was not seen. */
void profiler_begin_capture(void);
struct graph_work profiler_end_capture(void);
void profiler_replay(const struct graph_work *work);
/* Widens the range of addresses that the footprint collects, so that the range covers every buffer
 * in the profile. Call this before filling in the footprint of a launch that is to be studied. */
void profiler_widen_footprint(struct footprint *footprint);
/* Studies a launch. Returns whether the caller should call profiler_ask_python after releasing the
 * lock, which is the case when the main thread's launch looks like an optimizer's update while
 * every launch is being studied. An optimizer that allocates no tensors can be found only in this
 * way. */
bool profiler_study(const struct footprint *footprint, bool is_kernel);
/* Requests a reading of Python's stack (python/frames.h), if the program runs Python. Call this
 * without the lock. */
void profiler_ask_python(void);
/* Returns the number of launches so far. */
uint64_t profiler_launches(void);

#endif
