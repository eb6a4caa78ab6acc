/* Parses one kernel's PTX text into the form that ptx_code.h describes. */
#include "core/kernels/ptx_code.h"
#include "core/kernels/ptx_opcodes.h"
#include "core/kernels/ptx_tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The tables are sized from the length of the text, at one entry for so many bytes. Together with
 * LARGEST_PTX_BYTES, these limits bound the parser's time and memory. */
enum { BYTES_A_SYMBOL = 8, BYTES_AN_INSTRUCTION = 6, MOST_PROBES = 128, SPARE_SYMBOLS = 64 };
/* A literal of this many characters or more may be an address, or the distance between two. */
enum { LONG_NUMBER_DIGITS = 12 };

struct reader {
    struct tokens tokens;
    struct ptx_code *code;
    struct verdict *verdict;
    /* A hash table with linear probing; each entry is 1 + a symbol's index, or 0. */
    uint32_t *table;
    uint32_t table_mask, most_symbols, most_instructions;
    bool has_failed;
};

/* Records the first failure in the verdict. Always returns false. */
static bool fail(struct reader *reader, const char *reason, struct bytes detail) {
    if (!reader->has_failed) {
        snprintf(reader->verdict->reason, sizeof reader->verdict->reason, "%s%.*s", reason,
                 (int)MIN(detail.size, 60), detail.start ?: "");
    }
    reader->has_failed = true;
    return false;
}

static bool is_reading(const struct reader *reader) {
    return !reader->has_failed && reader->tokens.token.size > 0;
}

static bool fail_to_read(struct reader *reader) {
    return fail(reader, "has PTX that is not understood, at ", reader->tokens.token);
}

/* Returns the index of the named symbol, and adds the symbol if it is new. A component such as
 * %tid.x stands for the whole register. On failure, records the failure and returns symbol 0. */
static uint32_t find_symbol(struct reader *reader, struct bytes name) {
    struct ptx_code *code = reader->code;
    const char *dot = memchr(name.start, '.', name.size);
    name.size = dot != NULL ? (size_t)(dot - name.start) : name.size;
    uint64_t hash = 0;
    for (size_t i = 0; i < name.size; i++) {
        hash = hash_mix(hash, (unsigned char)name.start[i]);
    }
    for (unsigned probe = 0; probe < MOST_PROBES && code->symbol_count < reader->most_symbols;
         probe++) {
        uint32_t *entry = &reader->table[(hash + probe) & reader->table_mask];
        if (*entry == 0) {
            code->symbols[code->symbol_count] = (struct ptx_symbol){.name = name};
            *entry = ++code->symbol_count;
        }
        struct bytes known = code->symbols[*entry - 1].name;
        if (known.size == name.size && memcmp(known.start, name.start, name.size) == 0) {
            return *entry - 1;
        }
    }
    fail(reader, "has too many names in its PTX", (struct bytes){0});
    return 0;
}

static uint32_t take_symbol(struct reader *reader) {
    uint32_t symbol = tokens_are_at_name(&reader->tokens)
                          ? find_symbol(reader, reader->tokens.token)
                          : fail_to_read(reader);
    tokens_advance(&reader->tokens);
    return symbol;
}

/* Returns whether the token is an integer literal large enough to be an address. Literals within
 * 2^36 of zero, as signed 64-bit values, are not. */
static bool is_long_number(struct bytes token) {
    char text[32] = "";
    if (token.size < LONG_NUMBER_DIGITS || strchr("fFdD", token.start[1]) != NULL) {
        return false;
    }
    memcpy(text, token.start, MIN(token.size, sizeof text - 1));
    uint64_t value = strtoull(text, NULL, 0);
    return token.size >= sizeof text || MIN(value, -value) >> 36 != 0;
}

/* Parses the rest of [base] or [base + number]. Returns the base's symbol, or NO_SYMBOL. */
static uint32_t read_address(struct reader *reader) {
    struct tokens *tokens = &reader->tokens;
    uint32_t base = tokens_are_at_name(tokens) ? take_symbol(reader) : NO_SYMBOL;
    while (!tokens_take(tokens, "]")) {
        if (!is_reading(reader) || tokens_are_at_name(tokens) || is_long_number(tokens->token) ||
            (base != NO_SYMBOL && reader->code->symbols[base].kind == SYMBOL_POINTER_PARAMETER)) {
            return fail_to_read(reader);
        }
        tokens_advance(tokens);
    }
    return base;
}

