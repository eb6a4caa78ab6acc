/* One kernel's machine code, as nvdisasm prints it. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_SASS_CODE_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_SASS_CODE_H

#include "core/base.h"

/* The uniform registers and predicates are numbered after the others. */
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
    OPERAND_NUMBER,   /* RZ is 0 */
    OPERAND_CONSTANT, /* c[bank][registers + number] */
    OPERAND_ADDRESS,  /* [registers + number] */
    OPERAND_SYMBOL,   /* half the address of one of the module's variables */
    OPERAND_WINDOW,   /* where shared or local memory lies among generic addresses */
};

struct operand {
    enum operand_kind kind;
    bool is_altered; /* negated, inverted or made absolute */
    int bank;
    int registers[2];
    bool is_narrow[2]; /* in an address, 32 bits and not 64 */
    int64_t number;
};

struct sass_instruction {
    char *text;      /* from the opcode on */
    char opcode[64]; /* with a dot after each part, as in "LDG.E.64." */
    int guard;       /* a predicate, or NONE */
    bool is_negated, has_condition, is_target;
    uint32_t predicates; /* a bit for each that it may write */
    size_t count;
    struct operand operands[MOST_OPERANDS]; /* without the predicates */
};

struct sass_label {
    char *name;
    size_t at;
};

struct sass_code {
    struct sass_instruction *instructions;
    struct sass_label *labels;
    size_t count, label_count;
};

/* Start with {0}. Lines that are neither an instruction nor a label are ignored. */
void sass_add_line(struct sass_code *code, const char *line);
void sass_free(struct sass_code *code);

/* `list` has names with spaces between them, and a trailing * matches any ending. */
bool sass_is(const struct sass_instruction *instruction, const char *list);
/* The same, and also true of a uniform instruction, which is its namesake with a U in front. */
bool sass_is_either(const struct sass_instruction *instruction, const char *list);
bool sass_has(const struct sass_instruction *instruction, const char *modifier);
/* Gives the next of the labels that it names, from `*rest`, which starts at NULL. `*at` is SIZE_MAX
 * for one that the kernel lacks. */
bool sass_next_target(const struct sass_code *code, const struct sass_instruction *instruction,
                      const char **rest, size_t *at);

/* These end the command when there is no memory. */
void *sass_resize(void *items, size_t count, size_t size_bytes);

#endif
