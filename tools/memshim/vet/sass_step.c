#include "tools/memshim/vet/sass_step.h"
#include "tools/memshim/vet/sass_spread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The constant banks that hold the kernel's parameters, the compiler's literals and the addresses
 * of symbols. */
enum { PARAMETER_BANK = 0, LITERAL_BANK = 2, SYMBOL_BANK = 4 };

/* Classes of opcodes, as lists for sass_is. `without_result` write no register. `computing` derive
 * their results from their sources alone. `from_shared` read shared memory or are matrix
 * operations, and their results count as loaded. `accesses` may access global memory. */
static const char without_result[] =
    "NOP BAR BSSY BSYNC BREAK WARPSYNC ENDCOLLECTIVE YIELD MEMBAR ERRBAR CGAERRBAR DEPBAR "
    "LDGDEPBAR "
    "NANOSLEEP FENCE WARPGROUP ISETP UISETP FSETP UFSETP DSETP HSETP2 PLOP3 UPLOP3 FCHK R2P UR2UP "
    "STS "
    "STSM ARRIVES UCGABAR_* USETMAXREG ACQBULK PREEXIT UTMACMDFLUSH";
static const char computing[] =
    "FADD* FMUL* FFMA* FMNMX* FSET FSWZADD MUFU FRND F2F* F2I* I2F* I2I* HADD2 HMUL2 HFMA2 HMNMX2 "
    "HSET2 "
    "DADD DMUL DFMA PRMT IABS FLO POPC BREV BMSK SGXT P2R P2UR VOTE* REDUX CREDUX MATCH B2R IDP "
    "VABSDIFF* LEPC QSPC ELECT VIADDMNMX VIMNMX3 VHMNMX LOP3 SHF BMOV VIRTCOUNT";
static const char from_shared[] = "LDS LDSM ATOMS SYNCS HMMA IMMA DMMA QMMA HGMMA MOVM";
static const char accesses[] = "LDG LD LDGSTS CCTL STG ST ATOM ATOMG RED REDG";

void sass_refuse(struct machine *machine, const char *reason) {
    if (machine->verdict.reach != REACH_UNBOUNDED) {
        machine->verdict.reach = REACH_UNBOUNDED;
        snprintf(machine->verdict.reason, sizeof machine->verdict.reason, "%s, at %.70s", reason,
                 machine->now->text);
    }
}

static struct value read_cell(const struct machine *machine, size_t index) {
    const struct cell *cell = &machine->cells[index];
    return cell->split == machine->now->guard + 1 ? cell->when[!machine->now->is_negated]
                                                  : cell_value(cell);
}

static void write_cell(struct machine *machine, size_t index, struct value value) {
    struct cell *cell = &machine->cells[index];
    int split = machine->now->guard + 1;
    if (split == 0 || cell->split != split) {
        struct value other = split == 0 ? value : cell_value(cell);
        *cell = (struct cell){{other, other}, split};
    }
    cell->when[!machine->now->is_negated] = value;
}

/* Returns the low half (word 0) or the high half (word 1) of the sum in an operand's brackets. */
static struct value read_sum(const struct machine *machine, const struct operand *operand,
                             int word) {
    struct value sum = value_of_number(word == 0 ? (uint32_t)operand->number : 0);
    for (size_t i = 0; i < COUNT(operand->registers); i++) {
        if (operand->registers[i] != NONE && !(word > 0 && operand->is_narrow[i])) {
            sum = value_add(sum,
                            read_cell(machine, (size_t)(operand->registers[i] + word) % REGISTERS));
        }
    }
    return sum;
}

/* Returns the value at a byte offset in constant bank 0. The kernel's parameters start at an offset
 * that depends on the architecture. The driver's own values come before them, including the bases
 * of shared and local memory and the initial stack pointer. */
