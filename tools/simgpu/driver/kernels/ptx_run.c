/* Executes a parsed PTX kernel, one block at a time. The threads of a block run in lockstep: each
 * instruction runs for all threads before the next starts. A branch must therefore be taken by all
 * threads or by none. A register with the same value in every thread is stored once. */
#include "kernels/numbers.h"
#include "kernels/ptx_code.h"

/* With SIMGPU_DATA=0, a launch of more than LARGE_BLOCKS blocks moves no data (see ptx_run).
 * MAP_BOX_WORD is the word of a tensor map in which cuTensorMapEncodeTiled stores the box's
 * width. */
enum { LARGE_BLOCKS = 256, MAP_BOX_WORD = 6 };

/* The range of addresses that one instruction has accessed, and that has not yet been checked and
 * charged. Consecutive accesses are merged, so that the checks run once for the whole range. */
struct stretch {
    uint64_t start, end;
};

struct machine {
    const struct ptx_kernel *kernel;
    const struct ptx_launch *launch;
    unsigned threads;
    /* No data is moved, and a stretch also covers the bytes between accesses. */
    bool only_measures;
    bool saw_made_up;
    bool varies[MOST_REGISTERS];
    uint64_t registers[MOST_REGISTERS][MOST_THREADS];
    unsigned running, active_count;
    bool has_returned[MOST_THREADS];
    uint16_t active[MOST_THREADS];
    char shared[SHARED_BYTES];
    struct stretch stretches[MOST_INSTRUCTIONS];
};

static uint64_t value_in(const struct machine *machine, uint8_t number, unsigned thread) {
    return machine->registers[number][machine->varies[number] ? thread : 0];
}

static uint64_t *spread(struct machine *machine, uint8_t number) {
    uint64_t *values = machine->registers[number];
    for (unsigned thread = 1; !machine->varies[number] && thread < machine->threads; thread++) {
        values[thread] = values[0];
    }
    machine->varies[number] = true;
    return values;
}

static void choose_active(struct machine *machine, const struct instruction *at) {
    machine->active_count = 0;
    if (!machine->varies[at->guard] &&
        (value_in(machine, at->guard, 0) != 0) == at->guard_is_negated) {
        return;
    }
    for (unsigned thread = 0; thread < machine->threads; thread++) {
        machine->active[machine->active_count] = (uint16_t)thread;
        machine->active_count +=
            !machine->has_returned[thread] &&
            (value_in(machine, at->guard, thread) != 0) != at->guard_is_negated;
    }
}

#define FOR_EACH_RESULT(expression)                               \
    for (unsigned i = 0; i < count; i++) {                        \
        __attribute__((unused)) uint64_t a = from[0][i & any[0]]; \
        __attribute__((unused)) uint64_t b = from[1][i & any[1]]; \
        __attribute__((unused)) uint64_t c = from[2][i & any[2]]; \
        results[i] = (expression)&width;                          \
    }                                                             \
    break

static uint64_t parameter_at(const struct machine *machine, const struct instruction *at,
                             uint64_t offset) {
    uint64_t value = 0;
    memcpy(&value, machine->launch->arguments + offset + at->offset, at->element_bytes);
    return value;
}

static void calculate(const struct machine *machine, const struct instruction *at, unsigned count,
                      uint64_t *restrict results) {
    const uint64_t width = UINT64_MAX >> (64 - 8 * at->element_bytes);
    const uint64_t *from[3];
    unsigned any[3];
    for (size_t i = 0; i < COUNT(from); i++) {
        from[i] = machine->registers[at->operands[i + 1]];
        any[i] = machine->varies[at->operands[i + 1]] ? UINT32_MAX : 0;
    }
    switch (at->opcode) {
    case MOVE:
        FOR_EACH_RESULT(a);
    case ADD:
        FOR_EACH_RESULT(a + b);
    case MULTIPLY:
        FOR_EACH_RESULT(a * b);
    case MULTIPLY_ADD:
        FOR_EACH_RESULT(a * b + c);
    case SHIFT_LEFT:
        FOR_EACH_RESULT(b < 64 ? a << b : 0);
    case SHIFT_RIGHT:
        FOR_EACH_RESULT(b < 64 ? a >> b : 0);
    case AND:
        FOR_EACH_RESULT(a & b);
    case IS_EQUAL:
        FOR_EACH_RESULT(a == b);
    case IS_UNEQUAL:
        FOR_EACH_RESULT(a != b);
    case IS_BELOW:
        FOR_EACH_RESULT(a < b);
    case IS_BELOW_AND_NOT:
        FOR_EACH_RESULT(a < b && !c);
    case IS_NOT_BELOW:
        FOR_EACH_RESULT(a >= b);
    case LOAD_PARAMETER:
        FOR_EACH_RESULT(parameter_at(machine, at, a));
    default:
        FOR_EACH_RESULT(1);
    }
}

