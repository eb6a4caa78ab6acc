/* What a 32-bit register may hold, as far as addresses go. An address is two registers, so carries
 * need no following: each half must have had the same half of one parameter added to it. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_VALUE_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_VALUE_H

#include "core/base.h"

enum {
    IS_PARAMETER = 1 << 0, /* a word of the parameters was added to it */
    IS_VARIABLE = 1 << 1,  /* the address of a variable of the module was added */
    IS_WINDOW = 1 << 2,    /* the address of shared or local memory was added */
    IS_STACK = 1 << 3,     /* the stack pointer was added */
    IS_BASELESS = 1 << 4,  /* on some path, it is not zero and has none of the four above */
    IS_LOADED = 1 << 5,    /* something from memory flows into it */
    IS_INDEX = 1 << 6,     /* something from memory was multiplied, and flows into it */
    IS_LITERAL = 1 << 7,   /* a number was added that could be half an address */
    IS_ASSERT = 1 << 8,    /* it is the address of the function that a failed assert calls */
    IS_VARYING = 1 << 9,   /* `number` is not its value, or its distance from the stack pointer */
    /* Its spread is that of a signed number, which would wrap around if it were taken as unsigned.
     */
    IS_SIGNED = 1 << 10,
    /* Loaded values change it only by a carry or a sign, which is harmless in an address's high
     * half.
     */
    IS_CARRY = 1 << 11,
    BASES = IS_PARAMETER | IS_VARIABLE | IS_WINDOW | IS_STACK,
    TAINTS = IS_LOADED | IS_INDEX,
};

/* A set of the 8-byte words of a kernel's parameters. Words 64 apart share a bit. */
#define EVERY_WORD UINT64_MAX

static inline uint64_t word_bit(uint64_t word) {
    return UINT64_C(1) << word % 64;
}

/* {0} is zero. A pointer that may be null stays a pointer, since nothing uses a null one. */
struct value {
    uint64_t low_words, high_words; /* the parameters whose low or high half was added */
    uint32_t number, flags;
    uint64_t spread; /* how far loaded values can move it; see sass_spread.h */
};

#define ANY_SPREAD ((uint64_t)UINT32_MAX)

#define PLAIN_VALUE ((struct value){.flags = IS_BASELESS | IS_VARYING})
#define LOADED_VALUE \
    ((struct value){.flags = IS_BASELESS | IS_VARYING | IS_LOADED, .spread = ANY_SPREAD})

static inline bool value_is_number(struct value value, uint32_t number) {
    return (value.flags & (IS_VARYING | BASES)) == 0 && value.number == number;
}

static inline struct value value_of_number(uint32_t number) {
    bool is_small = number + 0x10000 < 0x10010;
    return (struct value){.number = number,
                          .flags = number == 0 ? 0 : IS_BASELESS | (is_small ? 0 : IS_LITERAL)};
}

/* Two different spreads give the next power of two, less one, so that a loop's analysis ends. */
static inline uint64_t spread_join(uint64_t a, uint64_t b) {
    return a == b || a == 0 || b == 0 ? MAX(a, b) : UINT64_MAX >> __builtin_clzll(a | b);
}

static inline struct value value_join(struct value a, struct value b) {
    bool varies = ((a.flags | b.flags) & IS_VARYING) || a.number != b.number ||
                  ((a.flags ^ b.flags) & IS_STACK);
    return (struct value){a.low_words | b.low_words, a.high_words | b.high_words,
                          varies ? 0 : a.number, a.flags | b.flags | (varies ? IS_VARYING : 0),
                          spread_join(a.spread, b.spread)};
}

static inline struct value value_add(struct value a, struct value b) {
    struct value sum = {a.low_words | b.low_words, a.high_words | b.high_words, a.number + b.number,
                        a.flags | b.flags, MIN(a.spread + b.spread, ANY_SPREAD)};
    if (((a.flags & BASES) && !(a.flags & IS_BASELESS)) ||
        ((b.flags & BASES) && !(b.flags & IS_BASELESS))) {
        sum.flags &= ~(uint32_t)IS_BASELESS;
    }
    sum.number = sum.flags & IS_VARYING ? 0 : sum.number;
    return sum;
}

/* Any other function of it. */
static inline struct value value_mix(struct value value) {
    return (struct value){.flags = IS_BASELESS | IS_VARYING | (value.flags & TAINTS),
                          .spread = value.flags & TAINTS ? ANY_SPREAD : 0};
}

static inline struct value value_scale(struct value value) {
    return (struct value){.flags = IS_BASELESS | IS_VARYING | (value.flags & TAINTS ? IS_INDEX : 0),
                          .spread = value.flags & TAINTS ? ANY_SPREAD : 0};
}

static inline struct value value_multiply(struct value a, struct value b) {
    if (value_is_number(a, 0) || value_is_number(b, 1)) {
        return a;
    }
    if (value_is_number(b, 0) || value_is_number(a, 1)) {
        return b;
    }
    bool negates = value_is_number(a, UINT32_MAX) || value_is_number(b, UINT32_MAX);
    return negates ? value_mix(value_join(a, b)) : value_scale(value_join(a, b));
}

#endif
