#include "shim/lookup/driver.h"
#include "shim/lookup/dlsym.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define HOOK_NAME(symbol, name, version, per_thread) #symbol,
#define CALL_NAME(symbol) #symbol,

void *driver_functions[SYMBOLS];

static CUresult missing(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* The handle is kept, so that the library stays loaded under the pointers taken from it. */
void *driver_find_next(const char *symbol, const char *library) {
    void *function = dlsym_real()(RTLD_NEXT, symbol);
    if (function == NULL) {
        void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
        function = handle != NULL ? dlsym_real()(handle, symbol) : NULL;
        dlerror();
    }
    return function;
}

struct code_search {
    uint64_t address;
    const char *prefix;
    bool matches;
};

static int match_code(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct code_search *search = argument;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD &&
            search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz) {
            search->matches =
                strncmp(basename(object->dlpi_name), search->prefix, strlen(search->prefix)) == 0;
            return 1;
        }
    }
    return 0;
}

/* dladdr would also search the library's symbols, of which PyTorch's have tens of thousands. */
bool driver_is_in_library(const void *code, const char *prefix) {
    struct code_search search = {(uint64_t)code, prefix, false};
    dl_iterate_phdr(match_code, &search);
    return search.matches;
}

void *driver_resolve(enum symbol symbol) {
    static const char *const names[] = {HOOKS(HOOK_NAME) CALLS(CALL_NAME)};
    void *function = driver_find_next(names[symbol], "libcuda.so.1");
    if (function == NULL) {
        return missing;
    }
    __atomic_store_n(&driver_functions[symbol], function, __ATOMIC_RELAXED);
    return function;
}

const char *driver_error_name(CUresult result) {
    const char *name = NULL;
    return REAL(cuGetErrorName)(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}