/* Without a guard, the result is also written for threads that have returned, which is harmless. */
static void run_arithmetic(struct machine *machine, const struct instruction *at) {
    static uint64_t results[MOST_THREADS];
    const bool *varies = machine->varies;
    uint8_t target = at->operands[0];
    bool is_guarded = at->guard != ALWAYS;
    bool differs =
        is_guarded || varies[at->operands[1]] || varies[at->operands[2]] || varies[at->operands[3]];
    unsigned count = differs ? machine->threads : 1;
    if (is_guarded) {
        choose_active(machine, at);
    }
    if (is_guarded && machine->active_count == 0) {
        return;
    }
    calculate(machine, at, count, results);
    if (!is_guarded) {
        memcpy(machine->registers[target], results, count * sizeof *results);
        machine->varies[target] = differs;
        return;
    }
    uint64_t *values = spread(machine, target);
    for (unsigned i = 0; i < machine->active_count; i++) {
        values[machine->active[i]] = results[machine->active[i]];
    }
}

static struct tensor *tensor_at(const struct uses *named, uint64_t address) {
    for (const struct use *use = named->items; use < named->items + named->count; use++) {
        if (address >= use->start && address < use->end) {
            return use->tensor;
        }
    }
    return NULL;
}

static void zero(struct toucher *toucher, uint64_t address, uint64_t end) {
    struct mapping *mapping = NULL;
    for (uint64_t step = 0; address < end && (mapping = space_touch(toucher, address)) != NULL;
         address += step) {
        step = mapping_rest(mapping, address, end - address);
        store_fill(mapping->store, address - mapping->start, step, 0);
    }
}

/* Checks and charges the instruction's stretch, and empties the stretch. */
static void settle(struct machine *machine, const struct instruction *at) {
    const struct ptx_launch *launch = machine->launch;
    struct stretch *stretch = &machine->stretches[at - machine->kernel->code];
    uint64_t start = stretch->start;
    uint64_t end = stretch->end;
    *stretch = (struct stretch){0};
    if (start == end) {
        return;
    }
    bool reads = at->opcode == LOAD || at->opcode == TMA_LOAD;
    struct tensor *tensor = tensor_at(launch->named, start);
    launch_charge(launch->toucher, start, end, 1, reads ? TO_DEVICE : TO_HOST, launch->cost);
    if (reads) {
        machine->saw_made_up |= tensor_read(launch->toucher, tensor, start, end) & SAW_MADE_UP;
        return;
    }
    if (machine->only_measures) {
        zero(launch->toucher, start, end);
    }
    tensor_wrote(launch->toucher, tensor, start, end,
                 machine->saw_made_up || machine->only_measures ? WAS_MADE_UP : WAS_COMPUTED);
}

/* Records an access, and returns a pointer to the bytes. After a fault the kernel continues, and
 * its accesses go to scratch memory. */
