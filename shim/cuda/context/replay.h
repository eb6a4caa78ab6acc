/* The bytes that a captured graph uses, so that a graph launch can fetch them as a kernel launch
 * does. What the profile found in the capture is stored with them.
 *
 * These records only steer fetches: a graph launch is always unbounded. Nothing is recorded for a
 * graph that was cloned, nested or built by hand, so such a graph uses its pages wherever they are.
 * Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_REPLAY_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_REPLAY_H

#include "core/footprint.h"
#include "core/pager/pager.h"
#include "shim/profiler/profiler.h"

/* Adds a range to what the open captures use. They are not told apart. */
void replay_note_captured(uint64_t start, uint64_t end, unsigned passes);
/* Adds a captured launch. `resident_ns` is the time that the launch takes with its pages on the
 * device, or 0 if that time is not known. */
void replay_note_launch(uint64_t resident_ns);
/* `graph` is NULL if the capture failed. */
void replay_end_capture(const void *graph, struct graph_work work, bool was_last);
/* Handles are those of graphs or of their executable forms. An unknown `from` clears `to`. */
void replay_copy(const void *to, const void *from);

void replay_add_footprint(const void *handle, struct footprint *footprint);
/* NULL if nothing is known of the graph. */
const struct graph_work *replay_work(const void *handle);

/* The cost of launching the graph, with its pages where they are now. */
struct graph_cost replay_cost(const void *handle);

#endif
