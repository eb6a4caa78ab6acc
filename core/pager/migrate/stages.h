/* Queues the stages of one move, for the migrator (migrator.h). No work may touch the page from the
 * first stage until the remap. To *digest* a frame is to hash each of its pieces on the GPU
 * (core/digest.h).
 *
 *     fetch      copy, and then digest the new frame if the host frame is kept as a copy
 *     eviction   with a host copy, digest the page and copy the pieces that differ;
 *                without a host copy, copy the whole page
 *
 * An eviction therefore skips a piece only if the GPU has found it unchanged since its fetch.
 *
 * With MEMSHIM_VERIFY=on every eviction begins with a digest, and every fetch ends with a digest.
 * An evicted page is unmapped after its copy and digested again, and the two digests differ only if
 * something wrote the page meanwhile. Digesting a host frame would mean reading it over PCIe, so a
 * fetched page is instead unmapped before its copy, and a write to it faults. A page that was never
 * mapped on the host must come back with the digests that it left with. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H
#define MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H

#include "core/pager/migrate/migrator.h"

/* Queues the first stage and begins the page's move into `target`. Returns false if the stage
 * cannot be queued, and the page then keeps its frame. */
bool stages_begin(struct migrator *migrator, struct move *move, struct frame *target);
/* Handles the end of the current stage of a move that has not been given up. Returns whether
 * another stage is queued. If none is, the move is complete or has now been given up. */
bool stages_advance(struct migrator *migrator, struct move *move);
/* Launches one digest kernel for all the moves that wait for a digest or for poison, unless the
 * previous launch is unfinished. */
void stages_launch_digests(struct migrator *migrator);
/* These two functions time what the calling thread does between them. The start function returns
 * the timed span's number, or 0 if memshim's stream for its own kernels is busy. */
uint64_t stages_start_timing_host(struct migrator *migrator, enum span_kind kind);
void stages_stop_timing_host(struct migrator *migrator, uint64_t span);

#endif
