/* A best-fit allocator of address ranges, from which a space (state/space.h) takes the addresses of
 * its allocations. It knows nothing of pages or frames.
 *
 * Queued work may still use a range that has been freed. Until that work is done, the free block
 * has an *owner*, and only a request from the same owner can take the block. The owner is the
 * stream that freed the range, since that stream's later work runs after its earlier work, or an id
 * that no stream has. Afterward the block belongs to ANYBODY. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_ARENA_H
#define MEMSHIM_CORE_PAGER_MEMORY_ARENA_H

#include "core/base.h"

#include <bsd/sys/tree.h>

enum { ARENA_ALIGNMENT = 512, ANYBODY = 0 };

struct block {
    uint64_t start, end;
    bool is_free;
    uint64_t owner;    /* of a free block: a tracker's id, a special id, or ANYBODY */
    uint64_t free_seq; /* the block passes to ANYBODY once work up to this number is done */
    struct block *before, *after; /* the neighbours in address order */
    /* Links in the arena's `owned` list, or in a space's `graced` list. */
    struct block *prev, *next;
    RB_ENTRY(block) node;
};

struct arena {
    RB_HEAD(free_blocks, block) free; /* sorted by owner, then size, then address */
    struct block *first;              /* the head of the chain of all blocks */
    struct block *owned;              /* the free blocks that are not yet ANYBODY's, oldest first */
};

/* Adds a range of free addresses, at any time. An arena starts as {0}. Returns false if there is no
 * memory. */
bool arena_add(struct arena *arena, uint64_t start, uint64_t size_bytes);
void arena_destroy(struct arena *arena);
/* Takes the best fit among the free blocks of `owner`, or returns NULL. `size_bytes` must be a
 * multiple of ARENA_ALIGNMENT. */
struct block *arena_take(struct arena *arena, uint64_t size_bytes, uint64_t alignment,
                         uint64_t owner);
/* Frees the block, and merges it with free neighbours that have the same owner. */
void arena_give(struct arena *arena, struct block *block, uint64_t owner, uint64_t free_seq);
/* Passes owned blocks to ANYBODY, oldest first, until it meets a block whose work is not done. */
void arena_settle(struct arena *arena, uint64_t done_seq);

#endif