static struct value read_parameter(int architecture, int64_t offset) {
    int64_t first = architecture < 90 ? 0x160 : architecture < 100 ? 0x210 : 0x380;
    if (offset >= first) {
        uint64_t bit = word_bit((uint64_t)(offset - first) / 8);
        return offset % 4 != 0
                   ? PLAIN_VALUE
                   : (struct value){offset % 8 == 0 ? bit : 0, offset % 8 == 4 ? bit : 0, 0,
                                    IS_PARAMETER | IS_VARYING, 0};
    }
    if (offset == (architecture < 100 ? 0x28 : 0x37c)) {
        return (struct value){.flags = IS_STACK};
    }
    return architecture < 100 && offset >= 0x18 && offset < 0x28
               ? (struct value){.flags = IS_WINDOW | IS_VARYING}
               : PLAIN_VALUE;
}

static struct value read_constant(const struct machine *machine, const struct operand *operand,
                                  int word) {
    struct value place =
        value_add(read_sum(machine, operand, 0), value_of_number(4 * (uint32_t)word));
    bool is_known = !(place.flags & IS_VARYING);
    switch (operand->bank) {
    case PARAMETER_BANK:
        return is_known ? read_parameter(machine->target.architecture, place.number)
                        : (struct value){EVERY_WORD, EVERY_WORD, 0, IS_PARAMETER | IS_VARYING, 0};
    case LITERAL_BANK:
        return (struct value){.flags = IS_BASELESS | IS_VARYING | IS_LITERAL};
    case SYMBOL_BANK:
        return (struct value){
            .flags = IS_VARYING | (is_known && (place.number & ~7U) == machine->target.assert_offset
                                       ? IS_ASSERT
                                       : IS_VARIABLE)};
    default:
        return LOADED_VALUE;
    }
}

struct value sass_read(const struct machine *machine, const struct operand *operand, int word) {
    struct value value = PLAIN_VALUE;
    if (operand->kind == OPERAND_REGISTER) {
        value = read_cell(machine, (size_t)(operand->registers[0] + word) % REGISTERS);
    } else if (operand->kind == OPERAND_NUMBER) {
        value = value_of_number((uint32_t)(operand->number >> (word > 0 ? 32 : 0)));
    } else if (operand->kind == OPERAND_CONSTANT) {
        value = read_constant(machine, operand, word);
    } else if (operand->kind == OPERAND_SYMBOL) {
        value = (struct value){.flags = IS_VARIABLE | IS_VARYING};
    } else if (operand->kind == OPERAND_WINDOW) {
        value = (struct value){.flags = IS_WINDOW | IS_VARYING};
    }
    return operand->is_altered && !value_is_number(value, 0) ? value_mix(value) : value;
}

static bool has_wide_type(const struct sass_instruction *now) {
    return sass_has(now, "F64") || sass_has(now, "S64") || sass_has(now, "U64");
}

/* Returns the number of registers that the instruction writes, or that a store reads. In a
 * conversion's opcode, the first type modifier is the type of the result. */
static int width_of(const struct sass_instruction *now) {
    const char *modifiers = strchr(now->opcode, '.');
    if (sass_is(now, "HGMMA")) {
        const char *columns = strchr(modifiers, 'x');
        return columns != NULL
                   ? (int)(strtoul(columns + 1, NULL, 10) % 512) / (sass_has(now, "F32") ? 2 : 4)
                   : REGISTERS;
    }
    if (sass_is(now, "HMMA IMMA DMMA QMMA")) {
        return (sass_has(now, "F16") && !sass_has(now, "F32")) || sass_has(now, "8816") ? 2 : 4;
    }
    if (sass_is(now, "LDSM")) {
        return sass_has(now, "4") ? 4 : 1 + sass_has(now, "2");
    }
    if (sass_is_either(now, "F2F I2F FRND")) {
        return 1 + (strncmp(modifiers, ".F64.", 5) == 0);
    }
    bool is_wide = sass_has(now, "64") || sass_has(now, "WIDE") ||
                   sass_is_either(now, "DADD DMUL DFMA LEPC") ||
                   (sass_is(now, "CS2R CS2UR") && !sass_has(now, "32")) ||
                   (sass_is_either(now, "F2I") && (sass_has(now, "S64") || sass_has(now, "U64"))) ||
                   (sass_is_either(now, "ATOM* RED* IMNMX VIMNMX") && has_wide_type(now));
    return sass_has(now, "256") ? 8 : sass_has(now, "128") ? 4 : 1 + is_wide;
}

