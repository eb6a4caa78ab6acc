/* The parsed form of a PTX kernel, which ptx_read.c produces and ptx_run.c executes. Every operand
 * is a register number. A constant, a label, or the offset of a parameter or shared variable
 * becomes a register that is initialised with that value. */
#ifndef SIMGPU_PTX_CODE_H
#define SIMGPU_PTX_CODE_H

#include "kernels/ptx.h"

enum { MOST_REGISTERS = 96, MOST_INSTRUCTIONS = 128, MOST_OPERANDS = 5, SHARED_BYTES = 8192 };

/* The predefined registers. ALWAYS holds 1, and guards the instructions that have no predicate.
 * THREAD_ID, BLOCK_SIZE and BLOCK_ID each start three registers, for x, y and z. The kernel's own
 * registers start at NAMED. */
enum {
    ALWAYS,
    THREAD_ID,
    BLOCK_SIZE = THREAD_ID + 3,
    BLOCK_ID = BLOCK_SIZE + 3,
    NAMED = BLOCK_ID + 3
};

enum opcode {
    /* Instructions that compute their first operand from the other operands. */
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
    /* Memory accesses and control flow. ptx_run.c depends on the order of the opcodes. */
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
    uint8_t guard; /* the predicate register */
    bool guard_is_negated;
    uint8_t element_bytes, elements;
    uint8_t operands[MOST_OPERANDS];
    uint32_t offset; /* the constant in an address such as [%rd1+16] */
};

struct ptx_kernel {
    unsigned references;
    /* The kernel has a volatile load, so a backward branch is assumed to be a wait for the host.
     * The kernel stops at such a branch, and is later run again from its start. */
    bool polls;
    size_t count;
    struct instruction code[MOST_INSTRUCTIONS];
    uint64_t initial[MOST_REGISTERS]; /* each register's value when a block starts */
};

#endif
