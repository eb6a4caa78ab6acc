/* The bytes that one piece of work may touch, and those of them that it is thought to use.
 *
 * The first must never be too small: it is what keeps pages still. The second only guides
 * fetches, so being wrong about it costs time. */
#ifndef MEMSHIM_CORE_WORK_FOOTPRINT_H
#define MEMSHIM_CORE_WORK_FOOTPRINT_H

#include "core/ledger/ledger.h"
#include "core/work/manager.h"

/* How often the bytes would cross the link if they were used from the host. */
enum crossings {
    MAY_TOUCH = 0,
    STREAMS_THROUGH = 1,
    READS_REPEATEDLY = 4, /* a GEMM's inputs; the number is an assumption */
};

struct span {
    struct cache *cache;
    uint64_t start, end;
    enum crossings crossings;
    bool has_new;  /* it may hold tensors that this work makes live */
    bool is_whole; /* `prospect` stands for all of it */
    struct prospect prospect;
};

/* Start with {0}; it keeps its memory from one use to the next. */
struct footprint {
    struct manager *manager; /* NULL if no spans are wanted */
    struct ledger *ledger;   /* if it studies the work, it is told of each use */
    struct cache *home;      /* the cache of the device that runs the work, or NULL */
    bool runs_now;           /* if not, its uses are kept out of the history */
    uint64_t id;
    uint64_t low, high; /* every address of interest lies between these */
    struct span *spans;
    size_t count, capacity;
    bool incomplete;
};

void footprint_begin(struct footprint *footprint, struct manager *manager, int device,
                     bool runs_now);
/* After footprint_begin, or else in its place. */
void footprint_study(struct footprint *footprint, struct ledger *ledger, bool has_begun);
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
