/* A flow-insensitive taint analysis. Each register gets one abstract value, which covers everything
 * that is ever written to the register, and passes over the code repeat until no value changes.
 * Compilers write most registers only once, so little precision is lost by ignoring the order of
 * the instructions. */
#include "core/kernels/ptx.h"

#include "core/kernels/names.h"
#include "core/kernels/ptx_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PASSES = 32, HASH_LETTERS = 51 };

/* The analysis describes what a register may hold by a set of these flags. */
enum {
    BASED = 1,   /* may be a pointer plus an offset */
    PLAIN = 2,   /* may be something other than a pointer */
    LOADED = 4,  /* depends on a value loaded from memory */
    MANGLED = 8, /* depends on a pointer in some way other than adding that pointer once */
};

struct symbol_state {
    unsigned value;  /* a set of the flags above */
    unsigned writes; /* the number of instructions that write the symbol */
    bool is_read;
};

struct flow {
    const struct ptx_code *code;
    struct symbol_state *symbols;
    bool branches_on_memory; /* a branch or an exit depends on a loaded or mangled value */
};

/* Returns the flags of an arbitrary function of `value`. Such a result is never a valid pointer. */
static unsigned mangle(unsigned value) {
    return PLAIN | (value & (LOADED | MANGLED)) | (value & BASED ? MANGLED : 0);
}

/* Returns the flags that a condition passes on to the result that it guards or selects. */
static unsigned influence(unsigned value) {
    return value & (LOADED | MANGLED) ? LOADED : 0;
}

/* Returns the flags of a sum. A sum of two pointers is MANGLED. */
static unsigned add(unsigned a, unsigned b) {
    unsigned sum = a | b;
    sum &= a & b & PLAIN ? ~0U : ~(unsigned)PLAIN;
    sum |= a & b & BASED ? MANGLED : 0;
    return sum;
}

static unsigned value_of(const struct flow *flow, uint32_t symbol) {
    if (symbol != NO_SYMBOL && flow->code->symbols[symbol].kind == SYMBOL_VARIABLE) {
        return BASED | flow->symbols[symbol].value;
    }
    return symbol == NO_SYMBOL || flow->symbols[symbol].writes == 0 ? PLAIN
                                                                    : flow->symbols[symbol].value;
}

/* Returns the flags of a value that is loaded from the parameter space at `address`. */
static unsigned parameter_at(const struct flow *flow, uint32_t address) {
    const struct ptx_symbol *symbol = address != NO_SYMBOL ? &flow->code->symbols[address] : NULL;
    if (symbol != NULL && symbol->kind == SYMBOL_POINTER_PARAMETER) {
        return BASED;
    }
    return symbol != NULL && symbol->kind == SYMBOL_OTHER_PARAMETER ? PLAIN : PLAIN | MANGLED;
}

static unsigned evaluate(const struct flow *flow, const struct ptx_instruction *instruction) {
    const uint32_t *sources = flow->code->operands + instruction->first + instruction->result_count;
    unsigned all = 0;
    for (uint32_t i = 0; i < instruction->source_count; i++) {
        all |= value_of(flow, sources[i]);
    }
#define SOURCE(index) value_of(flow, sources[index])
    switch (instruction->effect) {
    case PTX_COPY:
        return all;
    case PTX_ADD:
        return instruction->is_product ? add(mangle(SOURCE(0) | SOURCE(1)), SOURCE(2))
                                       : add(SOURCE(0), SOURCE(1));
    case PTX_SUBTRACT:
        return add(SOURCE(0), mangle(SOURCE(1)));
    case PTX_SELECT:
        return SOURCE(0) | SOURCE(1) | influence(SOURCE(2));
    case PTX_PARAMETER:
        all = parameter_at(flow, instruction->address);
        return instruction->is_whole && instruction->result_count == 1 ? all : mangle(all);
    case PTX_LOAD:
        return mangle(all) | LOADED;
    default:
        return mangle(all);
    }
}

/* Propagates the flags through every instruction once, and returns whether anything changed.
 *
 * If a branch depends on memory, every register that is written more than once becomes LOADED.
 * Memory then decides which of the values the register holds, and how often a loop adds to it. */
static bool pass(struct flow *flow) {
    const struct ptx_code *code = flow->code;
    bool changed = false;
    for (const struct ptx_instruction *instruction = code->instructions;
         instruction < code->instructions + code->instruction_count; instruction++) {
        unsigned guard = influence(value_of(flow, instruction->guard));
        if (instruction->result_count == 0 && guard != 0 && !flow->branches_on_memory &&
            (instruction->effect == PTX_BRANCH || instruction->effect == PTX_NOTHING) &&
            !instruction->is_global) {
            changed = flow->branches_on_memory = true;
        }
        unsigned result =
            instruction->result_count > 0 ? evaluate(flow, instruction) | guard : guard;
        for (uint32_t i = 0; i < instruction->result_count; i++) {
            uint32_t symbol = code->operands[instruction->first + i];
            if (symbol == NO_SYMBOL) {
                continue;
            }
            struct symbol_state *state = &flow->symbols[symbol];
            unsigned value = state->value | result;
            if (flow->branches_on_memory &&
                (state->writes > 1 || instruction->effect == PTX_POLL_WARP)) {
                value |= LOADED;
            }
            changed |= value != state->value;
            state->value = value;
        }
    }
    return changed;
}

