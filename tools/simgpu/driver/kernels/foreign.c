/* Infers which memory a "foreign" kernel accesses. A foreign kernel is real GPU code, which simgpu
 * does not execute, so only its name and its parameters are known.
 *
 * By default, every aligned 64-bit word of the parameters that points into a tensor counts as a
 * read and a write of that whole tensor. That would overcount for PyTorch, whose parameter structs
 * are mostly arrays with room for 25 dimensions. The unused entries hold stale stack contents,
 * which often look like pointers. This file therefore knows the layout of PyTorch's common structs.
 * For those, a tensor that only a stale word points to is checked but costs no time, and inputs do
 * not count as written. Tables of tensors are decoded as the kernels decode them.
 *
 * tests/torch/test_schemas.py checks this model against the schemas of PyTorch's operators. */
#include "kernels/launch.h"

enum { CHUNK_ELEMENTS = 65536 };

static uint64_t load(const char *bytes, size_t index, size_t size_bytes) {
    uint64_t value = 0;
    memcpy(&value, bytes + index * size_bytes, size_bytes);
    return value;
}

/* What one word of the parameters is believed to be. */
enum role {
    ROLE_STALE, /* unused or not a pointer */
    /* Part of a closure or functor. It is seldom a pointer, so it costs no time, but the kernel may
     * write through it. */
    ROLE_CAPTURED,
    ROLE_UNKNOWN, /* may be an input or an output */
    ROLE_INPUT,
    ROLE_OUTPUT,
};

/* Returns a reference to the tensor that the word points into, or NULL. A word that may be stale
 * never resolves to a tensor that was just freed, because a pager may have discarded that
 * memory. */
static struct tensor *tensor_named(uint64_t word, enum role role) {
    return role >= ROLE_INPUT     ? tensor_find_for_kernel(word)
           : role == ROLE_UNKNOWN ? tensor_find_or_replayed(word)
                                  : tensor_find(word);
}

static void use_whole_tensor(struct uses *uses, uint64_t address, enum role role) {
    struct tensor *tensor = tensor_named(address, role);
    bool is_charged = role >= ROLE_UNKNOWN;
    enum effect effect = role == ROLE_STALE || role == ROLE_INPUT ? EFFECT_READS : EFFECT_MAY_WRITE;
    for (size_t i = 0; tensor != NULL && i < uses->count; i++) {
        struct use *earlier = &uses->items[i];
        if (earlier->tensor == tensor) {
            bool is_whole = earlier->start == tensor->start && earlier->end == tensor->end;
            earlier->link_crossings |= is_charged && is_whole;
            earlier->effect = MAX(earlier->effect, effect);
            tensor_release(tensor);
            return;
        }
    }
    if (tensor != NULL) {
        uses_add(uses, (struct use){tensor, tensor->start, tensor->end, is_charged, effect});
    }
}

/* Adds a use of elements [first, last) of an array of `elements` elements at `address`. The
 * kernel's table does not give the element size, so it is timed as 4 bytes if the tensor has room
 * for that, and otherwise as 2. If the tensor has room for wider elements, the further bytes count
 * as written but cost no time. */
static void use_elements(struct uses *uses, uint64_t address, uint64_t elements, uint64_t first,
                         uint64_t last) {
    enum { WIDEST_ELEMENT_BYTES = 16 };
    struct tensor *tensor = tensor_find_for_kernel(address);
    if (tensor == NULL) {
        return;
    }
    uint64_t room_bytes = (tensor->end - address) / MAX(elements, 1);
    uint64_t element_bytes = room_bytes >= 4 ? 4 : 2;
    last = MIN(last, elements);
    uint64_t end = MIN(address + last * element_bytes, tensor->end);
    uint64_t start = MIN(address + first * element_bytes, end);
    uses_add(uses, (struct use){tensor, start, end, 1, EFFECT_MAY_WRITE});
    if (room_bytes >= 8) {
        tensor_retain(tensor);
        uses_add(uses,
                 (struct use){tensor, end, address + last * MIN(room_bytes, WIDEST_ELEMENT_BYTES),
                              0, EFFECT_MAY_WRITE});
    }
}

/* Decodes the table of multi_tensor_apply_kernel, which runs the foreach and fused optimizers. The
 * table holds addresses[lists][slots], elements[slots], at most one more array of `slots` entries,
 * each block's slot, and each block's chunk. Returns false if the parameter does not have this
 * form. */
