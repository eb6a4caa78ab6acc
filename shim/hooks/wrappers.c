#include "shim/hooks/wrappers.h"
#include "shim/hooks/unknown.h"
#include "shim/process/process.h"

#include <string.h>

#define HOOK_ROW(symbol, name, version, per_thread) {#symbol, #name, version, per_thread, symbol},

static const struct hook {
    const char *symbol; /* the exported name, with any suffix such as _v2 or _ptsz */
    const char *name;   /* the name that cuGetProcAddress takes */
    int version;        /* the CUDA version at which this ABI appeared */
    bool per_thread;    /* its null stream is the per-thread default stream */
    void *function;
} hooks[] = {HOOKS(HOOK_ROW)};

static const char *const harmless_names[] = {
#include "shim/hooks/harmless.inc"
};

/* The comparison ignores suffixes such as _v2, so a new revision of a harmless call is assumed to
 * be harmless too. */
static bool is_harmless(const char *symbol) {
    size_t length = strcspn(symbol, "_");
    for (size_t i = 0; i < COUNT(harmless_names); i++) {
        if (strncmp(harmless_names[i], symbol, length) == 0 && harmless_names[i][length] == '\0') {
            return true;
        }
    }
    return false;
}

void *wrappers_find_hook(const char *symbol) {
    for (size_t i = 0; i < COUNT(hooks); i++) {
        if (strcmp(hooks[i].symbol, symbol) == 0) {
            return hooks[i].function;
        }
    }
    return NULL;
}

bool wrappers_know(const char *symbol) {
    return wrappers_find_hook(symbol) != NULL || is_harmless(symbol);
}

void *wrapper_for_symbol(const char *symbol, void *real) {
    void *hook = wrappers_find_hook(symbol);
    return hook != NULL ? hook : is_harmless(symbol) ? real : unknown_wrap(real);
}

/* Returns what cuGetProcAddress should answer for `name`, given the driver's answer `real`. One
 * name may have several hooks with different ABIs. A hook has the right ABI if the driver also
 * answers `real` for the hook's own version. This test works even if the program asked for a
 * version that is newer than memshim's headers. */
static void *wrapper_for_answer(const char *name, void *real) {
    for (size_t i = 0; i < COUNT(hooks); i++) {
        const struct hook *hook = &hooks[i];
        void *function = NULL;
        cuuint64_t flags = hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                            : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        if (strcmp(hook->name, name) == 0 &&
            (real == hook->function || real == driver_function((enum symbol)i) ||
             (REAL(cuGetProcAddress)(name, &function, hook->version, flags) == CUDA_SUCCESS &&
              function == real))) {
            return hook->function;
        }
    }
    return is_harmless(name) ? real : unknown_wrap(real);
}

static CUresult wrap_answer(CUresult result, const char *name, void **function) {
    if (result == CUDA_SUCCESS && name != NULL && function != NULL && *function != NULL &&
        process_own_mode() != MODE_OFF) {
        *function = wrapper_for_answer(name, *function);
    }
    return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    return wrap_answer(REAL(cuGetProcAddress)(name, function, version, flags), name, function);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    return wrap_answer(REAL(cuGetProcAddress_v2)(name, function, version, flags, status), name,
                       function);
}
