/* Parses nvdisasm's listing of one kernel's machine code (SASS) into instructions and labels, for
 * the analysis in sass.h. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_CODE_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_CODE_H

#include "core/base.h"

/* Registers and predicates are identified by number. Uniform registers (UR) are numbered from
 * FIRST_UNIFORM, and uniform predicates (UP) from FIRST_UNIFORM_PREDICATE. */
enum {
    FIRST_UNIFORM = 256,
    REGISTERS = 512,
    FIRST_UNIFORM_PREDICATE = 8,
    NONE = -1,
    MOST_OPERANDS = 10
};

enum operand_kind {
    OPERAND_OTHER, /* a float, a special register or a barrier */
    OPERAND_REGISTER,
    OPERAND_NUMBER,   /* an integer literal, or the zero register RZ */
    OPERAND_CONSTANT, /* c[bank][registers + number] */
    OPERAND_ADDRESS,  /* [registers + number] */
    OPERAND_SYMBOL,   /* the low or high half of the address of a module variable */
    OPERAND_WINDOW,   /* the base of shared or local memory in the generic address space */
};

struct operand {
    enum operand_kind kind;
    bool is_altered;   /* negated, inverted or made absolute */
    int bank;          /* of an OPERAND_CONSTANT; NONE if the bank is not a literal */
    int registers[2];  /* unused entries are NONE */
    bool is_narrow[2]; /* in an address, the register is a 32-bit offset and not a 64-bit pair */
    int64_t number;
};

struct sass_instruction {
    char *text;          /* the instruction as listed, without its guard */
    char opcode[64];     /* with a dot after each part, as in "LDG.E.64." */
    int guard;           /* the predicate that guards the instruction, as in @P0, or NONE */
    bool is_negated;     /* the guard is negated, as in @!P0 */
    bool has_condition;  /* some operand is a predicate */
    bool is_target;      /* a label precedes the instruction */
    uint32_t predicates; /* a bit for each predicate that the instruction may write */
    size_t count;        /* of operands */
    struct operand operands[MOST_OPERANDS]; /* predicate operands are omitted */
};

struct sass_label {
    char *name;
    size_t at; /* the index of the instruction that follows the label */
};

struct sass_code {
    struct sass_instruction *instructions;
    struct sass_label *labels;
    size_t count, label_count;
};

/* Parses one line of the listing and appends it to `code`, which must start zero-initialised. A
 * line that is neither an instruction nor a label is ignored. */
void sass_add_line(struct sass_code *code, const char *line);
void sass_free(struct sass_code *code);

/* Returns whether the opcode, without its modifiers, is in `list`. The names in the list are
 * separated by spaces, and a trailing * matches any ending. */
bool sass_is(const struct sass_instruction *instruction, const char *list);
/* Like sass_is, but ignores a leading U in the opcode, so that "IMAD" also matches the uniform
 * instruction UIMAD. */
bool sass_is_either(const struct sass_instruction *instruction, const char *list);
/* Returns whether the opcode has the modifier, such as "64" in LDG.E.64. */
bool sass_has(const struct sass_instruction *instruction, const char *modifier);
/* Iterates over the labels that an instruction jumps to. Set `*rest` to NULL before the first call.
 * Stores the target's instruction index in `*at`, or SIZE_MAX if the kernel has no such label.
 * Returns false when no target is left. */
bool sass_next_target(const struct sass_code *code, const struct sass_instruction *instruction,
                      const char **rest, size_t *at);

/* Like reallocarray, but prints an error and exits the process if memory runs out. */
void *sass_resize(void *items, size_t count, size_t size_bytes);

#endif
