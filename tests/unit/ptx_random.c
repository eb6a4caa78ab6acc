/* A differential test of the PTX analysis. It generates small random programs, and runs each in an
 * interpreter to check that a program judged to be bounded stays within its tensors.
 *
 * The tensors are far apart. Loads from global memory return values that lead outside the kernel's
 * tensors, whether the program uses them as pointers or as offsets. */
#include "core/kernels/ptx.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    PROGRAMS = 30000,
    RUNS = 8,
    MOST_STEPS = 100,
    LENGTH = 12,
    REGISTERS = 8,
    POINTERS = 3,
    PREDICATES = 2
};

#define SPACING (UINT64_C(1) << 56)

enum operation {
    MOVE,
    ADD,
    SUBTRACT,
    SHIFT,
    MULTIPLY_ADD,
    MASK,
    SELECT,
    REJOIN_HALVES,
    COMPARE,
    LOAD,
    STORE,
    LOAD_SHARED,
    STORE_SHARED,
    BRANCH,
    OPERATIONS
};

struct step {
    enum operation operation;
    unsigned to, a, b, predicate, guard; /* a guard of PREDICATES or more means no guard */
};

static unsigned draw(uint64_t *state, unsigned limit) {
    *state = hash_mix(*state, 0x51ed);
    return (unsigned)(*state >> 20) % limit;
}

static int print_step(char *out, struct step s, unsigned at) {
    static const char *const plain[OPERATIONS] = {
        [ADD] = "add.s64", [SUBTRACT] = "sub.s64", [MASK] = "and.b64"};
    int n = sprintf(out, "L%u: ", at);
    n += s.guard < PREDICATES ? sprintf(out + n, "@%%p%u ", s.guard) : 0;
    switch (s.operation) {
    case MOVE:
        return n + sprintf(out + n, "mov.b64 %%r%u, %%r%u;\n", s.to, s.a);
    case SHIFT:
        return n + sprintf(out + n, "shr.u64 %%r%u, %%r%u, 1;\n", s.to, s.a);
    case MULTIPLY_ADD:
        return n + sprintf(out + n, "mad.lo.s64 %%r%u, %%r%u, 1, %%r%u;\n", s.to, s.a, s.b);
    case SELECT:
        return n + sprintf(out + n, "selp.b64 %%r%u, %%r%u, %%r%u, %%p%u;\n", s.to, s.a, s.b,
                           s.predicate);
    case REJOIN_HALVES:
        return n + sprintf(out + n,
                           "mov.b64 {%%l%u, %%h%u}, %%r%u; mov.b64 %%r%u, {%%l%u, %%h%u};\n", at,
                           at, s.a, s.to, at, at);
    case COMPARE:
        return n + sprintf(out + n, "setp.lt.u64 %%p%u, %%r%u, %%r%u;\n", s.predicate, s.a, s.b);
    case LOAD:
        return n + sprintf(out + n, "ld.global.b64 %%r%u, [%%r%u];\n", s.to, s.a);
    case STORE:
        return n + sprintf(out + n, "st.global.b64 [%%r%u], %%r%u;\n", s.a, s.b);
    case LOAD_SHARED:
        return n + sprintf(out + n, "ld.shared.b64 %%r%u, [slot];\n", s.to);
    case STORE_SHARED:
        return n + sprintf(out + n, "st.shared.b64 [slot], %%r%u;\n", s.a);
    case BRANCH:
        return n + sprintf(out + n, "bra L%u;\n", s.to + s.predicate);
    default:
        return n +
               sprintf(out + n, "%s %%r%u, %%r%u, %%r%u;\n", plain[s.operation], s.to, s.a, s.b);
    }
}

/* Generates a program, both as `steps` and as PTX `text`. The first registers hold the pointers,
 * and the others start as small numbers. Most results go to the last three registers, since
 * otherwise few programs would be bounded. */