/* Parses the operands up to the semicolon. Of two addresses the last is kept, which is the global
 * one. Returns whether any literal was large enough to be an address. */
static bool read_operands(struct reader *reader, struct ptx_instruction *instruction,
                          bool has_results) {
    struct tokens *tokens = &reader->tokens;
    struct ptx_code *code = reader->code;
    bool has_long_number = false;
    for (int depth = 0; !tokens_take(tokens, ";");) {
        if (!is_reading(reader)) {
            return fail_to_read(reader);
        }
        char mark = tokens->token.start[0];
        if (tokens_take(tokens, "[")) {
            instruction->address = read_address(reader);
            continue;
        }
        if (tokens_are_at_name(tokens) || (mark >= '0' && mark <= '9')) {
            has_long_number |= !tokens_are_at_name(tokens) && is_long_number(tokens->token);
            code->operands[code->operand_count++] =
                tokens_are_at_name(tokens) ? find_symbol(reader, tokens->token) : NO_SYMBOL;
            ++*(has_results ? &instruction->result_count : &instruction->source_count);
        }
        depth += (mark == '{' || mark == '(') - (mark == '}' || mark == ')');
        has_results &= mark != ',' || depth > 0;
        tokens_advance(tokens);
    }
    return has_long_number;
}

/* Returns whether the instruction has the number of operands that its effect assumes. */
static bool keeps_shape(const struct ptx_instruction *instruction) {
    uint32_t sources = instruction->effect == PTX_COPY                                ? 1
                       : instruction->effect == PTX_SELECT || instruction->is_product ? 3
                                                                                      : 2;
    return instruction->result_count == 1 && instruction->source_count == sources;
}

static void read_instruction(struct reader *reader, struct bytes name, uint32_t guard) {
    struct ptx_code *code = reader->code;
    struct ptx_opcode opcode;
    if (!ptx_look_up(name, &opcode)) {
        fail(reader, "uses ", name);
        return;
    }
    if (opcode.is_call && !tokens_are_at(&reader->tokens, "__assertfail")) {
        fail(reader, "calls a function", (struct bytes){0});
    }
    struct ptx_instruction instruction = opcode.instruction;
    instruction.guard = guard;
    instruction.address = NO_SYMBOL;
    instruction.first = code->operand_count;
    /* A result that is computed from an address-sized literal is treated like a loaded value. */
    if (read_operands(reader, &instruction, opcode.has_results) && instruction.result_count > 0) {
        instruction.effect = PTX_LOAD;
    } else if (instruction.effect >= PTX_COPY && instruction.effect <= PTX_SELECT &&
               !keeps_shape(&instruction)) {
        instruction.effect = PTX_COMPUTE;
    }
    if (code->instruction_count == reader->most_instructions) {
        fail(reader, "has too many instructions", (struct bytes){0});
    } else {
        code->instructions[code->instruction_count++] = instruction;
    }
}

static void skip_statement(struct reader *reader) {
    while (is_reading(reader) && !tokens_take(&reader->tokens, ";")) {
        tokens_advance(&reader->tokens);
    }
}

/* Parses the kernel's body, from just after its opening brace. Scopes are ignored, so registers or
 * labels with the same name are merged, which only makes the analysis more conservative. A repeated
 * label keeps its first position, which gives the widest loops. */
static bool read_body(struct reader *reader) {
    struct tokens *tokens = &reader->tokens;
    for (int depth = 1; depth > 0;) {
        uint32_t guard = NO_SYMBOL;
        if (!is_reading(reader)) {
            return fail_to_read(reader);
        }
        if (tokens_are_at(tokens, "{") || tokens_are_at(tokens, "}")) {
            depth += tokens_are_at(tokens, "{") ? 1 : -1;
            tokens_advance(tokens);
            continue;
        }
        if (tokens_are_at(tokens, ".loc")) {
            tokens_skip_line(tokens);
            continue;
        }
        if (tokens->token.start[0] == '.' || tokens_are_at(tokens, ";")) {
            skip_statement(reader);
            continue;
        }
        if (tokens_take(tokens, "@")) {
            tokens_take(tokens, "!");
            guard = take_symbol(reader);
        }
        struct bytes name = tokens->token;
        if (!tokens_are_at_name(tokens)) {
            return fail_to_read(reader);
        }
        tokens_advance(tokens);
        if (tokens_take(tokens, ":")) {
            struct ptx_symbol *label = &reader->code->symbols[find_symbol(reader, name)];
            label->place = label->place ?: reader->code->instruction_count + 1;
        } else {
            read_instruction(reader, name, guard);
        }
    }
    return !reader->has_failed;
}

