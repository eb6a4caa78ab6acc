#include "tools/memshim/vet/sass_code.h"

#include "core/kernels/names.h"
#include "core/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *sass_resize(void *items, size_t count, size_t size_bytes) {
    items = reallocarray(items, MAX(count, 1), size_bytes);
    if (items == NULL) {
        text_say("ran out of host memory while analysing a kernel's machine code");
        exit(1);
    }
    return items;
}

static char *copy_of(const char *text, size_t length) {
    char *copy = sass_resize(NULL, length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

static int register_at(const char *text) {
    bool is_uniform = text[0] == 'U';
    return text[is_uniform] == 'R' && isdigit((unsigned char)text[is_uniform + 1])
               ? (int)(strtoul(text + is_uniform + 1, NULL, 10) % FIRST_UNIFORM) +
                     is_uniform * FIRST_UNIFORM
               : NONE;
}

/* Returns the number of the predicate that `text` starts with, or NONE. The always-true predicates
 * PT and UPT are numbered 7 and 15, after P6 and UP6. */
static int predicate_at(const char *text) {
    text += text[0] == '!';
    bool is_uniform = text[0] == 'U';
    text += is_uniform;
    return text[0] == 'P' && ((text[1] >= '0' && text[1] <= '6') || text[1] == 'T')
               ? (text[1] == 'T' ? 7 : text[1] - '0') + is_uniform * FIRST_UNIFORM_PREDICATE
               : NONE;
}

/* Parses the registers and the offset in the operand's last pair of brackets, as in
 * [R2.64+0x10]. */
static void read_sum(struct operand *operand, const char *text) {
    size_t found = 0;
    for (text = strrchr(text, '['); *text == '[' || *text == '+'; text += strcspn(text, "+]")) {
        int number = register_at(++text);
        if (number != NONE && found < COUNT(operand->registers)) {
            operand->is_narrow[found] = strncmp(text + strcspn(text, ".+]"), ".U32", 4) == 0;
            operand->registers[found++] = number;
        } else {
            operand->number += (int32_t)strtoll(text, NULL, 16);
        }
    }
}

static struct operand read_operand(const char *text) {
    struct operand operand = {.registers = {NONE, NONE}};
    if (strncmp(text + (text[0] == '-'), "0x", 2) == 0) {
        operand.kind = OPERAND_NUMBER;
        operand.number = (int64_t)strtoull(text, NULL, 16);
        return operand;
    }
    operand.is_altered = strchr("-~|", text[0]) != NULL;
    text += strspn(text, "-~|");
    if (strncmp(text, "c[", 2) == 0) {
        operand.kind = OPERAND_CONSTANT;
        operand.bank = text[2] == '0' ? (int)(strtoul(text + 2, NULL, 16) % 256) : NONE;
        read_sum(&operand, text);
    } else if (strchr(text, '[') != NULL) {
        operand.kind = OPERAND_ADDRESS;
        read_sum(&operand, text);
    } else if ((operand.registers[0] = register_at(text)) != NONE) {
        operand.kind = OPERAND_REGISTER;
    } else if (names_list_has("RZ* URZ* SRZ", (struct word){text, strlen(text), true})) {
        operand.kind = OPERAND_NUMBER;
    } else if (strcmp(text, "32@lo") == 0 || strcmp(text, "32@hi") == 0) {
        operand.kind = OPERAND_SYMBOL;
    } else if (strncmp(text, "SR_SWIN", 7) == 0 || strncmp(text, "SR_LWIN", 7) == 0) {
        operand.kind = OPERAND_WINDOW;
    }
    return operand;
}

/* An instruction's results are its first operands, and there are at most three. A predicate among
 * the first three operands is therefore assumed to be written. */
static void read_operands(struct sass_instruction *instruction, const char *text) {
    char *operands = copy_of(text, strcspn(text, "`("));
    char *rest = operands;
    unsigned index = 0;
    for (char *piece = NULL; (piece = strsep(&rest, ",")) != NULL; index++) {
        piece += strspn(piece, " ");
        piece[strcspn(piece, " ")] = '\0';
        int predicate = predicate_at(piece);
        if (predicate != NONE) {
            instruction->has_condition = true;
            instruction->predicates |= index < 3 ? 1U << predicate : 0;
        } else if (piece[0] != '\0' && instruction->count < MOST_OPERANDS) {
            instruction->operands[instruction->count++] = read_operand(piece);
        }
    }
    free(operands);
}

static struct sass_instruction read_instruction(const char *text) {
    struct sass_instruction instruction = {.guard = NONE};
    if (text[0] == '@') {
        instruction.is_negated = text[1] == '!';
        instruction.guard = predicate_at(text + 1);
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    size_t length = strcspn(text, ";\n");
    while (length > 0 && text[length - 1] == ' ') {
        length--;
    }
    instruction.text = copy_of(text, length);
    length = strcspn(instruction.text, " ");
    snprintf(instruction.opcode, sizeof instruction.opcode, "%.*s.", (int)MIN(length, 60), text);
    read_operands(&instruction, instruction.text + length);
    if (sass_is(&instruction, "R2P UR2UP")) {
        instruction.predicates = UINT32_MAX;
    }
    return instruction;
}

void sass_add_line(struct sass_code *code, const char *line) {
    const char *start = line + strspn(line, " \t");
    size_t length = strcspn(line, " \t\n");
    const char *close = strncmp(start, "/*", 2) == 0 ? strstr(start, "*/") : NULL;
    if (close != NULL && strchr(close, ';') != NULL) {
        if (__builtin_popcountll(code->count) <= 1) {
            code->instructions =
                sass_resize(code->instructions, 2 * code->count, sizeof *code->instructions);
        }
        code->instructions[code->count] = read_instruction(close + 2 + strspn(close + 2, " \t"));
        code->instructions[code->count].is_target =
            code->label_count > 0 && code->labels[code->label_count - 1].at == code->count;
        code->count++;
    } else if (length > 1 && line[length - 1] == ':') {
        code->labels = sass_resize(code->labels, code->label_count + 1, sizeof *code->labels);
        code->labels[code->label_count++] =
            (struct sass_label){copy_of(line, length - 1), code->count};
    }
}

void sass_free(struct sass_code *code) {
    for (size_t i = 0; i < code->count; i++) {
        free(code->instructions[i].text);
    }
    for (size_t i = 0; i < code->label_count; i++) {
        free(code->labels[i].name);
    }
    free(code->instructions);
    free(code->labels);
    *code = (struct sass_code){0};
}

bool sass_is(const struct sass_instruction *instruction, const char *list) {
    return names_list_has(
        list, (struct word){instruction->opcode, strcspn(instruction->opcode, "."), true});
}

bool sass_is_either(const struct sass_instruction *instruction, const char *list) {
    const char *opcode = instruction->opcode + (instruction->opcode[0] == 'U');
    return names_list_has(list, (struct word){opcode, strcspn(opcode, "."), true});
}

bool sass_has(const struct sass_instruction *instruction, const char *modifier) {
    size_t length = strlen(modifier);
    for (const char *dot = strchr(instruction->opcode, '.'); dot != NULL;
         dot = strchr(dot + 1, '.')) {
        if (strncmp(dot + 1, modifier, length) == 0 && dot[1 + length] == '.') {
            return true;
        }
    }
    return false;
}

/* nvdisasm writes a single target as `(label), and the targets of a jump table as (*"BRANCH_TARGETS
 * a,b"*). */
bool sass_next_target(const struct sass_code *code, const struct sass_instruction *instruction,
                      const char **rest, size_t *at) {
    const char *name = NULL;
    if (*rest != NULL) {
        name = **rest == ',' ? *rest + 1 : NULL;
    } else if ((name = strstr(instruction->text, "BRANCH_TARGETS ")) != NULL) {
        name += strlen("BRANCH_TARGETS ");
    } else if ((name = strstr(instruction->text, "`(")) != NULL) {
        name += strlen("`(");
    }
    if (name == NULL) {
        return false;
    }
    size_t length = strcspn(name, ",\")");
    *rest = name + length;
    *at = SIZE_MAX;
    for (size_t i = 0; i < code->label_count && *at == SIZE_MAX; i++) {
        if (strncmp(code->labels[i].name, name, length) == 0 &&
            code->labels[i].name[length] == '\0' && code->labels[i].at < code->count) {
            *at = code->labels[i].at;
        }
    }
    return true;
}