static struct value whole_stack(const struct machine *machine) {
    struct value all = {.flags = IS_VARYING};
    for (size_t index = STRAY_CELL; index < machine->cell_count; index++) {
        all = value_join(all, cell_value(&machine->cells[index]));
    }
    return all;
}

/* Returns the index of the cell for a word at a stack address, or STRAY_CELL if the address is
 * unknown or outside the tracked stack. */
static size_t stack_cell(const struct machine *machine, const struct operand *address, int word) {
    struct value place = read_sum(machine, address, 0);
    size_t depth = -((place.number & ~3U) + 4 * (uint32_t)word) / 4;
    return (place.flags & (IS_STACK | IS_VARYING)) == IS_STACK && depth > 0 &&
                   STRAY_CELL + depth < machine->cell_count
               ? STRAY_CELL + depth
               : STRAY_CELL;
}

static void store_stray(struct machine *machine, struct value value) {
    struct cell *stray = &machine->cells[STRAY_CELL];
    stray->when[0] = stray->when[1] = value_join(stray->when[0], value);
}

static void store_to_stack(struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    bool is_partial =
        sass_has(now, "U8") || sass_has(now, "S8") || sass_has(now, "U16") || sass_has(now, "S16");
    for (int word = 0; word < width_of(now); word++) {
        size_t index = stack_cell(machine, &now->operands[0], word);
        struct value value = sass_read(machine, &now->operands[1], word);
        if (index == STRAY_CELL) {
            store_stray(machine, is_partial ? value_mix(value) : value);
        } else {
            write_cell(machine, index,
                       is_partial ? value_mix(value_join(value, read_cell(machine, index)))
                                  : value);
        }
    }
}

static struct value load_from_stack(const struct machine *machine, int word) {
    size_t index = stack_cell(machine, &machine->now->operands[1], word);
    struct value stray = cell_value(&machine->cells[STRAY_CELL]);
    return index == STRAY_CELL         ? whole_stack(machine)
           : value_is_number(stray, 0) ? read_cell(machine, index)
                                       : value_join(read_cell(machine, index), stray);
}

/* Checks one address, and lowers the verdict if the address is not a parameter or a module variable
 * plus an acceptable offset. A generic address in shared or local memory is always acceptable, but
 * a write through it may change the stack. */
static void judge_address(struct machine *machine, const struct operand *address, bool writes) {
    struct value low = read_sum(machine, address, 0);
    struct value high = read_sum(machine, address, 1);
    uint64_t words = low.low_words & high.high_words;
    if (high.flags & IS_WINDOW && writes) {
        store_stray(machine, LOADED_VALUE);
    }
    if ((high.flags & (BASES | IS_BASELESS | IS_LOADED)) == IS_WINDOW) {
        return;
    }
    uint32_t taints = (low.flags | high.flags) & TAINTS;
    if (low.spread <= MOST_INDEX_BYTES && !(low.flags & (IS_SIGNED | IS_CARRY)) &&
        high.spread == 0) {
        machine->verdict.index_bytes = MAX(machine->verdict.index_bytes, (uint32_t)low.spread);
        taints = 0;
    }
    if (taints & IS_LOADED) {
        sass_refuse(machine, high.flags & IS_BASELESS
                                 ? "uses a pointer that it loads from memory"
                                 : "adds a loaded value to an address without scaling it");
    } else if (high.flags & (IS_BASELESS | IS_LITERAL) ||
               (words == 0 && !(high.flags & IS_VARIABLE))) {
        sass_refuse(machine, "uses an address that is not a pointer parameter plus an offset");
    } else if (taints & IS_INDEX && machine->verdict.reach == REACH_BOUNDED) {
        machine->verdict.reach = REACH_INDEXED;
        strcpy(machine->verdict.reason, INDEXED_REASON);
    }
}

