/* What one instruction does to the registers and the stack, and whether its address is safe. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_STEP_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_STEP_H

#include "core/kernels/verdict.h"
#include "tools/memshim/vet/sass_code.h"
#include "tools/memshim/vet/sass_value.h"

/* A compiler reuses a register under a predicate, so the two cases are kept apart. */
struct cell {
    struct value when[2]; /* the predicate is false, and true; alike if there is none */
    int split;            /* 1 more than the predicate, or 0 */
};

/* The cells are the registers, then what was stored to the stack at places unknown, and then the
 * stack's words, from its top down. */
enum { STRAY_CELL = REGISTERS, FIRST_STACK_CELL };

struct sass_target {
    int architecture;      /* such as 86 */
    int64_t assert_offset; /* of that function's address in constant bank 4, or NONE */
};

struct machine {
    struct sass_target target;
    struct cell *cells;
    size_t cell_count;
    const struct sass_instruction *now;
    struct verdict verdict;
};

static inline struct value cell_value(const struct cell *cell) {
    return value_join(cell->when[0], cell->when[1]);
}

/* Keeps the first reason, with the instruction. */
void sass_refuse(struct machine *machine, const char *reason);
struct value sass_read(const struct machine *machine, const struct operand *operand, int word);
#define SOURCE(index, word) sass_read(machine, &machine->now->operands[1 + (index)], word)
/* For `now`, which is not a jump. */
void sass_step(struct machine *machine);

#endif