static void count_uses(const struct flow *flow) {
    const struct ptx_code *code = flow->code;
    for (uint32_t at = 0; at < code->instruction_count; at++) {
        const struct ptx_instruction *instruction = &code->instructions[at];
        for (uint32_t i = 0; i < instruction->result_count + instruction->source_count; i++) {
            uint32_t symbol = code->operands[instruction->first + i];
            if (symbol != NO_SYMBOL) {
                flow->symbols[symbol].writes += i < instruction->result_count;
                flow->symbols[symbol].is_read |= i >= instruction->result_count;
            }
        }
    }
}

static bool has_fence(const struct ptx_code *code) {
    bool found = false;
    for (uint32_t at = 0; at < code->instruction_count; at++) {
        found |= code->instructions[at].is_fence;
    }
    return found;
}

/* Returns whether the kernel may poll memory: whether a loop uses a value that another thread may
 * change. Loads that only bypass L1 are also used for streaming, so they count only in a kernel
 * that branches on what it loads. So do plain loads in a kernel that has a fence. The scan goes
 * backward, and `loop_start` is the earliest target of any later branch. */
static bool may_wait(const struct flow *flow) {
    const struct ptx_code *code = flow->code;
    bool is_fenced = has_fence(code);
    uint32_t loop_start = UINT32_MAX;
    for (uint32_t at = code->instruction_count; at-- > 0;) {
        const struct ptx_instruction *instruction = &code->instructions[at];
        const uint32_t *operands = code->operands + instruction->first;
        if (instruction->effect == PTX_BRANCH) {
            bool has_label = instruction->source_count == 1 && operands[0] != NO_SYMBOL;
            loop_start = MIN(loop_start, has_label ? code->symbols[operands[0]].place : 0);
        }
        bool polls =
            instruction->sees_others || (instruction->is_global && flow->branches_on_memory &&
                                         (instruction->skips_cache || is_fenced));
        for (uint32_t i = 0; i < instruction->result_count; i++) {
            if (polls && loop_start <= at + 1 && operands[i] != NO_SYMBOL &&
                flow->symbols[operands[i]].is_read) {
                return true;
            }
        }
    }
    return false;
}

static struct verdict refuse(const char *reason) {
    struct verdict verdict = {.reach = REACH_UNBOUNDED};
    snprintf(verdict.reason, sizeof verdict.reason, "%s", reason);
    return verdict;
}

/* Checks that the address of every global access is a pointer plus an offset. */
static struct verdict judge_addresses(const struct flow *flow) {
    const struct ptx_code *code = flow->code;
    struct verdict verdict = {.reach = REACH_BOUNDED};
    for (uint32_t at = 0; at < code->instruction_count; at++) {
        const struct ptx_instruction *instruction = &code->instructions[at];
        unsigned address = value_of(flow, instruction->address);
        if (!instruction->is_global) {
            continue;
        }
        if ((address & (BASED | PLAIN | MANGLED)) != BASED) {
            return refuse(address & LOADED
                              ? "uses a pointer that it loads from memory"
                              : "uses an address that is not a pointer parameter plus an offset");
        }
        if (address & LOADED) {
            verdict.reach = REACH_INDEXED;
            strcpy(verdict.reason, INDEXED_REASON);
        }
    }
    return verdict;
}

static struct verdict judge(const struct ptx_code *code) {
    struct flow flow = {.code = code,
                        .symbols = calloc(code->symbol_count + 1, sizeof *flow.symbols)};
    if (flow.symbols == NULL) {
        return refuse("could not be analysed, since host memory ran out");
    }
    count_uses(&flow);
    unsigned passes = 0;
    while (passes < MOST_PASSES && pass(&flow)) {
        passes++;
    }
    struct verdict verdict = passes == MOST_PASSES
                                 ? refuse("has data flow that is too complex to analyse")
                             : may_wait(&flow) ? refuse(WAITING_REASON)
                                               : judge_addresses(&flow);
    free(flow.symbols);
    return verdict;
}

struct verdict ptx_judge(struct bytes text, const char *kernel) {
    if (text.size == 0 || text.size > LARGEST_PTX_BYTES) {
        return refuse(text.size == 0 ? "has no PTX" : "has too much PTX to read");
    }
    struct ptx_code code;
    struct verdict verdict = {.reach = REACH_UNBOUNDED};
    if (ptx_read(&code, text, kernel, &verdict)) {
        verdict = judge(&code);
    }
    ptx_free(&code);
    return verdict;
}

struct bytes ptx_of_cubin(struct bytes cubin) {
    return elf_is_cubin(cubin) ? elf_section(cubin, ".nv_debug_ptx_txt") : (struct bytes){0};
}

/* Inductor names each generated source file "c", a hash in base 32, and ".py". This function looks
 * for such a name in the cubin's line table. */
bool ptx_has_inductors_source(struct bytes cubin) {
    struct bytes lines = elf_section(cubin, ".debug_line");
    size_t run = 0;
    for (size_t at = 0; at < lines.size; at++) {
        char letter = lines.start[at];
        if (run == HASH_LETTERS + 1 && lines.start[at - run] == 'c' &&
            strcmp(bytes_string(lines, at), ".py") == 0) {
            return true;
        }
        run = (letter >= 'a' && letter <= 'z') || (letter >= '2' && letter <= '7') ? run + 1 : 0;
    }
    return false;
}

/* The source file is not enough to identify Inductor's kernels, since Inductor copies a user's
 * Triton kernel into a generated file too. The user's kernel keeps its own name there. */
bool ptx_has_inductors_name(const char *kernel) {
    return names_list_has(
        "triton_ triton_poi_* triton_red_* triton_per_* triton_for_* triton_tem_* triton_spl_*",
        (struct word){kernel, strlen(kernel), true});
}
