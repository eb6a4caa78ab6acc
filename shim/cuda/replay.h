/* The bytes that a captured graph uses, so that its launch can fetch them as a kernel's does.
 * Beside them is kept what the profile found in the capture.
 *
 * This only steers fetches: a graph launch is unbounded, whatever is known of it here. So a graph
 * that was cloned, nested or built by hand, of which nothing is, runs from wherever its pages are.
 * Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_REPLAY_H
#define MEMSHIM_SHIM_CUDA_REPLAY_H

#include "core/footprint.h"
#include "core/pager/pager.h"
#include "shim/profiler/profiler.h"

/* Adds a range to what the open captures use. They are not told apart. */
void replay_note_captured(uint64_t start, uint64_t end, unsigned passes);
/* Adds a launch, with the time that it takes if its pages are on the device, or 0 if that is not
 * known. */
void replay_note_launch(uint64_t resident_ns);
/* `graph` is NULL if the capture failed. */
void replay_end_capture(const void *graph, struct graph_work work, bool was_last);
/* Handles are those of graphs or of their executable forms. An unknown `from` clears `to`. */
void replay_copy(const void *to, const void *from);

void replay_add_footprint(const void *handle, struct footprint *footprint);
/* NULL if nothing is known of the graph. */
const struct graph_work *replay_work(const void *handle);

/* The cost of launching it, with its pages where they are now. */
struct graph_cost replay_cost(const void *handle);

#endif