/* Checks the instruction's last address operand. LDGSTS has two addresses, of which the second is
 * the global address. */
static void judge_access(struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    for (size_t i = now->count; i-- > 0;) {
        if (now->operands[i].kind == OPERAND_ADDRESS) {
            judge_address(machine, &now->operands[i], !sass_is(now, "LD* CCTL"));
            return;
        }
    }
}

static struct value mix_sources(const struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    bool is_wide = sass_is_either(now, "F2I") ? sass_has(now, "F64")
                   : sass_is_either(now, "I2F")
                       ? sass_has(now, "S64") || sass_has(now, "U64")
                       : (has_wide_type(now) && !sass_is_either(now, "SHF")) ||
                             sass_is_either(now, "DADD DMUL DFMA");
    struct value all = {0};
    for (size_t i = 0; i + 1 < now->count; i++) {
        all = value_join(all, value_join(SOURCE(i, 0), SOURCE(i, is_wide)));
    }
    return value_mix(all);
}

static struct value with_carry(const struct machine *machine, struct value value) {
    return sass_has(machine->now, "X") ? value_add(value, (struct value){.flags = IS_VARYING})
                                       : value;
}

/* Adds the sources. Adding a register to itself counts as scaling that register. */
static struct value add_sources(const struct machine *machine, int word) {
    const struct operand *sources = machine->now->operands + 1;
    struct value sum = {0};
    for (size_t i = 0; i + 1 < machine->now->count; i++) {
        unsigned times = 0;
        for (size_t j = 0; j + 1 < machine->now->count; j++) {
            times += sources[j].kind == OPERAND_REGISTER && !sources[j].is_altered &&
                     sources[j].registers[0] == sources[i].registers[0];
        }
        sum = value_add(sum, times > 1 ? value_scale(SOURCE(i, word)) : SOURCE(i, word));
    }
    return with_carry(machine, sum);
}

static struct value multiply_and_add(const struct machine *machine, int word) {
    struct value product = value_multiply(SOURCE(0, 0), SOURCE(1, 0));
    bool is_high = word > 0 || sass_has(machine->now, "HI");
    product = is_high && !value_is_number(product, 0) ? value_mix(product) : product;
    return with_carry(machine, value_add(product, SOURCE(2, is_high)));
}

/* LEA shifts its first source left by its last source, and adds its second source. In the form with
 * five operands, the third source is the high half of the first. LEA.HI without a carry (.X) does
 * not count as scaling, because the compiler uses that form as a right shift. */
static struct value shift_and_add(const struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    struct value shifted = now->count > 4 ? value_join(SOURCE(0, 0), SOURCE(2, 0)) : SOURCE(0, 0);
    bool scales = !value_is_number(SOURCE(now->count - 2, 0), 0) &&
                  (!sass_has(now, "HI") || sass_has(now, "X"));
    return value_add(SOURCE(1, 0), scales ? value_scale(shifted) : value_mix(shifted));
}

/* Returns whether the current LOP3 is an AND that clears at most the low 8 bits. Such a mask aligns
 * a pointer, and the result keeps the pointer's base. */
static bool aligns(const struct machine *machine) {
    struct value mask = SOURCE(1, 0);
    return machine->now->count > 4 && value_is_number(SOURCE(3, 0), 0xc0) &&
           value_is_number(mask, mask.number) && mask.number >= 0xffffff00;
}

