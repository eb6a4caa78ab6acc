/* The stages of one move. No work may touch the page from the first stage until the remap.
 *
 *     fetch      copy, and then digest the new frame if the host frame is kept as a copy
 *     eviction   with a host copy, digest the page and copy the pieces that differ;
 *                without one, copy the whole page
 *
 * So no piece goes uncopied unless the GPU has found it unchanged since it was fetched.
 *
 * With MEMSHIM_VERIFY=on every eviction begins with a digest, and every fetch ends with one. An
 * evicted page is unmapped after its copy and digested again, and the two digests differ only if
 * something wrote the page meanwhile. Digesting a host frame would mean reading it over PCIe, so a
 * fetched page is instead unmapped before its copy, and a write to it faults. A page that was never
 * mapped on the host must come back with the digests that it left with. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H
#define MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H

#include "core/pager/migrate/migrator.h"

/* Queues the first stage and begins the page's move. If it cannot, the page keeps its frame. */
bool stages_begin(struct migrator *migrator, struct move *move, struct frame *target);
/* The move's stage is done, and it has not been given up. Returns whether another stage is queued.
 * If none is, the move is complete or has now been given up. */
bool stages_advance(struct migrator *migrator, struct move *move);
/* Launches one kernel for all the moves that wait for it, unless the last launch is unfinished. */
void stages_launch_digests(struct migrator *migrator);
/* These two functions time what the calling thread does between them. The start function returns
 * the timed span's number, or 0 if memshim's stream for its own kernels is busy. */
uint64_t stages_start_timing_host(struct migrator *migrator, enum span_kind kind);
void stages_stop_timing_host(struct migrator *migrator, uint64_t span);

#endif