static bool use_tensor_lists(struct uses *uses, const char *name, const char *table,
                             size_t size_bytes, unsigned blocks) {
    static const size_t slots_by_lists[] = {110, 64, 48, 36, 30};
    const char *type = strstr(name, "ListMetadataI");
    const char *depth = type != NULL ? strstr(type + 2, "Li") : NULL;
    size_t lists = depth != NULL ? (size_t)(depth[2] - '0') : 0;
    if (lists < 1 || lists > COUNT(slots_by_lists)) {
        return false;
    }
    size_t scale = size_bytes > 8 * KIB ? 7 : 1; /* CUDA 13 builds have larger tables */
    size_t index_bytes = scale > 1 ? 2 : 1;
    size_t block_slots = 320 * scale;
    size_t slots =
        scale * (lists == 1 && strstr(name, "ScalarListMetadata") ? 96 : slots_by_lists[lists - 1]);
    const char *wide_scalars = strstr(type, "7complexIdE");
    if (strstr(name, "ScalarListMetadata") && wide_scalars != NULL && wide_scalars < depth &&
        lists <= 2) {
        slots = scale * (lists == 1 ? 72 : 60);
    }
    size_t fixed_bytes = (lists + 1) * slots * 8 + block_slots * (index_bytes + 4);
    if (size_bytes < fixed_bytes || blocks > block_slots) {
        return false;
    }
    size_t column_bytes = (size_bytes - fixed_bytes) / slots;
    const char *elements = table + lists * slots * 8;
    const char *block_slot = elements + slots * (8 + column_bytes);
    const char *block_chunk = block_slot + block_slots * index_bytes;
    for (size_t block = 0, end = 0; block < blocks; block = end) {
        size_t slot = load(block_slot, block, index_bytes);
        while (end < blocks && load(block_slot, end, index_bytes) == slot) {
            end++;
        }
        for (size_t list = 0; list < lists && slot < slots; list++) {
            use_elements(uses, load(table, list * slots + slot, 8), load(elements, slot, 8),
                         load(block_chunk, block, 4) * CHUNK_ELEMENTS,
                         (load(block_chunk, end - 1, 4) + 1) * CHUNK_ELEMENTS);
        }
        if (strstr(name, "FusedOptimizerTensorListMetadata") != NULL && slot < slots) {
            use_whole_tensor(uses, load(elements, slots + slot, 8), ROLE_OUTPUT);
        }
    }
    return true;
}

/* The roles of the words of one parameter: `first` stale words, then `count` pointers, and then the
 * rest. */
struct words {
    size_t first, count;
    enum role first_pointer, other_pointers, rest;
};

#define ALL_WORDS(role) ((struct words){.rest = (role)})
#define POINTERS(first, count, role, rest) ((struct words){first, count, role, role, rest})

/* Returns the size in words of PyTorch's OffsetCalculator, which has a count, 25 divisors of 12
 * bytes, and 25 strides for each operand. */
static size_t words_of_offsets(size_t operands) {
    return ROUND_UP(304 + 100 * operands, 8) / 8;
}

/* For PyTorch's elementwise kernels that take a closure. The closure holds an OffsetCalculator and
 * then the operands' pointers. */
static struct words in_closure(const char *name, size_t size_bytes) {
    if (size_bytes < 8 * (words_of_offsets(1) + 1)) {
        return ALL_WORDS(ROLE_UNKNOWN);
    }
    if (strstr(name, "18elementwise_kernel") != NULL) {
        size_t operands = MAX((size_bytes - 304) / 108, 1);
        return (struct words){words_of_offsets(operands), operands, ROLE_OUTPUT, ROLE_INPUT,
                              ROLE_CAPTURED};
    }
    bool has_three = size_bytes > 8 * words_of_offsets(3);
    size_t first = words_of_offsets(has_three ? 3 : 2);
    /* Operators such as take and put have pointers between two calculators. */
    bool is_plain = strstr(name, "gpu_index_kernel") || strstr(name, "scatter_gather");
    return is_plain ? (struct words){.first = first, .rest = ROLE_UNKNOWN}
                    : POINTERS(0, first, ROLE_CAPTURED, ROLE_UNKNOWN);
}

/* For PyTorch's vectorized and unrolled elementwise kernels. Their parameters are a length, a
 * functor, and an array of pointers with the outputs first. */
static struct words in_loop(const char *name, size_t index) {
    enum role others = strstr(name, "for_multi_outputs") != NULL ? ROLE_OUTPUT : ROLE_INPUT;
    return index == 2 ? (struct words){.count = SIZE_MAX, ROLE_OUTPUT, others}
                      : ALL_WORDS(index == 1 ? ROLE_CAPTURED : ROLE_STALE);
}

