/* The stages of one move. The page is idle from the first to the remap.
 *
 *     fetch      copy, and then digest the new frame if the host frame is kept as a copy
 *     eviction   with a host copy, digest the page and copy the pieces that differ; else copy it
 * all
 *
 * So no piece goes uncopied unless the GPU has found it unchanged since it was fetched.
 *
 * With MEMSHIM_VERIFY=on every move has that digest. A page that work could reach during the move
 * is then unmapped, and the frame that it is leaving is digested too. The two differ only if
 * something wrote the page meanwhile. A page that stayed unmapped on the host must also come back
 * with the digests that it left with. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H
#define MEMSHIM_CORE_PAGER_MIGRATE_STAGES_H

#include "core/pager/migrate/migrator.h"

/* Queues the first stage and begins the page's move. If it cannot, nothing has changed. */
bool stages_begin(struct migrator *migrator, struct move *move, struct frame *target);
/* The move's stage is done, and it has not been given up. Returns whether another stage is queued.
 * If none is, the move is complete or has now been given up. */
bool stages_advance(struct migrator *migrator, struct move *move);

#endif
