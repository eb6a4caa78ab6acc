/* A best-fit allocator of address ranges.
 *
 * A freed range may still be used by queued work. Until that is done it belongs to the stream
 * that freed it, which alone may reuse it, or to nobody who can. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_ARENA_H
#define MEMSHIM_CORE_PAGER_MEMORY_ARENA_H

#include "core/base.h"

#include <bsd/sys/tree.h>

enum { ARENA_ALIGNMENT = 512, ANYBODY = 0 };

struct block {
    uint64_t start, end;
    bool is_free;
    uint64_t owner; /* of a free block; a stream's id, until ANYBODY may have it */
    uint64_t free_seq;
    struct block *before, *after;
    struct block *prev, *next; /* among owned blocks, by age */
    RB_ENTRY(block) node;
};

struct arena {
    RB_HEAD(free_blocks, block) free;
    struct block *first;
    struct block *owned;
};

/* Start with {0}, and add ranges at any time. */
bool arena_add(struct arena *arena, uint64_t start, uint64_t size_bytes);
void arena_destroy(struct arena *arena);
/* Takes from `owner`'s blocks only. The size is a multiple of ARENA_ALIGNMENT. */
struct block *arena_take(struct arena *arena, uint64_t size_bytes, uint64_t alignment,
                         uint64_t owner);
void arena_give(struct arena *arena, struct block *block, uint64_t owner, uint64_t free_seq);
/* Opens to everyone the blocks whose work is done. */
void arena_settle(struct arena *arena, uint64_t done_seq);

#endif