static void make(struct step *steps, char *text, uint64_t *state) {
    text += sprintf(text,
                    ".entry k(.param .u64 .ptr a0, .param .u64 .ptr a1, .param .u64 .ptr a2) {\n");
    for (unsigned i = 0; i < REGISTERS; i++) {
        text += i < POINTERS ? sprintf(text, "ld.param.u64 %%r%u, [a%u];\n", i, i)
                             : sprintf(text, "mov.b64 %%r%u, %u;\n", i, i);
    }
    text += sprintf(text, "setp.lt.u64 %%p0, 0, 1; setp.lt.u64 %%p1, 1, 0;\n");
    for (unsigned at = 0; at < LENGTH; at++) {
        struct step step = {draw(state, OPERATIONS), REGISTERS - 1 - draw(state, 3),
                            draw(state, REGISTERS),  draw(state, REGISTERS),
                            draw(state, PREDICATES), draw(state, 3 * PREDICATES)};
        step.to = draw(state, 8) == 0 ? draw(state, REGISTERS) : step.to;
        step.guard = step.operation == REJOIN_HALVES ? PREDICATES : step.guard;
        step.a = (step.operation == LOAD || step.operation == STORE) && draw(state, 4) > 0
                     ? draw(state, POINTERS)
                     : step.a;
        steps[at] = step;
        text += print_step(text, step, at);
    }
    sprintf(text, "ret; }");
}

struct trace {
    bool has_escaped, has_stored;
};

static void note_access(struct trace *trace, uint64_t address, bool writes) {
    uint64_t tensor = (address + SPACING / 2) / SPACING / 16;
    uint64_t distance = address - 16 * tensor * SPACING;
    trace->has_escaped |=
        tensor < 1 || tensor > POINTERS || MIN(distance, -distance) >= SPACING / 4;
    trace->has_stored |= writes;
}

static uint64_t compute(struct step s, uint64_t a, uint64_t b, bool predicate) {
    switch (s.operation) {
    case ADD:
    case MULTIPLY_ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case SHIFT:
        return a >> 1;
    case MASK:
        return a & b;
    case SELECT:
        return predicate ? a : b;
    default:
        return a;
    }
}

/* Interprets a program. The run stops once a value that comes from neither a pointer nor memory
 * exceeds 32 bits, because the analysis is not required to foresee such offsets. */
static struct trace run(const struct step *steps, uint64_t state) {
    uint64_t r[REGISTERS];
    bool p[] = {true, false};
    bool is_number[REGISTERS];
    uint64_t shared = 0;
    struct trace trace = {0};
    for (unsigned i = 0; i < REGISTERS; i++) {
        r[i] = i < POINTERS ? 16 * (i + 1) * SPACING : i;
        is_number[i] = i >= POINTERS;
    }
    for (unsigned at = 0, count = 0; at < LENGTH && count < MOST_STEPS; count++) {
        struct step s = steps[at++];
        if (s.guard < PREDICATES && !p[s.guard]) {
            continue;
        }
        if (s.operation == LOAD || s.operation == STORE) {
            note_access(&trace, r[s.a], s.operation == STORE);
        }
        if (s.operation == LOAD || s.operation == LOAD_SHARED) {
            r[s.to] = s.operation == LOAD ? draw(&state, 3) * 72 * SPACING : shared;
            is_number[s.to] = false;
        } else if (s.operation == STORE_SHARED) {
            shared = r[s.a];
        } else if (s.operation == COMPARE) {
            p[s.predicate] = r[s.a] < r[s.b];
        } else if (s.operation == BRANCH) {
            at = s.to + s.predicate;
        } else if (s.operation != STORE) {
            bool has_one_source =
                s.operation == MOVE || s.operation == SHIFT || s.operation == REJOIN_HALVES;
            bool is_result_number = s.operation == SELECT
                                        ? is_number[p[s.predicate] ? s.a : s.b]
                                        : is_number[s.a] && (has_one_source || is_number[s.b]);
            r[s.to] = compute(s, r[s.a], r[s.b], p[s.predicate]);
            is_number[s.to] = is_result_number;
            if (is_result_number && MIN(r[s.to], -r[s.to]) >> 32 != 0) {
                break;
            }
        }
    }
    return trace;
}

Test(ptx_random, a_bounded_program_stays_in_its_tensors) {
    unsigned bounded = 0;
    unsigned escaped = 0;
    for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
        struct step steps[LENGTH];
        char text[2048];
        uint64_t state = seed;
        make(steps, text, &state);
        struct verdict verdict = ptx_judge((struct bytes){text, strlen(text)}, "k");
        bool has_stored = false;
        for (unsigned i = 0; i < RUNS; i++) {
            struct trace trace = run(steps, state + i);
            escaped += trace.has_escaped;
            has_stored |= trace.has_stored;
            if (verdict.reach == REACH_BOUNDED && trace.has_escaped) {
                cr_assert_fail("seed %" PRIu64 ":\n%s", seed, text);
            }
        }
        bounded += verdict.reach == REACH_BOUNDED && has_stored;
    }
    cr_assert(bounded > PROGRAMS / 10 && escaped > PROGRAMS * RUNS / 20, "%u bounded, %u escaped",
              bounded, escaped);
}
