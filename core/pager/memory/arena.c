#include "core/pager/memory/arena.h"

#include <stdlib.h>
#include <utlist.h>

static int compare(const struct block *a, const struct block *b) {
    if (a->owner != b->owner) {
        return a->owner < b->owner ? -1 : 1;
    }
    if (a->end - a->start != b->end - b->start) {
        return a->end - a->start < b->end - b->start ? -1 : 1;
    }
    return (a->start > b->start) - (a->start < b->start);
}

RB_GENERATE_INTERNAL(free_blocks, block, node, compare, __attribute__((unused)) static)

static void list(struct arena *arena, struct block *block) {
    block->is_free = true;
    RB_INSERT(free_blocks, &arena->free, block);
    if (block->owner != ANYBODY) {
        DL_APPEND(arena->owned, block);
    }
}

static void unlist(struct arena *arena, struct block *block) {
    block->is_free = false;
    RB_REMOVE(free_blocks, &arena->free, block);
    if (block->owner != ANYBODY) {
        DL_DELETE(arena->owned, block);
    }
}

/* `wall` is an empty block that is never free. It keeps two ranges from merging even if they are
 * adjacent. */
bool arena_add(struct arena *arena, uint64_t start, uint64_t size_bytes) {
    struct block *block = malloc(sizeof *block);
    struct block *wall = malloc(sizeof *wall);
    if (block == NULL || wall == NULL) {
        free(block);
        free(wall);
        return false;
    }
    *block = (struct block){.start = start, .end = start + size_bytes, .after = wall};
    *wall = (struct block){.before = block, .after = arena->first};
    if (arena->first != NULL) {
        arena->first->before = wall;
    }
    arena->first = block;
    list(arena, block);
    return true;
}

void arena_destroy(struct arena *arena) {
    while (arena->first != NULL) {
        struct block *block = arena->first;
        arena->first = block->after;
        free(block);
    }
}

/* Splits the block at the address `at`. Returns the upper part, or NULL if there is no memory. */
static struct block *split(struct block *block, uint64_t at) {
    struct block *tail = malloc(sizeof *tail);
    if (tail != NULL) {
        *tail = *block;
        tail->start = block->end = at;
        tail->before = block;
        block->after = tail;
        if (tail->after != NULL) {
            tail->after->before = tail;
        }
    }
    return tail;
}

static struct block *smallest_fit(struct arena *arena, uint64_t size_bytes, uint64_t owner) {
    struct block *block =
        RB_NFIND(free_blocks, &arena->free, &((struct block){.end = size_bytes, .owner = owner}));
    return block != NULL && block->owner == owner ? block : NULL;
}

struct block *arena_take(struct arena *arena, uint64_t size_bytes, uint64_t alignment,
                         uint64_t owner) {
    struct block *block = smallest_fit(arena, size_bytes, owner);
    if (block != NULL && ROUND_UP(block->start, alignment) + size_bytes > block->end) {
        block = smallest_fit(arena, size_bytes + alignment, owner);
    }
    if (block == NULL) {
        return NULL;
    }
    unlist(arena, block);
    if (block->start % alignment != 0) {
        struct block *lead = block;
        block = split(lead, ROUND_UP(lead->start, alignment));
        list(arena, lead);
    }
    if (block != NULL && block->end - block->start > size_bytes) {
        struct block *rest = split(block, block->start + size_bytes);
        if (rest == NULL) {
            arena_give(arena, block, owner, block->free_seq);
            return NULL;
        }
        list(arena, rest);
    }
    return block;
}

static void absorb_next(struct block *block) {
    struct block *next = block->after;
    block->end = next->end;
    block->free_seq = MAX(block->free_seq, next->free_seq);
    block->after = next->after;
    if (block->after != NULL) {
        block->after->before = block;
    }
    free(next);
}

static bool joins(const struct block *neighbour, uint64_t owner) {
    return neighbour != NULL && neighbour->is_free && neighbour->owner == owner;
}

void arena_give(struct arena *arena, struct block *block, uint64_t owner, uint64_t free_seq) {
    block->owner = owner;
    block->free_seq = free_seq;
    if (joins(block->after, owner)) {
        unlist(arena, block->after);
        absorb_next(block);
    }
    if (joins(block->before, owner)) {
        block = block->before;
        unlist(arena, block);
        absorb_next(block);
    }
    list(arena, block);
}

void arena_settle(struct arena *arena, uint64_t done_seq) {
    while (arena->owned != NULL && arena->owned->free_seq <= done_seq) {
        struct block *block = arena->owned;
        unlist(arena, block);
        arena_give(arena, block, ANYBODY, 0);
    }
}
