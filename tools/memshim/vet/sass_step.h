/* Interprets one instruction for the analysis in sass.h. Interpreting an instruction updates the
 * abstract values (sass_value.h) of the registers and the stack. If the instruction accesses global
 * memory, its address is also checked, and the kernel's verdict is lowered if the address is not
 * provably based on a parameter or a module variable. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_STEP_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_STEP_H

#include "core/kernels/verdict.h"
#include "tools/memshim/vet/sass_code.h"
#include "tools/memshim/vet/sass_value.h"

/* The abstract contents of one register or stack word. The compiler may use a register for one
 * purpose when a predicate is true and for another when it is false. A cell can therefore be
 * *split* on one predicate, and then holds a separate value for each case. */
struct cell {
    struct value when[2]; /* indexed by the predicate's value; equal if the cell is not split */
    int split;            /* the predicate's number plus 1, or 0 if the cell is not split */
};

/* The layout of a machine's cells. The registers come first. STRAY_CELL holds the join of
 * everything that was stored to the stack at an unknown offset. The stack's words follow, from the
 * highest address down. */
enum { STRAY_CELL = REGISTERS, FIRST_STACK_CELL };

struct sass_target {
    int architecture;      /* such as 86 */
    int64_t assert_offset; /* from cubins_assert_offset; NONE if the cubin has no assert */
};

/* The state of the abstract interpreter. */
struct machine {
    struct sass_target target;
    struct cell *cells;
    size_t cell_count;
    const struct sass_instruction *now; /* the current instruction */
    struct verdict verdict;             /* starts as bounded, and only gets worse */
};

/* Returns a value that covers both cases of the cell's predicate. */
static inline struct value cell_value(const struct cell *cell) {
    return value_join(cell->when[0], cell->when[1]);
}

/* Marks the kernel as unbounded, and records the reason with the current instruction's text. Only
 * the first reason is kept. */
void sass_refuse(struct machine *machine, const char *reason);
/* Returns the value of one 32-bit word of an operand. Word 0 is the least significant. */
struct value sass_read(const struct machine *machine, const struct operand *operand, int word);
/* Reads the current instruction's source operand number `index`. The sources follow the
 * destination, which is operand 0. */
#define SOURCE(index, word) sass_read(machine, &machine->now->operands[1 + (index)], word)
/* Interprets machine->now, which must not be a branch, a call, a return or an exit. */
void sass_step(struct machine *machine);

#endif
