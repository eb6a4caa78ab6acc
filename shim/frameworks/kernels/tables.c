#include "shim/frameworks/kernels/tables.h"

#include <string.h>

/* Each thread block of a multi-tensor kernel processes one chunk of this many elements. */
enum { CHUNK_ELEMENTS = 65536 };

#define NO_TABLE ((struct table){.parameter = -1})

/* Derives the layout of a multi-tensor kernel's table from the mangled name of its type and from
 * its size. ATen/native/cuda/MultiTensorApply.cuh lays the table out as pointers[lists][slots],
 * counts[slots], perhaps one more column, slot_of_block[blocks] and chunk_of_block[blocks]. Builds
 * of PyTorch for CUDA 13 have the larger of the two sets of sizes. */
static struct table tensor_lists(const char *metadata, bool has_scalars, size_t size_bytes) {
    /* Tables with one or two lists have fewer slots if their scalars are complex<double>, which
     * takes 16 bytes. */
    static const unsigned complex_counts[2][2] = {{72, 60}, {504, 420}};
    static const unsigned slot_counts[2][6] = {{96, 110, 64, 48, 36, 30},
                                               {672, 770, 448, 336, 252, 210}};
    const char *depth = strstr(metadata, "Li");
    if (depth == NULL || depth[2] < '1' || depth[2] > '5') {
        return NO_TABLE;
    }
    bool large = size_bytes > 8 * KIB;
    struct table table = {.lists = (unsigned)(depth[2] - '0'),
                          .blocks = large ? 2240 : 320,
                          .index_bytes = large ? 2 : 1};
    table.slots = slot_counts[large][table.lists == 1 && has_scalars ? 0 : table.lists];
    if (has_scalars && table.lists <= 2 &&
        memmem(metadata, (size_t)(depth - metadata), "7complexIdE", strlen("7complexIdE")) !=
            NULL) {
        table.slots = complex_counts[large][table.lists - 1];
    }
    size_t columns_bytes = saturating_sub(size_bytes, table.blocks * (table.index_bytes + 4));
    table.block_slots_offset = columns_bytes / table.slots * table.slots;
    return columns_bytes / table.slots >= 8 * ((size_t)table.lists + 1) ? table : NO_TABLE;
}

struct table tables_recognise(const char *kernel_name, const size_t sizes_bytes[2]) {
    const char *metadata = strstr(kernel_name, "MetadataI");
    if (metadata != NULL && strstr(kernel_name, "multi_tensor_apply_kernel") != NULL) {
        return tensor_lists(metadata, strstr(kernel_name, "ScalarListMetadata") != NULL,
                            sizes_bytes[0]);
    }
    if (metadata != NULL && strstr(kernel_name, "CatArrayBatchedCopy") != NULL) {
        return (struct table){.parameter = 1, .lists = 1, .slots = (unsigned)(sizes_bytes[1] / 8)};
    }
    return NO_TABLE;
}

static unsigned slots_in_use(const struct table *table, const char *bytes, const unsigned grid[2]) {
    if (table->block_slots_offset == 0) {
        return MIN(grid[1], table->slots);
    }
    if (grid[0] == 0 || grid[0] > table->blocks) {
        return table->slots;
    }
    uint16_t last_slot = 0;
    memcpy(&last_slot, bytes + table->block_slots_offset + (grid[0] - 1) * table->index_bytes,
           table->index_bytes);
    return MIN(last_slot + 1U, table->slots);
}

static uint64_t word_at(const char *bytes, size_t index) {
    uint64_t word = 0;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static uint64_t chunk_of(const struct table *table, const char *bytes, size_t block) {
    uint32_t chunk = 0;
    memcpy(&chunk,
           bytes + table->block_slots_offset + (size_t)table->blocks * table->index_bytes +
               block * sizeof chunk,
           sizeof chunk);
    return chunk;
}

/* Sets the part of a tensor that this launch processes. PyTorch may split a tensor between
 * consecutive launches, but only the first and the last tensor of a table can be split. */
static void find_part(const struct table *table, const char *bytes, unsigned blocks, bool is_first,
                      bool is_last, struct touch *touch) {
    if (touch->elements == 0 || blocks == 0 || blocks > table->blocks) {
        return;
    }
    uint64_t from = is_first ? chunk_of(table, bytes, 0) * CHUNK_ELEMENTS : 0;
    uint64_t to =
        is_last ? (chunk_of(table, bytes, blocks - 1) + 1) * CHUNK_ELEMENTS : touch->elements;
    if (from > 0 || to < touch->elements) {
        touch->part_from = (float)MIN(from, touch->elements) / (float)touch->elements;
        touch->part_to = (float)MIN(to, touch->elements) / (float)touch->elements;
    }
}

/* After the slots in use, every word of the table is added again as a possible pointer, so that
 * safety does not depend on the table being read correctly. */
void tables_add_footprint(const struct table *table, const char *bytes, size_t size_bytes,
                          size_t first_slot, const unsigned grid[2], struct footprint *footprint) {
    unsigned used = slots_in_use(table, bytes, grid);
    size_t counts = (size_t)table->lists * table->slots;
    for (size_t list = 0; list < table->lists; list++) {
        for (size_t slot = 0; slot < used; slot++) {
            size_t index = list * table->slots + slot;
            struct touch touch = {
                .start = word_at(bytes, index),
                .elements = table->block_slots_offset != 0 ? word_at(bytes, counts + slot) : 0,
                .slot = (uint16_t)(first_slot + index),
                .use = USES,
                .trust = TRUST_TENSOR_START,
            };
            find_part(table, bytes, grid[0], slot == 0, slot + 1 == used, &touch);
            footprint_add(footprint, touch);
        }
    }
    footprint_add_words(footprint, bytes, size_bytes / 8, first_slot, MAY_TOUCH, TRUST_NONE);
}
