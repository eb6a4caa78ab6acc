/* Tells the allocation profile, and the record of the run, what the program does. */
#ifndef MEMSHIM_SHIM_PROFILER_PROFILER_H
#define MEMSHIM_SHIM_PROFILER_PROFILER_H

#include "core/profile/analysis/run.h"
#include "shim/process/process.h"

/* Once, when CUDA starts, and without the lock. The rest need it. */
void profiler_start(void);
struct listeners profiler_listeners(void);
/* Rule 8: lowers the mode. `reason` must outlive the process. */
void profiler_observe_only(const char *reason);
/* Says it and keeps it for the report, unless one of its kind has been given. */
__attribute__((format(printf, 2, 3))) void profiler_warn(enum warning warning, const char *format,
                                                         ...);
/* So much of a card that is short is held by other programs; 0 if that is not the cause. */
void profiler_note_neighbours(uint64_t size_bytes);
void profiler_note_segments(void);
/* The first card that the program uses names the run's. */
void profiler_note_card(int device);
/* The program allocates on a device with this limit, and with that one under auto. */
void profiler_count_limits(uint64_t limit_bytes, uint64_t automatic_bytes);

/* Memory from the driver's point of view. The size is negative for a free. */
void profiler_count_bytes(int64_t size_bytes, bool is_unmanaged);
/* It gives up the lock to find the call site, as does a tensor's birth. */
void profiler_allocated_unlocking(uint64_t address, uint64_t size_bytes);
void profiler_freed(uint64_t address);
/* Counts a refused allocation, and explains the first. */
void profiler_refusal(enum budget_spent spent, uint64_t asked_bytes);

/* PyTorch's tensor event, with all that its allocator has reserved on the device. */
void profiler_tensor_unlocking(uint64_t address, int64_t size_bytes, uint64_t reserved_bytes,
                               int device);
/* A library's scratch space, which would pass for a gradient or a weight. */
void profiler_workspace(const void *address);
void profiler_matmul_output(uint64_t size_bytes, bool is_wide);
void profiler_count_collective(enum collective_kind kind, uint64_t size_bytes);

/* For a launch on a device that the pager does not manage. Adds the launch to a step finder of the
 * profiler's own, and returns that finder. */
struct steps *profiler_record_unmanaged(uint32_t signature);
/* Counts a launch. `finder` is the step finder to which the launch has been added, or NULL if it is
 * only being captured. Returns whether the launch is to be studied, which must follow under the
 * same hold of the lock. */
bool profiler_launch(uint32_t signature, bool is_graph, struct steps *finder);
/* profiler_end_capture returns what the graph holds. Pass that to profiler_replay after each launch
 * of the graph, or pass NULL for a graph whose capture was not seen. */
void profiler_begin_capture(void);
struct graph_work profiler_end_capture(void);
void profiler_replay(const struct graph_work *work);
void profiler_widen_footprint(struct footprint *footprint);
/* Returns whether Python is to be asked, which is done without the lock. An optimizer that makes no
 * tensors is found only so. */
bool profiler_study(const struct footprint *footprint, bool is_kernel);
void profiler_ask_python(void);
uint64_t profiler_launches(void);

#endif