static void *reach(struct machine *machine, const struct instruction *at, uint64_t address,
                   unsigned size_bytes) {
    static _Alignas(16) char scratch[SHARED_BYTES];
    struct stretch *stretch = &machine->stretches[at - machine->kernel->code];
    if ((address & (size_bytes - 1)) != 0) {
        context_fault("a kernel used a misaligned address", address);
        return scratch;
    }
    if (address != stretch->end && !machine->only_measures) {
        settle(machine, at);
    }
    stretch->start = stretch->end == 0 ? address : MIN(stretch->start, address);
    stretch->end = MAX(stretch->end, address + size_bytes);
    return machine->only_measures ? scratch : simgpu_touch(machine->launch->run, address, 0);
}

static void copy_element(void *to, const void *from, unsigned size_bytes) {
    if (size_bytes == 8) {
        memcpy(to, from, 8);
    } else if (size_bytes == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, size_bytes);
    }
}

static void load_or_store(struct machine *machine, const struct instruction *at) {
    bool loads = at->opcode == LOAD || at->opcode == LOAD_SHARED;
    bool is_shared = at->opcode == LOAD_SHARED || at->opcode == STORE_SHARED;
    uint8_t pointer = at->operands[loads ? at->elements : 0];
    unsigned size_bytes = at->element_bytes * at->elements;
    uint64_t *values[MOST_OPERANDS];
    for (size_t i = 0; i < at->elements; i++) {
        values[i] = spread(machine, at->operands[i + !loads]);
    }
    for (unsigned turn = 0; turn < machine->active_count; turn++) {
        unsigned thread = machine->active[turn];
        uint64_t address = value_in(machine, pointer, thread) + at->offset;
        char *bytes = is_shared ? machine->shared + MIN(address, SHARED_BYTES - size_bytes)
                                : reach(machine, at, address, size_bytes);
        for (size_t i = 0; i < at->elements; i++, bytes += at->element_bytes) {
            if (loads) {
                values[i][thread] = 0;
                copy_element(&values[i][thread], bytes, at->element_bytes);
            } else {
                copy_element(bytes, &values[i][thread], at->element_bytes);
            }
        }
    }
}

/* Supports only a box of 32-bit elements at the start of the tensor. */
static void run_tma(struct machine *machine, const struct instruction *at, unsigned thread) {
    bool loads = at->opcode == TMA_LOAD;
    uint64_t map[MAP_BOX_WORD + 1];
    memcpy(map, machine->launch->arguments + value_in(machine, at->operands[loads], thread),
           sizeof map);
    uint64_t tile = value_in(machine, at->operands[loads ? 0 : 2], thread);
    if (!sim.config.tma_reaches_host && mapping_is_host_frame(space_find(~map[0]))) {
        context_fault("TMA accessed a host page, which SIMGPU_HOST_TMA=0 forbids", ~map[0]);
    }
    for (uint64_t done = 0; done < 4 * map[MAP_BOX_WORD] && tile + done + 4 <= SHARED_BYTES;
         done += 4) {
        char *global = reach(machine, at, ~map[0] + done, 4);
        char *shared = machine->shared + tile + done;
        memcpy(loads ? shared : global, loads ? global : shared, 4);
    }
}

static uint32_t sum_of(enum opcode opcode, uint32_t old, uint32_t amount) {
    union {
        uint32_t bits;
        float single;
        uint16_t halves[2];
    } a = {old}, b = {amount};
    if (opcode == ADD_SINGLE) {
        a.single += b.single;
    }
    for (size_t i = 0; i < 2 && opcode != ADD_SINGLE; i++) {
        a.halves[i] =
            opcode == ADD_HALVES
                ? double_to_half(half_to_double(a.halves[i]) + half_to_double(b.halves[i]))
                : double_to_bfloat(bfloat_to_double(a.halves[i]) + bfloat_to_double(b.halves[i]));
    }
    return a.bits;
}

static void run_atomic(struct machine *machine, const struct instruction *at, unsigned thread) {
    bool swaps = at->opcode == COMPARE_AND_SWAP;
    uint32_t *word =
        reach(machine, at, value_in(machine, at->operands[swaps], thread) + at->offset, 4);
    uint32_t old = *word;
    uint32_t operand = (uint32_t)value_in(machine, at->operands[swaps + 1], thread);
    if (swaps) {
        *word = old == operand ? (uint32_t)value_in(machine, at->operands[3], thread) : old;
        spread(machine, at->operands[0])[thread] = old;
    } else {
        *word = sum_of(at->opcode, old, operand);
    }
}

