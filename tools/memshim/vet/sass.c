/* The control flow part of the analysis in sass.h. Each block stores the abstract state at its
 * entry, and blocks are interpreted again until no entry state changes. The analysis is
 * context-sensitive: a subroutine is analysed separately for each call stack. */
#include "tools/memshim/vet/sass.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum { MOST_STACK_WORDS = 2048, MOST_CALL_DEPTH = 8, BLOCKS_AN_INSTRUCTION = 8 };
#define MOST_STATE_BYTES (2 * GIB)

/* A point in the program: the index `at` of an instruction, and a call stack of `depth` entries. */
struct place {
    size_t at, depth;
    size_t returns[MOST_CALL_DEPTH]; /* return addresses; unused entries are 0, for hashing */
};

/* The code that starts at a jump target, with the join of all the states that have reached it. */
struct block {
    struct place place;
    bool has_changed; /* the entry state changed after the block was last interpreted */
    UT_hash_handle hh;
    struct cell cells[];
};

struct walk {
    const struct sass_code *code;
    struct machine machine;
    struct block *blocks;
};

static bool is_same(struct value a, struct value b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool join_cell(struct cell *into, struct cell cell) {
    struct cell joined = {.split = into->split == cell.split ? cell.split : 0};
    for (int side = 0; side < 2; side++) {
        joined.when[side] = joined.split != 0 ? value_join(into->when[side], cell.when[side])
                                              : value_join(cell_value(into), cell_value(&cell));
    }
    bool has_changed = joined.split != into->split || !is_same(joined.when[0], into->when[0]) ||
                       !is_same(joined.when[1], into->when[1]);
    *into = joined;
    return has_changed;
}

/* Joins the current state into the entry state of the block at `place`. For a jump with a guard
 * predicate, `side` is the predicate's value when the jump is taken, and a cell that is split on
 * that predicate passes on only its value for that case. Otherwise `side` is NONE. */
static void flow_to(struct walk *walk, struct place place, int side) {
    struct machine *machine = &walk->machine;
    size_t cell_bytes = machine->cell_count * sizeof(struct cell);
    struct block *block = NULL;
    HASH_FIND(hh, walk->blocks, &place, sizeof place, block);
    bool is_new = block == NULL;
    if (is_new && HASH_COUNT(walk->blocks) > MIN(MOST_STATE_BYTES / cell_bytes,
                                                 BLOCKS_AN_INSTRUCTION * walk->code->count)) {
        sass_refuse(machine, "is too large to analyse");
        return;
    }
    if (is_new) {
        block = sass_resize(NULL, 1, sizeof *block + cell_bytes);
        *block = (struct block){.place = place, .has_changed = true};
        HASH_ADD(hh, walk->blocks, place, sizeof place, block);
    }
    for (size_t i = 0; i < machine->cell_count; i++) {
        struct cell cell = machine->cells[i];
        if (side != NONE && cell.split == machine->now->guard + 1) {
            cell.when[!side] = cell.when[side];
        }
        if (is_new) {
            block->cells[i] = cell;
        } else if (memcmp(&block->cells[i].when, &cell.when, sizeof cell.when) != 0 ||
                   block->cells[i].split != cell.split) {
            block->has_changed |= join_cell(&block->cells[i], cell);
        }
    }
}

/* Passes the current state to each target of a branch, a call or a return. A call to __assertfail
 * has no successor, because it does not return. A call to a local label (.L) pushes no return
 * address, because the compiler uses such calls as long jumps. */
static void jump(struct walk *walk, struct place from) {
    struct machine *machine = &walk->machine;
    const struct sass_instruction *now = machine->now;
    int side = now->guard != NONE ? !now->is_negated : NONE;
    bool is_call = sass_is(now, "CALL");
    if (sass_is(now, "RET") && from.depth > 0) {
        from.at = from.returns[--from.depth];
        from.returns[from.depth] = 0;
        flow_to(walk, from, side);
        return;
    }
    if (sass_is(now, "EXIT BPT") ||
        (is_call && (strstr(now->text, "`(__assertfail)") != NULL ||
                     (now->count > 0 && sass_read(machine, &now->operands[0], 0).flags ==
                                            (IS_ASSERT | IS_VARYING))))) {
        return;
    }
    struct place to = from;
    bool is_known =
        !sass_is(now, "RET") && !(is_call && now->count > 0) && from.depth < MOST_CALL_DEPTH;
    if (is_known && is_call && strstr(now->text, "`(.L") == NULL) {
        to.returns[to.depth++] = from.at + 1;
    }
    const char *rest = NULL;
    while (is_known && sass_next_target(walk->code, now, &rest, &to.at)) {
        is_known = to.at != SIZE_MAX;
        if (is_known) {
            flow_to(walk, to, side);
        }
    }
    if (!is_known || rest == NULL) {
        sass_refuse(machine, "calls code that cannot be seen");
    }
}

static void run_block(struct walk *walk, struct block *block) {
    struct machine *machine = &walk->machine;
    block->has_changed = false;
    memcpy(machine->cells, block->cells, machine->cell_count * sizeof *machine->cells);
    for (struct place place = block->place; place.at < walk->code->count; place.at++) {
        const struct sass_instruction *now = machine->now = &walk->code->instructions[place.at];
        if (now->is_target && place.at != block->place.at) {
            flow_to(walk, place, NONE);
            return;
        }
        if (!sass_is(now, "BRA BRX BRXU CALL RET EXIT BPT")) {
            sass_step(machine);
            continue;
        }
        jump(walk, place);
        bool has_more_to_it =
            now->has_condition || (sass_is(now, "BRA") && strcmp(now->opcode, "BRA.") != 0);
        if (now->guard == NONE && !has_more_to_it) {
            return;
        }
    }
}

/* Estimates the stack's size in 32-bit words. The kernel and each of its subroutines allocate their
 * stack frames by subtracting a constant from R1, so this function sums those constants. */
static size_t count_stack_words(const struct sass_code *code) {
    uint64_t bytes = 0;
    for (const struct sass_instruction *now = code->instructions;
         now < code->instructions + code->count; now++) {
        int32_t change = (int32_t)now->operands[2].number;
        if (sass_is(now, "IADD IADD3 VIADD") && now->operands[0].registers[0] == 1 && change < 0) {
            bytes += -(uint32_t)change;
        }
    }
    return MIN(bytes / 4, MOST_STACK_WORDS);
}

struct verdict sass_judge(const struct sass_code *code, struct sass_target target) {
    if (code->count == 0 || target.architecture < OLDEST_ARCHITECTURE ||
        target.architecture > NEWEST_ARCHITECTURE) {
        return (struct verdict){REACH_UNBOUNDED,
                                .reason = "has no machine code that is understood"};
    }
    struct walk walk = {code,
                        {.target = target,
                         .cell_count = FIRST_STACK_CELL + count_stack_words(code),
                         .now = code->instructions,
                         .verdict = {.reach = REACH_BOUNDED}},
                        NULL};
    struct machine *machine = &walk.machine;
    machine->cells = sass_resize(NULL, machine->cell_count, sizeof *machine->cells);
    memset(machine->cells, 0, machine->cell_count * sizeof *machine->cells);
    flow_to(&walk, (struct place){0}, NONE);
    for (bool has_changed = true; has_changed && machine->verdict.reach != REACH_UNBOUNDED;) {
        has_changed = false;
        for (struct block *block = walk.blocks; block != NULL; block = block->hh.next) {
            if (block->has_changed) {
                has_changed = true;
                run_block(&walk, block);
            }
        }
    }
    struct block *block = walk.blocks;
    HASH_CLEAR(hh, walk.blocks);
    while (block != NULL) {
        struct block *next = block->hh.next;
        free(block);
        block = next;
    }
    free(machine->cells);
    return machine->verdict;
}

/* Returns whether the instruction can observe concurrent writes: a strong or MMIO load, or an
 * atomic whose result is kept. This includes the compare-and-swap loop that adds half-precision
 * values atomically, which cannot be distinguished from a spin lock. */
static bool sees_others(const struct sass_instruction *now) {
    return (sass_is(now, "LDG LD") && (sass_has(now, "STRONG") || sass_has(now, "MMIO"))) ||
           (sass_is(now, "ATOM ATOMG") && now->operands[0].kind == OPERAND_REGISTER);
}

/* Returns whether the loop from `first` to `last` may be polling memory. Besides the instructions
 * that sees_others accepts, a plain load observes concurrent writes if it follows a fence or a
 * barrier. A barrier counts only in a loop that stores nothing, because there the barrier can have
 * no other purpose. */
static bool polls(const struct sass_instruction *first, const struct sass_instruction *last,
                  bool may_call_poller) {
    bool loads = false;
    bool stores = false;
    bool has_fence = false;
    bool has_barrier = false;
    for (const struct sass_instruction *now = first; now <= last; now++) {
        if (sees_others(now) || (may_call_poller && sass_is(now, "CALL"))) {
            return true;
        }
        loads |= sass_is(now, "LDG LD CALL");
        stores |= sass_is(now, "STG ST STS STSM LDGSTS RED REDG ATOM*");
        has_fence |= sass_is(now, "MEMBAR CCTL NANOSLEEP");
        has_barrier |= sass_is(now, "BAR");
    }
    return loads && (has_fence || (has_barrier && !stores));
}

bool sass_may_wait(const struct sass_code *code) {
    bool has_poller = false;
    for (size_t i = 0; i < code->count; i++) {
        has_poller |= sees_others(&code->instructions[i]);
    }
    for (size_t i = 0; i < code->count; i++) {
        const struct sass_instruction *now = &code->instructions[i];
        size_t target = 0;
        for (const char *rest = NULL;
             sass_is(now, "BRA BRX BRXU") && sass_next_target(code, now, &rest, &target);) {
            if (target != SIZE_MAX && polls(&code->instructions[target], now, has_poller)) {
                return true;
            }
        }
    }
    return false;
}
