/* The bytes that one extent of work may touch, and those of them that it is thought to use.
 *
 * The first must never be too small: it is what keeps pages still. The second only guides
 * fetches, so being wrong about it costs time. */
#ifndef MEMSHIM_CORE_PAGER_FOOTPRINT_H
#define MEMSHIM_CORE_PAGER_FOOTPRINT_H

#include "core/pager/pager.h"
#include "core/profile/allocations/profile.h"

/* How often the bytes would cross the link if they were used from the host. */
enum crossings {
    MAY_TOUCH = 0,
    STREAMS_THROUGH = 1,
    READS_REPEATEDLY = 4, /* a GEMM's inputs; the number is an assumption */
};

struct claim {
    struct space *space;
    uint64_t start, end;
    enum crossings crossings;
    bool has_new;  /* it may hold tensors that this work makes live */
    bool is_whole; /* `next use` stands for all of it */
    struct next_use next_use;
};

/* Start with {0}; it keeps its memory from one use to the next. */
struct footprint {
    struct pager *pager;     /* NULL if no spans are wanted */
    struct profile *profile; /* if it studies the work, it is told of each use */
    struct space *home;      /* the space of the device that runs the work, or NULL */
    bool runs_now;           /* if not, its uses are kept out of the history */
    uint64_t id;
    uint64_t low, high; /* every address of interest lies between these */
    struct claim *claims;
    size_t count, capacity;
    bool incomplete;
};

void footprint_begin(struct footprint *footprint, struct pager *pager, int device, bool runs_now);
/* After footprint_begin, or else in its place. */
void footprint_study(struct footprint *footprint, struct profile *profile, bool has_begun);
void footprint_destroy(struct footprint *footprint);

/* A slot names a pointer's position in the launch, the same from step to step. A matrix product's
 * operands take those from here on. The first is the weight, in a row-major framework. */
enum { SLOT_OF_OPERANDS = 0xff00 };

void footprint_add_range(struct footprint *footprint, uint64_t start, uint64_t size_bytes,
                         uint16_t slot, enum crossings crossings);
/* Takes the whole tensor behind the pointer, or else the whole allocation. */
void footprint_add_pointer(struct footprint *footprint, uint64_t address, uint16_t slot, bool used);
/* Takes each 8-byte word as a possible pointer, in slots from `first_slot` on. */
void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, bool used);

#endif