/* Returns the number of the next instruction. */
static size_t run_instruction(struct machine *machine, size_t number) {
    const struct instruction *at = &machine->kernel->code[number];
    if (at->opcode <= LOAD_PARAMETER) {
        run_arithmetic(machine, at);
        return number + 1;
    }
    choose_active(machine, at);
    if (machine->active_count == 0 || at->opcode == NOTHING) {
        return number + 1;
    }
    if (at->opcode == BRANCH) {
        if (machine->active_count != machine->running) {
            context_fault("simgpu cannot run a branch that only some threads take", 0);
        }
        size_t target = value_in(machine, at->operands[0], 0);
        bool waits = machine->kernel->polls && target <= number;
        machine->launch->run->waiting |= waits;
        return waits ? machine->kernel->count : target;
    }
    if (at->opcode <= STORE) {
        load_or_store(machine, at);
        return number + 1;
    }
    for (unsigned turn = 0; turn < machine->active_count; turn++) {
        if (at->opcode == RETURN) {
            machine->has_returned[machine->active[turn]] = true;
            machine->running--;
        } else if (at->opcode <= TMA_STORE) {
            run_tma(machine, at, machine->active[turn]);
        } else {
            run_atomic(machine, at, machine->active[turn]);
        }
    }
    return number + 1;
}

static void run_block(struct machine *machine, uint64_t block) {
    const struct ptx_kernel *kernel = machine->kernel;
    for (size_t number = NAMED; number < MOST_REGISTERS; number++) {
        machine->registers[number][0] = kernel->initial[number];
        machine->varies[number] = false;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        machine->registers[BLOCK_ID + axis][0] = block % machine->launch->shape.grid[axis];
        block /= machine->launch->shape.grid[axis];
    }
    machine->running = machine->threads;
    memset(machine->has_returned, 0, machine->threads);
    for (size_t number = 0;
         number < kernel->count && machine->running > 0 && sim.fault == CUDA_SUCCESS;) {
        number = run_instruction(machine, number);
    }
}

static void number_threads(struct machine *machine, const unsigned block[3]) {
    machine->threads = block[0] * block[1] * block[2];
    for (unsigned axis = 0, below = 1; axis < 3; below *= block[axis++]) {
        machine->registers[BLOCK_SIZE + axis][0] = block[axis];
        machine->varies[THREAD_ID + axis] = block[axis] > 1;
        for (unsigned thread = 0; thread < machine->threads; thread++) {
            machine->registers[THREAD_ID + axis][thread] = thread / below % block[axis];
        }
    }
}

static void run_blocks(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                       uint64_t first, uint64_t end, bool only_measures) {
    static struct machine machine;
    machine.kernel = kernel;
    machine.launch = launch;
    machine.only_measures = only_measures;
    machine.saw_made_up = false;
    machine.registers[ALWAYS][0] = 1;
    number_threads(&machine, launch->shape.block);
    for (uint64_t block = first; block < end && sim.fault == CUDA_SUCCESS;
         block += only_measures ? end - 1 : 1) {
        run_block(&machine, block);
    }
    for (size_t number = 0; number < kernel->count; number++) {
        settle(&machine, &kernel->code[number]);
    }
    machine.launch = NULL;
}

/* With SIMGPU_DATA=0, a large launch runs only its first and last blocks. Each instruction is
 * assumed to touch everything between the addresses that it touches in those two blocks. */
void ptx_run(const struct ptx_kernel *kernel, const struct ptx_launch *launch) {
    const unsigned *grid = launch->shape.grid;
    uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    run_blocks(kernel, launch, 0, blocks, !sim.config.keeps_data && blocks > LARGE_BLOCKS);
}

void ptx_run_block(const struct ptx_kernel *kernel, const struct ptx_launch *launch,
                   uint64_t block) {
    run_blocks(kernel, launch, block, block + 1, false);
}
