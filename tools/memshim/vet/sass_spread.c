#include "tools/memshim/vet/sass_spread.h"

#include <string.h>

static bool is_constant(struct value value) {
    return value_is_number(value, value.number);
}

static uint64_t unsigned_spread(struct value value) {
    return value.flags & (IS_SIGNED | IS_CARRY) ? ANY_SPREAD : value.spread;
}

static uint64_t times(struct value value, uint64_t factor) {
    return MIN(unsigned_spread(value) * factor, ANY_SPREAD);
}

static uint64_t shifted_left(struct value value, struct value bits) {
    return is_constant(bits) && bits.number < 32 ? times(value, UINT64_C(1) << bits.number)
                                                 : ANY_SPREAD;
}

/* Returns the spread of the high half of a 64-bit result. If the low half's spread is small and
 * `high` has none, loaded values change the high half only through a carry. The low half's spread
 * already covers that carry, so the high half's spread is 0. */
static uint64_t of_high_half(uint64_t low_spread, struct value high) {
    return low_spread <= MOST_INDEX_BYTES && high.spread == 0 ? 0 : ANY_SPREAD;
}

/* Returns the spread of an IMAD. A signed IMAD.WIDE sign-extends its factors to 64 bits, so a
 * signed factor does not wrap around. */
static uint64_t of_multiply_and_add(const struct machine *machine, int word) {
    const struct sass_instruction *now = machine->now;
    bool is_second_constant = is_constant(SOURCE(1, 0));
    struct value factor = SOURCE(is_second_constant, 0);
    struct value other = SOURCE(!is_second_constant, 0);
    if (sass_has(now, "HI") || !is_constant(factor)) {
        return ANY_SPREAD;
    }
    if (sass_has(now, "WIDE") && !sass_has(now, "U32")) {
        other.flags &= ~(uint32_t)IS_SIGNED;
    }
    uint64_t product = times(other, factor.number);
    return word > 0 ? of_high_half(product, SOURCE(2, 1)) : product + SOURCE(2, 0).spread;
}

/* Returns the spread of an LEA, which shifts its first source left by its last source and adds its
 * second source. In the form with five operands, the third source is the high half of the first. */
static uint64_t of_shift_and_add(const struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    uint64_t shifted = shifted_left(SOURCE(0, 0), SOURCE(now->count - 2, 0));
    if (!sass_has(now, "HI")) {
        return shifted + SOURCE(1, 0).spread;
    }
    bool is_high_plain = now->count == 4 || unsigned_spread(SOURCE(2, 0)) == 0;
    return sass_has(now, "X") && is_high_plain ? of_high_half(shifted, SOURCE(1, 0)) : ANY_SPREAD;
}

/* Returns the spread of an SHF. This funnel shift treats its first and third sources as the low and
 * high halves of a 64-bit number, and yields one half of the shifted number. */
static uint64_t of_shift(const struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    struct value low = SOURCE(0, 0);
    struct value bits = SOURCE(1, 0);
    struct value high = SOURCE(2, 0);
    if (!is_constant(bits) || bits.number >= 32 || sass_has(now, "W")) {
        return ANY_SPREAD;
    }
    bool is_high = sass_has(now, "HI");
    if (sass_has(now, "L")) {
        uint64_t shifted = shifted_left(low, bits);
        return !is_high                     ? shifted
               : unsigned_spread(high) == 0 ? of_high_half(shifted, high)
                                            : ANY_SPREAD;
    }
    return is_high && sass_has(now, "U32") ? (unsigned_spread(high) >> bits.number) + 1
                                           : ANY_SPREAD;
}

/* Returns the spread of a PRMT whose third source is zero. Each hexadecimal digit of the selector
 * chooses one byte of the result. A digit with the bit of value 4 set takes its byte from the third
 * source, so that byte is zero. */
static uint64_t of_byte_selection(const struct machine *machine) {
    struct value selector = SOURCE(1, 0);
    if (strchr(machine->now->opcode, '.')[1] != '\0' || !is_constant(selector) ||
        !value_is_number(SOURCE(2, 0), 0)) {
        return ANY_SPREAD;
    }
    uint64_t mask = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        mask |= selector.number >> 4 * byte & 4 ? 0 : UINT64_C(0xff) << 8 * byte;
    }
    return mask;
}

/* Returns a bound on the spread of one word of the current instruction's result. The bound is
 * ANY_SPREAD unless the instruction is a narrow load, a mask, a shift or a multiplication by a
 * constant. */
static uint64_t of_result(const struct machine *machine, int word) {
    enum { FIRST_AND_SECOND = 0xc0 }; /* LOP3's truth table for a & b */
    const struct sass_instruction *now = machine->now;
    if (sass_is(now, "LD LDG LDS LDL")) {
        return sass_has(now, "U8") || sass_has(now, "S8")     ? UINT8_MAX
               : sass_has(now, "U16") || sass_has(now, "S16") ? UINT16_MAX
                                                              : ANY_SPREAD;
    }
    if (now->count < 4) {
        return ANY_SPREAD;
    }
    if (sass_is_either(now, "IMAD")) {
        return of_multiply_and_add(machine, word);
    }
    if (word > 0) {
        return ANY_SPREAD;
    }
    if (sass_is_either(now, "LOP3") && now->count > 4 &&
        value_is_number(SOURCE(3, 0), FIRST_AND_SECOND) && is_constant(SOURCE(1, 0))) {
        return SOURCE(1, 0).number;
    }
    return sass_is_either(now, "LEA")    ? of_shift_and_add(machine)
           : sass_is_either(now, "SHF")  ? of_shift(machine)
           : sass_is_either(now, "PRMT") ? of_byte_selection(machine)
                                         : ANY_SPREAD;
}

struct value sass_narrow_spread(const struct machine *machine, int word, struct value result) {
    const struct sass_instruction *now = machine->now;
    if (result.spread != 0) {
        result.spread = MIN(result.spread, of_result(machine, word));
        result.flags |= result.spread == 0 ? IS_CARRY : 0;
        result.flags |=
            sass_is(now, "LD*") && (sass_has(now, "S8") || sass_has(now, "S16")) ? IS_SIGNED : 0;
    }
    return result;
}