static struct words pointers_in(const struct layout *layout, size_t index, const unsigned grid[3]) {
    enum { REDUCTION_TAIL_WORDS = 8, REDUCTION_POINTERS = 6, ATTENTION_POINTERS = 15 };
    const char *name = layout->name;
    size_t size_bytes = layout->parameters[index].size_bytes;
    if (strstr(name, "vectorized_elementwise_kernel") ||
        strstr(name, "unrolled_elementwise_kernel")) {
        return in_loop(name, index);
    }
    if (strstr(name, "18elementwise_kernel") || strstr(name, "index_elementwise_kernel") ||
        strstr(name, "scatter_gather_elementwise_kernel")) {
        return index == 1 ? in_closure(name, size_bytes) : ALL_WORDS(ROLE_STALE);
    }
    if (strstr(name, "13reduce_kernel") && size_bytes >= 8 * words_of_offsets(3)) {
        return (struct words){size_bytes / 8 - REDUCTION_TAIL_WORDS, REDUCTION_POINTERS, ROLE_INPUT,
                              ROLE_UNKNOWN, ROLE_STALE};
    }
    if (strstr(name, "CatArrayBatchedCopy")) {
        return ALL_WORDS(index == 0 ? ROLE_OUTPUT : index == 1 ? ROLE_INPUT : ROLE_STALE);
    }
    if (strstr(name, "lpnorm_cleanup") && index == 1) {
        return POINTERS(0, grid[0], ROLE_OUTPUT, ROLE_STALE);
    }
    if (strstr(name, "fmha_cutlass")) {
        return POINTERS(0, ATTENTION_POINTERS, ROLE_UNKNOWN, ROLE_CAPTURED);
    }
    bool gathers = strstr(name, "indexSelect") || strstr(name, "vectorized_gather_kernel");
    enum role pointer = gathers && index > 0 ? ROLE_INPUT : ROLE_OUTPUT;
    /* A TensorInfo is a pointer, and then 25 sizes and strides of 4 or 8 bytes. */
    if (strstr(name, "TensorInfo") && (size_bytes == 216 || size_bytes == 416)) {
        return POINTERS(0, 1, pointer, ROLE_STALE);
    }
    return ALL_WORDS(size_bytes == sizeof(void *) ? pointer : ROLE_UNKNOWN);
}

static enum role role_of(struct words words, size_t word) {
    return word < words.first                  ? ROLE_STALE
           : word - words.first >= words.count ? words.rest
           : word == words.first               ? words.first_pointer
                                               : words.other_pointers;
}

static _Thread_local struct upload {
    uint64_t address, size_bytes;
    const char *bytes;
} last_upload;

void simgpu_note_upload(uint64_t address, const void *bytes, uint64_t size_bytes) {
    last_upload = (struct upload){address, size_bytes, bytes};
}

/* For the split and chunk_cat kernels, which read their pointers from a table that the thread has
 * just uploaded. The pointers lie between the addresses in the first and third parameters. For a
 * split, the pointers before the address in the second parameter are outputs. For a concatenation,
 * the second parameter is itself the output. */
static void use_uploaded_table(struct uses *uses, const char *arguments, bool splits) {
    uint64_t start = load(arguments, 0, 8);
    uint64_t size_bytes = load(arguments, 2, 8) - start;
    const char *table = last_upload.bytes;
    bool is_known = last_upload.address == start && size_bytes <= last_upload.size_bytes &&
                    space_find((uint64_t)table) != NULL;
    for (size_t i = 0; is_known && i < size_bytes / 8; i++) {
        bool is_output = splits && start + 8 * i < load(arguments, 1, 8);
        use_whole_tensor(uses, load(table, i, 8), is_output ? ROLE_OUTPUT : ROLE_INPUT);
    }
}

void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]) {
    bool splits = strstr(layout->name, "split_with_sizes_copy_out") != NULL;
    if (splits || strstr(layout->name, "chunk_cat_cuda_kernel") != NULL) {
        use_uploaded_table(uses, arguments, splits);
    }
    bool has_lists = strstr(layout->name, "multi_tensor_apply_kernel") != NULL;
    bool concatenates = strstr(layout->name, "CatArrayBatchedCopy") != NULL;
    for (size_t i = 0; i < layout->count; i++) {
        struct parameter parameter = layout->parameters[i];
        const char *bytes = arguments + parameter.offset;
        size_t count = parameter.offset % 8 == 0 ? parameter.size_bytes / 8 : 0;
        if (count == 0 ||
            (has_lists && i == 0 &&
             use_tensor_lists(uses, layout->name, bytes, parameter.size_bytes, grid[0]))) {
            continue;
        }
        count = concatenates && i == 1 ? MIN(count, grid[1]) : count;
        struct words pointers = pointers_in(layout, i, grid);
        for (size_t word = 0; word < count; word++) {
            use_whole_tensor(uses, load(bytes, word, 8), role_of(pointers, word));
        }
    }
}
