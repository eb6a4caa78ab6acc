/* Tests of finding stale words in the parameters of PyTorch's kernels. A stale word looks like a
 * pointer, but is left-over stack data in an unused part of a struct. The structs here have the
 * layouts of PyTorch's headers. */
#include "shim/frameworks/kernels/structs.h"

#include <criterion/criterion.h>
#include <string.h>

#define ADDRESS(n) (UINT64_C(0x7f0000000000) + (n)*MIB)

#define OFFSETS(operands)               \
    struct {                            \
        int32_t dimensions;             \
        uint32_t dividers[25][3];       \
        uint32_t strides[25][operands]; \
    }

struct closure {
    OFFSETS(3) offsets;
    uint64_t data[3];
    uint64_t functors_pointer;
};

struct reduction {
    uint32_t functor_and_configuration[17];
    OFFSETS(1) input;
    OFFSETS(2) outputs;
    uint64_t source, results[2], scratch[3], index, flags;
};

/* Returns a letter for each word of the parameter that looks like a pointer: s if the word is
 * judged stale, and u if it is judged to be used. */
static const char *uses_in(enum operands operands, size_t index, const void *bytes,
                           size_t size_bytes) {
    static char letters[16];
    struct footprint footprint = {.low = ADDRESS(0), .high = ADDRESS(100)};
    footprint_add_words(&footprint, bytes, size_bytes / 8, 5, USES, TRUST_NONE);
    structs_refine(operands, index, bytes, size_bytes, 5, &footprint, 0);
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < footprint.count; i++) {
        const struct touch *touch = &footprint.touches[i];
        cr_assert_eq(touch->is_stale, touch->use.passes == 0);
        cr_assert_eq(touch->is_inside, operands != OPERANDS_UNKNOWN);
        letters[i] = touch->is_stale ? 's' : 'u';
    }
    footprint_destroy(&footprint);
    return letters;
}

static void leave_stale(void *bytes, size_t word) {
    memcpy((char *)bytes + 8 * word, &(uint64_t){ADDRESS(9)}, 8);
}

static struct closure closure(void) {
    struct closure made = {
        {1, {{1000, 103079216, 10}}, {{0}}}, {ADDRESS(1), ADDRESS(2), ADDRESS(3)}, ADDRESS(4)};
    leave_stale(&made, 20);
    leave_stale(&made, 74);
    return made;
}

Test(structs, a_closure_uses_its_operands_and_what_its_functor_holds) {
    struct closure sound = closure();
    cr_assert_str_eq(uses_in(OPERANDS_IN_CLOSURE, 1, &sound, sizeof sound), "ssuuuu");
    cr_assert_str_eq(uses_in(OPERANDS_IN_CLOSURE, 0, &sound, sizeof sound), "uuuuuu");
}

Test(structs, one_that_does_not_look_right_uses_every_word) {
    struct closure odd[] = {closure(), closure(), closure(), closure()};
    odd[0].offsets.dividers[0][1]++;
    odd[1].offsets.dimensions = 0;
    odd[2].offsets.dimensions = 26;
    odd[3].data[1] = 4;
    for (size_t i = 0; i < COUNT(odd); i++) {
        cr_assert_str_eq(uses_in(OPERANDS_IN_CLOSURE, 1, &odd[i], sizeof odd[i]),
                         i < 3 ? "uuuuuu" : "uuuuu");
    }
}

Test(structs, a_reduction_has_no_pointers_before_its_source) {
    struct reduction sum = {.input = {1, {{1, 1, 0}}, {{0}}},
                            .source = ADDRESS(1),
                            .results = {ADDRESS(2)},
                            .scratch = {0, ADDRESS(3)}};
    leave_stale(&sum, 100);
    cr_assert_str_eq(uses_in(OPERANDS_IN_REDUCTION, 0, &sum, sizeof sum), "suuu");
    sum.input.dividers[0][0] = 3;
    cr_assert_str_eq(uses_in(OPERANDS_IN_REDUCTION, 0, &sum, sizeof sum), "uuuu");
}

Test(structs, other_kernels_use_every_word) {
    struct closure sound = closure();
    cr_assert_str_eq(uses_in(OPERANDS_PLAIN, 1, &sound, sizeof sound), "uuuuuu");
    cr_assert_str_eq(uses_in(OPERANDS_UNKNOWN, 1, &sound, sizeof sound), "uuuuuu");
}
