/* The bytes that one launch may touch, as plain data. The pager and the profile each read it.
 *
 * A footprint must never be too small, since it is all that stops pages from moving under the
 * launch. `passes` only guides fetches, so a wrong value costs only time. */
#ifndef MEMSHIM_CORE_FOOTPRINT_H
#define MEMSHIM_CORE_FOOTPRINT_H

#include "core/base.h"

struct use {
    /* How many times the bytes would cross PCIe if they stayed on the host, or 0 if they are
     * not worth fetching. */
    uint8_t passes;
    /* The range is the target of a copy or a memset, so the work does not need its old bytes. */
    bool overwrites;
};

/* The bytes stay mapped and do not move while the work runs, but they are not fetched. */
#define MAY_TOUCH ((struct use){.passes = 0})
/* A copy to the host is no reason to fetch its source. */
#define COPIES_OUT ((struct use){.passes = 0})
#define USES ((struct use){.passes = 1})
/* A matmul reads its inputs many times; 4 is an assumption. */
#define USES_REPEATEDLY ((struct use){.passes = 4})
#define OVERWRITES ((struct use){.passes = 1, .overwrites = true})

/* A slot names a pointer's position in the launch, the same from step to step. A matmul's
 * operands take those from here on. The first is the weight, in a row-major framework. */
enum { SLOT_OF_OPERANDS = 0xff00 };

/* How far a word can be trusted to be a pointer. Structs have gaps, which hold stale ones. */
enum trust {
    TRUST_NONE,
    TRUST_TENSOR_START, /* only if it is exactly where a tensor began */
    TRUST_POINTER,
};

struct touch {
    uint64_t start;
    uint64_t size_bytes; /* 0 for the whole tensor behind the pointer, or else its allocation */
    uint64_t elements;   /* of that tensor; 0 if not known */
    float part_from, part_to; /* of it that is used, from 0 to 1; 0 and 0 for all */
    uint16_t slot;
    struct use use;
    uint8_t trust;  /* an enum trust; a range needs none */
    bool is_inside; /* it is known not to be the end of the tensor before */
    bool is_stale;  /* it lies in a part of a struct that has no pointers */
};

/* Start with {0}; it keeps its memory from one launch to the next. */
struct footprint {
    uint64_t low, high; /* addresses outside these interest nobody, and are left out */
    uint64_t elements;  /* of every tensor that is used, if they are all alike; or 0 */
    struct touch *touches;
    size_t count, capacity;
    /* How far outside each of its tensors and ranges the launch may reach. */
    uint32_t bytes_before, bytes_after;
    bool is_incomplete;
    bool names_ends; /* the kernel is one of those that take a pointer just past a tensor */
};

#define FOR_EACH_TOUCH(item, footprint)                                                        \
    for (const struct touch *item = (footprint)->touches,                                      \
                            *item##_end = (footprint)->count > 0 ? (item) + (footprint)->count \
                                                                 : (item);                     \
         (item) != item##_end; (item)++)

static inline void footprint_clear(struct footprint *footprint) {
    *footprint = (struct footprint){
        .low = UINT64_MAX, .touches = footprint->touches, .capacity = footprint->capacity};
}

/* A reader's addresses of interest. */
static inline void footprint_widen(struct footprint *footprint, uint64_t low, uint64_t high) {
    if (low < high) {
        footprint->low = MIN(footprint->low, low);
        footprint->high = MAX(footprint->high, high);
    }
}

void footprint_add(struct footprint *footprint, struct touch touch);
/* Takes each 8-byte word as a possible pointer, in slots from `first_slot` on. */
void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, struct use use, enum trust trust);
void footprint_destroy(struct footprint *footprint);

#endif
