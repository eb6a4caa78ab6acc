/* The abstract values of the analysis in sass.h. A value describes what a 32-bit register may hold,
 * as far as that matters for an address: which *bases* were added into it, and whether it is
 * *tainted* by data loaded from memory. A base is a kernel parameter, the address of a module
 * variable, the start of shared or local memory, or the stack pointer.
 *
 * A 64-bit address occupies two registers, which are tracked separately. The analysis need not
 * follow carries between them. It only requires that the low half of a parameter was added to the
 * low register, and the high half of the same parameter to the high register. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_VALUE_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_VALUE_H

#include "core/base.h"

enum {
    IS_PARAMETER = 1 << 0, /* a word of the kernel's parameters was added */
    IS_VARIABLE = 1 << 1,  /* the address of a variable of the module was added */
    IS_WINDOW = 1 << 2,    /* the address of shared or local memory was added */
    IS_STACK = 1 << 3,     /* the stack pointer was added */
    IS_BASELESS = 1 << 4,  /* on some path, the value is nonzero and has none of those four bases */
    IS_LOADED = 1 << 5,    /* depends on a loaded value that was not scaled */
    IS_INDEX = 1 << 6,     /* depends on a loaded value that was scaled, as an index is */
    IS_LITERAL = 1 << 7,   /* a constant was added that could be half of an address */
    IS_ASSERT = 1 << 8,    /* the value is the address of __assertfail */
    /* The exact value is unknown. Without this flag, `number` is the value, or with IS_STACK the
     * value's offset from the initial stack pointer. */
    IS_VARYING = 1 << 9,
    /* The spread holds only if the value is read as signed. Read as unsigned, the value could wrap
     * around. */
    IS_SIGNED = 1 << 10,
    /* Loaded values affect the value only through a carry or a sign extension, which is harmless in
     * the high half of an address. */
    IS_CARRY = 1 << 11,
    BASES = IS_PARAMETER | IS_VARIABLE | IS_WINDOW | IS_STACK,
    TAINTS = IS_LOADED | IS_INDEX,
};

/* A set of the 8-byte words of a kernel's parameters is stored as a 64-bit mask. Words whose
 * indices are equal modulo 64 share a bit. */
#define EVERY_WORD UINT64_MAX

static inline uint64_t word_bit(uint64_t word) {
    return UINT64_C(1) << word % 64;
}

/* A zero-initialised value represents the constant 0. Joining a pointer with 0 gives a pointer,
 * because a kernel is assumed never to dereference null. */
struct value {
    /* The sets of parameter words whose low half and whose high half were added. */
    uint64_t low_words, high_words;
    uint32_t number, flags;
    uint64_t spread; /* how much loaded values can change this value; see sass_spread.h */
};

#define ANY_SPREAD ((uint64_t)UINT32_MAX)

/* PLAIN_VALUE is an unknown value that does not depend on memory, such as a thread index.
 * LOADED_VALUE is an arbitrary value from memory. */
#define PLAIN_VALUE ((struct value){.flags = IS_BASELESS | IS_VARYING})
#define LOADED_VALUE \
    ((struct value){.flags = IS_BASELESS | IS_VARYING | IS_LOADED, .spread = ANY_SPREAD})

static inline bool value_is_number(struct value value, uint32_t number) {
    return (value.flags & (IS_VARYING | BASES)) == 0 && value.number == number;
}

/* Returns the value of a constant. Constants from -65536 to 15 are taken to be offsets, and any
 * other constant may be half of an address. */
static inline struct value value_of_number(uint32_t number) {
    bool is_small = number + 0x10000 < 0x10010;
    return (struct value){.number = number,
                          .flags = number == 0 ? 0 : IS_BASELESS | (is_small ? 0 : IS_LITERAL)};
}

/* Joins two spreads. Two different nonzero spreads are widened to one less than the next power of
 * two, so that the analysis of a loop reaches a fixed point quickly. */
static inline uint64_t spread_join(uint64_t a, uint64_t b) {
    return a == b || a == 0 || b == 0 ? MAX(a, b) : UINT64_MAX >> __builtin_clzll(a | b);
}

/* Returns a value that covers both `a` and `b`, as where two paths meet. */
static inline struct value value_join(struct value a, struct value b) {
    bool varies = ((a.flags | b.flags) & IS_VARYING) || a.number != b.number ||
                  ((a.flags ^ b.flags) & IS_STACK);
    return (struct value){a.low_words | b.low_words, a.high_words | b.high_words,
                          varies ? 0 : a.number, a.flags | b.flags | (varies ? IS_VARYING : 0),
                          spread_join(a.spread, b.spread)};
}

/* Returns the sum. If either term has a base on every path, the sum does too. */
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

/* Returns the result of an arbitrary operation on the value. The result keeps the value's taints
 * and loses its bases. */
static inline struct value value_mix(struct value value) {
    return (struct value){.flags = IS_BASELESS | IS_VARYING | (value.flags & TAINTS),
                          .spread = value.flags & TAINTS ? ANY_SPREAD : 0};
}

/* Returns the value times an unknown factor. The result loses its bases, and any taint becomes
 * IS_INDEX. */
static inline struct value value_scale(struct value value) {
    return (struct value){.flags = IS_BASELESS | IS_VARYING | (value.flags & TAINTS ? IS_INDEX : 0),
                          .spread = value.flags & TAINTS ? ANY_SPREAD : 0};
}

/* Returns the product. Multiplying by 1 or -1 does not count as scaling. */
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