/* Reads the parameter list, from just after its opening parenthesis. Struct parameters are not
 * accepted, since PTX does not show which of their words are pointers. */
static bool read_parameters(struct reader *reader) {
    struct tokens *tokens = &reader->tokens;
    for (; !tokens_take(tokens, ")"); tokens_take(tokens, ",")) {
        uint32_t size_bytes = 0;
        bool is_pointer = false;
        for (; is_reading(reader) && !tokens_are_at_name(tokens); tokens_advance(tokens)) {
            struct bytes token = tokens->token;
            is_pointer |= tokens_are_at(tokens, ".ptr");
            if (token.size >= 3 && token.size <= 4 && token.start[0] == '.' &&
                strchr("usbf", token.start[1]) != NULL) {
                char digit = token.start[2];
                size_bytes = digit == '6' ? 8 : digit == '3' ? 4 : digit == '1' ? 2 : digit == '8';
            }
        }
        struct ptx_symbol *parameter = &reader->code->symbols[take_symbol(reader)];
        if (tokens_are_at(tokens, "[")) {
            return fail(reader, "takes a struct or a tensor map", (struct bytes){0});
        }
        if (size_bytes == 0 || reader->has_failed) {
            return fail_to_read(reader);
        }
        parameter->kind =
            is_pointer && size_bytes == 8 ? SYMBOL_POINTER_PARAMETER : SYMBOL_OTHER_PARAMETER;
    }
    return true;
}

/* Advances to just after the kernel's name, and records the module's variables on the way. A
 * `.global` at the top level declares a variable. Inside brackets it only qualifies a pointer. */
static bool find_kernel(struct reader *reader, const char *kernel) {
    struct tokens *tokens = &reader->tokens;
    for (int depth = 0; is_reading(reader);) {
        if (tokens_take(tokens, ".entry")) {
            if (tokens_take(tokens, kernel)) {
                return true;
            }
        } else if (depth == 0 && tokens_take(tokens, ".global")) {
            while (is_reading(reader) && !tokens_are_at_name(tokens)) {
                tokens_advance(tokens);
            }
            reader->code->symbols[take_symbol(reader)].kind = SYMBOL_VARIABLE;
        } else {
            char mark = tokens->token.start[0];
            depth += (mark == '{' || mark == '(') - (mark == '}' || mark == ')');
            tokens_advance(tokens);
        }
    }
    return fail(reader, "is not in its module's PTX", (struct bytes){0});
}

static bool find_body(struct reader *reader) {
    while (is_reading(reader) && !tokens_are_at(&reader->tokens, "{") &&
           !tokens_are_at(&reader->tokens, ".entry")) {
        tokens_advance(&reader->tokens);
    }
    return tokens_take(&reader->tokens, "{") || fail_to_read(reader);
}

/* Every operand takes at least one byte of text, so the operand array cannot overflow. */
bool ptx_read(struct ptx_code *code, struct bytes text, const char *kernel,
              struct verdict *verdict) {
    struct reader reader = {.tokens = {.at = text.start, .end = text.start + text.size},
                            .code = code,
                            .verdict = verdict,
                            .most_symbols = (uint32_t)(text.size / BYTES_A_SYMBOL) + SPARE_SYMBOLS,
                            .most_instructions = (uint32_t)(text.size / BYTES_AN_INSTRUCTION) + 1};
    reader.table_mask = (2U << (32 - __builtin_clz(reader.most_symbols))) - 1;
    reader.table = calloc(reader.table_mask + 1, sizeof *reader.table);
    *code = (struct ptx_code){
        .symbols = calloc(reader.most_symbols, sizeof *code->symbols),
        .instructions = malloc(reader.most_instructions * sizeof *code->instructions),
        .operands = malloc((text.size + 1) * sizeof *code->operands),
    };
    if (reader.table == NULL || code->symbols == NULL || code->instructions == NULL ||
        code->operands == NULL) {
        fail(&reader, "could not be analysed, since host memory ran out", (struct bytes){0});
    }
    tokens_advance(&reader.tokens);
    bool is_read = find_kernel(&reader, kernel) &&
                   (!tokens_take(&reader.tokens, "(") || read_parameters(&reader)) &&
                   find_body(&reader) && read_body(&reader);
    free(reader.table);
    return is_read;
}

void ptx_free(struct ptx_code *code) {
    free(code->symbols);
    free(code->instructions);
    free(code->operands);
}
