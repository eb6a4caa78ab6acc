#include "shim/frameworks/library_call.h"

#include "shim/lookup/driver.h"
#include "shim/lookup/links.h"

#include <stdio.h>
#include <string.h>

void library_call_add_footprint(const struct library_call *call, struct footprint *footprint) {
    for (size_t i = 0; i < call->count; i++) {
        const struct operand *operand = &call->operands[i];
        footprint_add(
            footprint,
            (struct touch){(uint64_t)operand->address, operand->size_bytes,
                           .slot = (uint16_t)(call->first_slot + i), .use = operand->use,
                           .is_inside = true,
                           .trust = operand->use.passes > 0 ? TRUST_TENSOR_START : TRUST_NONE});
    }
}

static bool is_operand(const struct library_call *call, uint64_t address) {
    for (size_t i = 0; i < call->count; i++) {
        if (address - (uint64_t)call->operands[i].address < MAX(call->operands[i].size_bytes, 1)) {
            return true;
        }
    }
    return false;
}

void library_call_drop_known(const struct library_call *call, struct footprint *footprint,
                             size_t first) {
    size_t kept = first;
    for (size_t i = first; i < footprint->count; i++) {
        if (!is_operand(call, footprint->touches[i].start)) {
            footprint->touches[kept++] = footprint->touches[i];
        }
    }
    footprint->count = kept;
}

static bool is_named(const char *file, const char *library, const char *endings) {
    size_t length = strlen(library);
    return strncmp(file, library, length) == 0 && file[length] != '\0' &&
           strchr(endings, file[length]) != NULL;
}

struct search {
    const char *library;
    char path[PATH_MAX];
};

static int match_library(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    bool matches = is_named(basename(info->dlpi_name), search->library, ".-");
    if (matches) {
        snprintf(search->path, sizeof search->path, "%s", info->dlpi_name);
    }
    return matches;
}

void *library_find(void **cache, const char *library, const char *symbol) {
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (function == NULL) {
        struct search search = {.library = library};
        snprintf(search.path, sizeof search.path, "%s.so", library);
        dl_iterate_phdr(match_library, &search);
        function = driver_find_next(symbol, search.path);
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

/* A program calls from few places, each into one library, and asking the loader is slow. An entry
 * is an address, shifted to make room for its answer. cuDNN's parts are named as in libcudnn_cnn.
 */
bool library_holds_code(const char *library, const void *code) {
    static uint64_t known[64];
    uint64_t *slot = &known[hash_mix(0, (uint64_t)code) % COUNT(known)];
    uint64_t entry = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (entry >> 1 != (uint64_t)code) {
        entry = (uint64_t)code << 1 | is_named(links_library_of(code).name, library, ".-_");
        __atomic_store_n(slot, entry, __ATOMIC_RELAXED);
    }
    return entry & 1;
}
