#include "shim/frameworks/structs.h"

#include <string.h>

/* ATen/cuda/detail/OffsetCalculator.cuh: a count of dimensions, a divider for each, and for each a
 * stride of every operand. */
enum { MOST_DIMENSIONS = 25 };
struct divider {
    uint32_t divisor, magic, shift;
};
#define OFFSETS_BYTES(operands) \
    (sizeof(int32_t) + MOST_DIMENSIONS * (sizeof(struct divider) + sizeof(int32_t) * (operands)))

/* ATen/native/cuda/Reduce.cuh: ReduceOp ends with the offsets of its input and of its outputs, the
 * pointer to its input, and seven more words. */
enum { REDUCTION_TAIL_BYTES = 64 };

/* By word: [0, stale) has no pointers, and [inputs, end) only those that are read. */
struct layout {
    size_t stale, inputs, end;
};

/* A divider's other two numbers follow from its divisor, so nothing else looks like one. */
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

/* The offsets, a pointer for each operand with the output first, and a small functor. */
static struct layout of_closure(const char *bytes, size_t size_bytes) {
    size_t each_bytes = OFFSETS_BYTES(1) - OFFSETS_BYTES(0) + sizeof(void *);
    size_t operands = saturating_sub(size_bytes, OFFSETS_BYTES(0)) / each_bytes;
    size_t first = ROUND_UP(OFFSETS_BYTES(operands), 8) / 8;
    bool fits = operands > 0 && 8 * (first + operands) <= size_bytes && are_offsets(bytes) &&
                are_pointers(bytes + 8 * first, operands);
    return fits ? (struct layout){first, first + 1, first + operands} : (struct layout){0};
}

/* Its functor comes before the offsets, but those on the list have no pointers. */
static struct layout of_reduction(const char *bytes, size_t size_bytes) {
    size_t offsets_bytes = OFFSETS_BYTES(1) + OFFSETS_BYTES(2);
    size_t tail = saturating_sub(size_bytes, REDUCTION_TAIL_BYTES);
    bool fits = tail >= offsets_bytes + 4 && are_pointers(bytes + tail, 2) &&
                (are_offsets(bytes + tail - offsets_bytes) ||
                 are_offsets(bytes + tail - offsets_bytes - 4));
    return fits ? (struct layout){tail / 8, tail / 8, tail / 8 + 1} : (struct layout){0};
}

static struct layout layout_of(enum operands operands, size_t index, const char *bytes,
                               size_t size_bytes) {
    switch (operands) {
    case OPERANDS_IN_ARRAY:
        return (struct layout){0, 1, index == 2 ? size_bytes / 8 : 0};
    case OPERANDS_IN_CLOSURE:
        return index == 1 ? of_closure(bytes, size_bytes) : (struct layout){0};
    case OPERANDS_IN_REDUCTION:
        return of_reduction(bytes, size_bytes);
    case OPERANDS_OUTPUT_FIRST:
        return (struct layout){0, index == 0, SIZE_MAX};
    default:
        return (struct layout){0};
    }
}

void structs_refine(enum operands operands, size_t index, const char *bytes, size_t size_bytes,
                    size_t first_slot, struct footprint *footprint, size_t first) {
    if (operands == OPERANDS_UNKNOWN || first == footprint->count) {
        return;
    }
    struct layout layout = layout_of(operands, index, bytes, size_bytes);
    for (size_t i = first; i < footprint->count; i++) {
        struct touch *touch = &footprint->touches[i];
        size_t word = touch->slot - first_slot;
        touch->is_inside = true;
        if (word < layout.stale) {
            touch->is_stale = true;
            touch->use = MAY_READ;
        } else if (operands == OPERANDS_IN_TABLE) {
            touch->is_stale = touch->use.passes == 0;
        } else if (word >= layout.inputs && word < layout.end) {
            touch->use.access = ACCESS_READ;
        }
    }
}
