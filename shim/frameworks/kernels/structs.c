#include "shim/frameworks/kernels/structs.h"

#include <string.h>

/* The layout of an OffsetCalculator (ATen/cuda/detail/OffsetCalculator.cuh): the number of
 * dimensions, a divider for each dimension, and then a stride for each dimension and operand. */
enum { MOST_DIMENSIONS = 25 };
struct divider {
    uint32_t divisor, magic, shift;
};
#define OFFSETS_BYTES(operands) \
    (sizeof(int32_t) + MOST_DIMENSIONS * (sizeof(struct divider) + sizeof(int32_t) * (operands)))

/* A ReduceOp (ATen/native/cuda/Reduce.cuh) ends with the OffsetCalculators of its input and of its
 * outputs, followed by a tail: the pointer to its input, and seven more words. */
enum { REDUCTION_TAIL_BYTES = 64 };

/* Returns whether the bytes hold an OffsetCalculator. A divider's magic number is determined by its
 * divisor and shift, so other data is very unlikely to pass this test. */
static bool are_offsets(const char *bytes) {
    uint32_t dimensions = 0;
    memcpy(&dimensions, bytes, sizeof dimensions);
    for (size_t i = 0; i < dimensions && dimensions <= MOST_DIMENSIONS; i++) {
        struct divider one;
        memcpy(&one, bytes + sizeof dimensions + i * sizeof one, sizeof one);
        if (one.divisor == 0 || one.shift > 31 ||
            one.magic != (((UINT64_C(1) << one.shift) - one.divisor) << 32) / one.divisor + 1) {
            return false;
        }
    }
    return dimensions - 1 < MOST_DIMENSIONS;
}

static bool are_pointers(const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        if (word >> 32 == 0 || word >> 57 != 0) {
            return false;
        }
    }
    return true;
}

/* A closure holds an OffsetCalculator, then a pointer for each operand, and then a small functor.
 * Returns the number of words before the pointers, or 0 if the layout does not match. */
static size_t stale_in_closure(const char *bytes, size_t size_bytes) {
    size_t each_bytes = OFFSETS_BYTES(1) - OFFSETS_BYTES(0) + sizeof(void *);
    size_t operands = saturating_sub(size_bytes, OFFSETS_BYTES(0)) / each_bytes;
    size_t first = ROUND_UP(OFFSETS_BYTES(operands), 8) / 8;
    bool fits = operands > 0 && 8 * (first + operands) <= size_bytes && are_offsets(bytes) &&
                are_pointers(bytes + 8 * first, operands);
    return fits ? first : 0;
}

/* Returns the number of words before a ReduceOp's tail, or 0 if the layout does not match. Those
 * words include the reduction's functor, but the functors on the built-in list
 * (core/kernels/families.h) hold no pointers. */
static size_t stale_in_reduction(const char *bytes, size_t size_bytes) {
    size_t offsets_bytes = OFFSETS_BYTES(1) + OFFSETS_BYTES(2);
    size_t tail = saturating_sub(size_bytes, REDUCTION_TAIL_BYTES);
    bool fits = tail >= offsets_bytes + 4 && are_pointers(bytes + tail, 2) &&
                (are_offsets(bytes + tail - offsets_bytes) ||
                 are_offsets(bytes + tail - offsets_bytes - 4));
    return fits ? tail / 8 : 0;
}

/* Returns how many words at the start of the parameter hold no pointers. */
static size_t count_stale_words(enum operands operands, size_t index, const char *bytes,
                                size_t size_bytes) {
    switch (operands) {
    case OPERANDS_IN_CLOSURE:
        return index == 1 ? stale_in_closure(bytes, size_bytes) : 0;
    case OPERANDS_IN_REDUCTION:
        return stale_in_reduction(bytes, size_bytes);
    default:
        return 0;
    }
}

void structs_refine(enum operands operands, size_t index, const char *bytes, size_t size_bytes,
                    size_t first_slot, struct footprint *footprint, size_t first) {
    if (operands == OPERANDS_UNKNOWN || first == footprint->count) {
        return;
    }
    size_t stale_words = count_stale_words(operands, index, bytes, size_bytes);
    for (size_t i = first; i < footprint->count; i++) {
        struct touch *touch = &footprint->touches[i];
        size_t word = touch->slot - first_slot;
        touch->is_inside = true;
        if (word < stale_words) {
            touch->is_stale = true;
            touch->use = MAY_TOUCH;
        } else if (operands == OPERANDS_IN_TABLE) {
            touch->is_stale = touch->use.passes == 0;
        }
    }
}
