/* Which bytes a kernel that is not executed names, and which of them it can really use.
 *
 * It names all of every tensor that an aligned word of its parameters points into, and those are
 * checked. But PyTorch's parameter structs are mostly arrays with room for 25 dimensions, whose
 * unused part holds whatever was on the stack. So where the struct is known, only the words that
 * are pointers are charged. Tables of tensors are read as the kernels read them. */
#include "kernels/launch.h"

enum { CHUNK_ELEMENTS = 65536 };

static uint64_t load(const char *bytes, size_t index, size_t size_bytes) {
    uint64_t value = 0;
    memcpy(&value, bytes + index * size_bytes, size_bytes);
    return value;
}

static void use_whole_tensor(struct uses *uses, uint64_t address, bool is_pointer) {
    struct tensor *tensor = tensor_find(address);
    for (size_t i = 0; tensor != NULL && i < uses->count; i++) {
        struct use *earlier = &uses->items[i];
        if (earlier->tensor == tensor) {
            bool is_whole = earlier->start == tensor->start && earlier->end == tensor->end;
            earlier->link_crossings |= is_pointer && is_whole;
            tensor_release(tensor);
            return;
        }
    }
    if (tensor != NULL) {
        uses_add(uses, (struct use){tensor, tensor->start, tensor->end, is_pointer, false});
    }
}

static void use_elements(struct uses *uses, uint64_t address, uint64_t elements, uint64_t first,
                         uint64_t last) {
    struct tensor *tensor = tensor_find(address);
    if (tensor == NULL) {
        return;
    }
    uint64_t element_bytes = (tensor->end - address) / MAX(elements, 1) >= 4 ? 4 : 2;
    uint64_t end = MIN(address + MIN(last, elements) * element_bytes, tensor->end);
    uses_add(uses, (struct use){tensor, MIN(address + first * element_bytes, end), end, 1, false});
}

/* The table is addresses[lists][slots], elements[slots], up to one more column,
 * then each block's slot and each block's chunk. Returns false if it is not that. */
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
            use_whole_tensor(uses, load(elements, slots + slot, 8), true);
        }
    }
    return true;
}

/* The words of one parameter that are pointers. */
struct words {
    size_t first, count;
};

#define EVERY_WORD ((struct words){0, SIZE_MAX})
#define NO_WORD ((struct words){0, 0})

/* An OffsetCalculator has a count, 25 divisors of 12 bytes, and 25 strides for each operand. */
static size_t words_of_offsets(size_t operands) {
    return ROUND_UP(304 + 100 * operands, 8) / 8;
}

/* The loops that take a closure have its offsets first, and then its operands' pointers. */
static struct words in_closure(const char *name, size_t size_bytes) {
    if (size_bytes < 8 * (words_of_offsets(1) + 1)) {
        return EVERY_WORD;
    }
    if (strstr(name, "18elementwise_kernel") != NULL) {
        size_t operands = MAX((size_bytes - 304) / 108, 1);
        return (struct words){words_of_offsets(operands), operands};
    }
    bool has_three = size_bytes > 8 * words_of_offsets(3);
    return (struct words){words_of_offsets(has_three ? 3 : 2), SIZE_MAX};
}

static struct words pointers_in(const struct layout *layout, size_t index, const unsigned grid[3]) {
    enum { REDUCTION_TAIL_WORDS = 8, REDUCTION_POINTERS = 6, ATTENTION_POINTERS = 15 };
    const char *name = layout->name;
    size_t size_bytes = layout->parameters[index].size_bytes;
    if (strstr(name, "vectorized_elementwise_kernel") ||
        strstr(name, "unrolled_elementwise_kernel")) {
        return index == 2 ? EVERY_WORD : NO_WORD;
    }
    if (strstr(name, "18elementwise_kernel") || strstr(name, "index_elementwise_kernel") ||
        strstr(name, "scatter_gather_elementwise_kernel")) {
        return index == 1 ? in_closure(name, size_bytes) : NO_WORD;
    }
    if (strstr(name, "13reduce_kernel") && size_bytes >= 8 * words_of_offsets(3)) {
        return (struct words){size_bytes / 8 - REDUCTION_TAIL_WORDS, REDUCTION_POINTERS};
    }
    if (strstr(name, "CatArrayBatchedCopy")) {
        return index < 2 ? EVERY_WORD : NO_WORD;
    }
    if (strstr(name, "lpnorm_cleanup") && index == 1) {
        return (struct words){0, grid[0]};
    }
    if (strstr(name, "fmha_cutlass")) {
        return (struct words){0, ATTENTION_POINTERS};
    }
    /* A TensorInfo is a pointer, and then 25 sizes and strides of 4 or 8 bytes. */
    return strstr(name, "TensorInfo") && (size_bytes == 216 || size_bytes == 416)
               ? (struct words){0, 1}
               : EVERY_WORD;
}

void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]) {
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
            use_whole_tensor(uses, load(bytes, word, 8),
                             word >= pointers.first && word - pointers.first < pointers.count);
        }
    }
}