static struct value compute(const struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    if (sass_is_either(now, "SHF") && sass_has(now, "L") && !sass_has(now, "W") &&
        !value_is_number(SOURCE(1, 0), 0)) {
        return value_scale(mix_sources(machine));
    }
    if (sass_is_either(now, "LOP3") && aligns(machine)) {
        uint64_t spread = SOURCE(0, 0).spread != 0 ? ~SOURCE(1, 0).number : 0;
        return value_add(SOURCE(0, 0), (struct value){.flags = IS_VARYING, .spread = spread});
    }
    /* The compiler uses "HFMA2 Rd, -RZ, RZ, a, b" to load a 32-bit constant, whose halves nvdisasm
     * prints as the half-precision numbers a and b. */
    if (sass_is(now, "HFMA2") && strstr(now->text, "-RZ, RZ, ") != NULL &&
        now->operands[3].kind == OPERAND_OTHER) {
        return strcmp(strstr(now->text, "-RZ, RZ, "), "-RZ, RZ, 0, 0") == 0 ? (struct value){0}
               : strstr(now->text, "RZ, 0, ") != NULL && strstr(now->text, "e-0") != NULL
                   ? PLAIN_VALUE
                   : (struct value){.flags = IS_BASELESS | IS_VARYING | IS_LITERAL};
    }
    return mix_sources(machine);
}

static struct value evaluate(struct machine *machine, int word) {
    const struct sass_instruction *now = machine->now;
    if (sass_is_either(now, "MOV R2UR S2R S2UR CS2R CS2UR SHFL")) {
        return SOURCE(0, word);
    }
    if (sass_is_either(now, "LDC LDCU")) {
        bool is_partial = strchr(now->opcode, '.')[1] != '\0' && width_of(now) == 1;
        return is_partial ? value_mix(SOURCE(0, 0)) : SOURCE(0, word);
    }
    if (sass_is_either(now, "SEL FSEL IMNMX VIMNMX")) {
        return value_join(SOURCE(0, word), SOURCE(1, word));
    }
    if (sass_is_either(now, "IADD IADD3 VIADD")) {
        return add_sources(machine, word);
    }
    if (sass_is_either(now, "IMAD")) {
        return multiply_and_add(machine, word);
    }
    if (sass_is_either(now, "LEA") && now->count >= 4) {
        return shift_and_add(machine);
    }
    if (sass_is_either(now, computing)) {
        return compute(machine);
    }
    if (sass_is(now, "LDL")) {
        return load_from_stack(machine, word);
    }
    if (!sass_is(now, from_shared) && !sass_is(now, accesses)) {
        sass_refuse(machine, sass_is(now, "UTMA*") ? "uses a tensor map"
                                                   : "has an instruction that is not understood");
    }
    return LOADED_VALUE;
}

/* Merges the two cases of each cell that is split on a predicate that the current instruction may
 * overwrite. */
static void forget_splits(struct machine *machine) {
    for (size_t index = 0; index < machine->cell_count; index++) {
        struct cell *cell = &machine->cells[index];
        if (cell->split != 0 && machine->now->predicates >> (cell->split - 1) & 1) {
            *cell = (struct cell){{cell_value(cell), cell_value(cell)}, 0};
        }
    }
}

void sass_step(struct machine *machine) {
    const struct sass_instruction *now = machine->now;
    if (sass_is(now, accesses)) {
        judge_access(machine);
    }
    if (sass_is(now, "STL")) {
        store_to_stack(machine);
    } else if (!sass_is(now, without_result)) {
        int width = width_of(now);
        struct value results[4];
        for (int word = 0; word < MIN(MAX(width, 1), 4); word++) {
            results[word] = sass_narrow_spread(machine, word, evaluate(machine, word));
        }
        for (int word = 0; word < width && now->operands[0].kind == OPERAND_REGISTER; word++) {
            write_cell(machine, (size_t)(now->operands[0].registers[0] + word) % REGISTERS,
                       word < 4 ? results[word] : LOADED_VALUE);
        }
    }
    if ((now->predicates & ~(1U << 7 | 1U << 15)) != 0) {
        forget_splits(machine);
    }
}
