/* A PTX kernel as ptx_read leaves it for ptx_run. Every operand is a numbered register: a number,
 * or the offset of a parameter or shared variable, is a register that starts with that value. */
#ifndef SIMGPU_PTX_CODE_H
#define SIMGPU_PTX_CODE_H

#include "kernels/ptx.h"

enum { MOST_REGISTERS = 96, MOST_INSTRUCTIONS = 128, MOST_OPERANDS = 5, SHARED_BYTES = 8192 };

/* The first registers. Each of the last three is x, y and z. */
enum {
    ALWAYS,
    THREAD_ID,
    BLOCK_SIZE = THREAD_ID + 3,
    BLOCK_ID = BLOCK_SIZE + 3,
    NAMED = BLOCK_ID + 3
};

enum opcode {
    /* Arithmetic, from the other operands to the first. */
    MOVE,
    ADD,
    MULTIPLY,
    MULTIPLY_ADD,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    AND,
    IS_EQUAL,
    IS_UNEQUAL,
    IS_BELOW,
    IS_BELOW_AND_NOT,
    IS_NOT_BELOW,
    SET_TRUE,
    LOAD_PARAMETER,
    /* The rest. */
    LOAD_SHARED,
    STORE_SHARED,
    LOAD,
    STORE,
    TMA_LOAD,
    TMA_STORE,
    ADD_SINGLE,
    ADD_HALVES,
    ADD_BFLOATS,
    COMPARE_AND_SWAP,
    BRANCH,
    RETURN,
    NOTHING,
};

struct instruction {
    enum opcode opcode;
    uint8_t guard;
    bool guard_is_negated;
    uint8_t element_bytes, elements;
    uint8_t operands[MOST_OPERANDS];
    uint32_t offset; /* in its address */
};

struct ptx_kernel {
    unsigned references;
    /* It has a volatile load, so a loop in it is taken to wait for the host. The kernel then stops,
     * and is later run again from its start. */
    bool polls;
    size_t count;
    struct instruction code[MOST_INSTRUCTIONS];
    uint64_t initial[MOST_REGISTERS];
};

#endif
