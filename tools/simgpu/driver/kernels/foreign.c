/* Which bytes a kernel that is not executed would use.
 *
 * In general, all of every tensor that an aligned word of its parameters points into.
 * PyTorch's multi-tensor and concatenation kernels carry tables with unused slots,
 * and those are read as the kernels read them. */
#include "kernels/launch.h"

enum { CHUNK_ELEMENTS = 65536 };

static uint64_t load(const char *bytes, size_t index, size_t size_bytes) {
    uint64_t value = 0;
    memcpy(&value, bytes + index * size_bytes, size_bytes);
    return value;
}

static void use_whole_tensors(struct uses *uses, const char *words, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes / 8; i++) {
        struct tensor *tensor = tensor_find(load(words, i, 8));
        bool wanted = tensor != NULL;
        for (size_t j = 0; wanted && j < uses->count; j++) {
            wanted = uses->items[j].tensor != tensor;
        }
        if (wanted) {
            uses_add(uses, (struct use){tensor, tensor->start, tensor->end, 1});
        } else {
            tensor_release(tensor);
        }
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
    uses_add(uses, (struct use){tensor, MIN(address + first * element_bytes, end), end, 1});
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
            use_whole_tensors(uses, elements + (slots + slot) * 8, 8);
        }
    }
    return true;
}

void foreign_find_uses(struct uses *uses, const struct layout *layout, const char *arguments,
                       const unsigned grid[3]) {
    bool has_lists = strstr(layout->name, "multi_tensor_apply_kernel") != NULL;
    bool concatenates = strstr(layout->name, "CatArrayBatchedCopy") != NULL;
    for (size_t i = 0; i < layout->count; i++) {
        struct parameter parameter = layout->parameters[i];
        const char *bytes = arguments + parameter.offset;
        size_t size_bytes = parameter.size_bytes;
        if (has_lists && i == 0 &&
            use_tensor_lists(uses, layout->name, bytes, size_bytes, grid[0])) {
            continue;
        }
        if (concatenates && i == 1) {
            size_bytes = MIN(size_bytes, (size_t)grid[1] * 8);
        }
        if (parameter.offset % 8 == 0) {
            use_whole_tensors(uses, bytes, size_bytes);
        }
    }
}
