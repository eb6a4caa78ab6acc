/* Records which address ranges each captured CUDA graph uses, so that a launch of the graph can
 * fetch those ranges to the device as a kernel launch does. What the allocation profile found in
 * the capture (`struct graph_work`) is stored with the ranges.
 *
 * These records only guide fetches: a graph launch is always unbounded, which means that it may
 * touch any page. Nothing is recorded for a graph that was cloned, nested or built node by node, so
 * such a graph uses its pages wherever they are. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_REPLAY_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_REPLAY_H

#include "core/footprint.h"
#include "core/pager/pager.h"
#include "shim/profiler/profiler.h"

/* Adds a range that captured work uses, and passes over `passes` times. Captures that are open at
 * the same time share one list of ranges. */
void replay_note_captured(uint64_t start, uint64_t end, unsigned passes);
/* Adds a captured launch. `resident_ns` is the time that the launch takes with its pages on the
 * device, or 0 if that time is not known. */
void replay_note_launch(uint64_t resident_ns);
/* Stores what has been noted as the record of `graph`, which is NULL if the capture failed. If
 * `was_last`, no other capture is open, and the shared list is cleared. */
void replay_end_capture(const void *graph, struct graph_work work, bool was_last);
/* Copies the record of `from` to `to`. Each is a CUgraph or a CUgraphExec. If `from` has no record,
 * the record of `to` is deleted. */
void replay_copy(const void *to, const void *from);

/* Adds the ranges that the graph uses to the footprint of its launch. */
void replay_add_footprint(const void *handle, struct footprint *footprint);
/* Returns what the profile found in the graph, or NULL if the graph has no record. */
const struct graph_work *replay_work(const void *handle);

/* Returns the cost of launching the graph with its pages where they are now. */
struct graph_cost replay_cost(const void *handle);

#endif
