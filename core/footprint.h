/* A footprint lists the memory that one launch, copy or memset may touch. The shim fills it in from
 * a kernel's parameters or from the arguments of a call. The pager reads it to decide which pages
 * to fetch and which must not move, and the allocation profile reads it to learn how tensors are
 * used. It is plain data, so those two readers need not know each other.
 *
 * A footprint must never be too small, since nothing else stops a page from moving while the launch
 * uses it. `passes` only guides fetches, so a wrong value there costs only time. */
#ifndef MEMSHIM_CORE_FOOTPRINT_H
#define MEMSHIM_CORE_FOOTPRINT_H

#include "core/base.h"

/* How the work accesses a pointer's tensor or a range. */
struct use {
    /* How many times the bytes would cross PCIe if they stayed on the host, or 0 if they are
     * not worth fetching. For a pointer, the pager counts at most one pass. */
    uint8_t passes;
    /* The range is the target of a copy or a memset, so it is no error if its old bytes were
     * discarded. Its pages are fetched as usual. */
    bool overwrites;
};

/* The bytes stay mapped and do not move while the work runs, but they are not fetched. */
#define MAY_TOUCH ((struct use){.passes = 0})
/* A copy to the host is no reason to fetch its source. */
#define COPIES_OUT ((struct use){.passes = 0})
#define USES ((struct use){.passes = 1})
/* A matmul reads its inputs many times. The number 4 is an assumption, not a measurement. */
#define USES_REPEATEDLY ((struct use){.passes = 4})
#define OVERWRITES ((struct use){.passes = 1, .overwrites = true})

/* A *slot* identifies a pointer by its position among a launch's parameters, which stays the same
 * from step to step even if the address changes. A matmul's operands get the slots from
 * SLOT_OF_OPERANDS upward. In a row-major framework such as PyTorch, the first operand is the
 * weight. */
enum { SLOT_OF_OPERANDS = 0xff00 };

/* How certain it is that a word among a kernel's parameters is a pointer that the kernel uses. The
 * padding in a struct may hold stale pointers. The pager consults the trust when a word points into
 * a freed tensor, to decide whether the program is still using that tensor. */
enum trust {
    TRUST_NONE,
    TRUST_TENSOR_START, /* a pointer only if the word equals the start address of a tensor */
    TRUST_POINTER,
};

/* One entry of a footprint: an exact range of bytes, or a pointer whose extent is not known. */
struct touch {
    uint64_t start;
    /* The size of a range, or 0 for a pointer. A pointer stands for the whole tensor that it points
     * into, or for the whole allocation if no tensor is known there. */
    uint64_t size_bytes;
    uint64_t elements; /* for the profile: the tensor's number of elements, or 0 if not known */
    /* The part that is used, as fractions of the bytes from `start` to the tensor's end. Only this
     * part is kept from moving, so add the pointer a second time as MAY_TOUCH. Both are 0 for the
     * whole tensor. */
    float part_from, part_to;
    uint16_t slot;
    struct use use;
    uint8_t trust;  /* an `enum trust`; a range is trusted even with TRUST_NONE */
    bool is_inside; /* the pointer is known not to be one past the end of the preceding tensor */
    /* The word may be left over from an earlier launch. If it points into freed bytes, it claims
     * only that page, and not the whole allocation. */
    bool is_stale;
};

/* A footprint must be zero-initialized. For each launch, call footprint_clear, then footprint_widen
 * for each reader, and then add the touches. The `touches` array is reused from one launch to the
 * next. */
struct footprint {
    uint64_t low, high; /* a touch that starts outside [low, high) is dropped */
    uint64_t elements;  /* for the profile: how many elements each used tensor has, or 0 */
    struct touch *touches;
    size_t count, capacity;
    /* How many bytes before and after each tensor or range the launch may also access. */
    uint32_t bytes_before, bytes_after;
    bool is_incomplete; /* touches are missing, so the launch may touch any page */
    /* A pointer just past the end of a live tensor is taken to be that tensor's end, so it does not
     * revive a freed tensor that starts there. */
    bool names_ends;
};

#define FOR_EACH_TOUCH(item, footprint)                                                        \
    for (const struct touch *item = (footprint)->touches,                                      \
                            *item##_end = (footprint)->count > 0 ? (item) + (footprint)->count \
                                                                 : (item);                     \
         (item) != item##_end; (item)++)

/* Empties the footprint and its range [low, high), but keeps the memory of the array. */
static inline void footprint_clear(struct footprint *footprint) {
    *footprint = (struct footprint){
        .low = UINT64_MAX, .touches = footprint->touches, .capacity = footprint->capacity};
}

/* Extends the footprint's range [low, high) to include the addresses that one reader cares
 * about. */
static inline void footprint_widen(struct footprint *footprint, uint64_t low, uint64_t high) {
    if (low < high) {
        footprint->low = MIN(footprint->low, low);
        footprint->high = MAX(footprint->high, high);
    }
}

/* Appends the touch, unless it starts outside [low, high). Sets `is_incomplete` if there is no
 * memory for the touch. */
void footprint_add(struct footprint *footprint, struct touch touch);
/* Adds each of the `count` 8-byte words as a possible pointer, as footprint_add does. The words get
 * consecutive slots, starting at `first_slot`, and need not be aligned. */
void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, struct use use, enum trust trust);
/* Frees the array and zeroes the footprint. */
void footprint_destroy(struct footprint *footprint);

#endif
