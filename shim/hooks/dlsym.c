/* The hook on dlsym, through which runtimes and libraries find the driver.
 *
 * glibc resolves RTLD_NEXT and RTLD_DEFAULT from the caller's return address. So the exported
 * dlsym is a few instructions that ask `dlsym_route` and then jump, rather than call, to the
 * real one for every name that is not ours. */
#include "shim/hooks/imports.h"
#include "shim/hooks/nvml.h"
#include "shim/hooks/wrappers.h"
#include "shim/lookup/links.h"
#include "shim/process/process.h"

#include <dlfcn.h>

/* Returned in two registers. With `forward` set, `answer` is not used. */
struct route {
    void *answer;
    dlsym_function *forward;
};

#if defined(__x86_64__)
__asm__(".text\n.globl dlsym\n.type dlsym, @function\n"
        "dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    mov (%rsp), %rdx\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call dlsym_route\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    test %rdx, %rdx\n"
        "    jz 1f\n"
        "    jmp *%rdx\n"
        "1:  ret\n"
        "    .cfi_endproc\n"
        ".size dlsym, .-dlsym\n");
#elif defined(__aarch64__)
__asm__(".text\n.globl dlsym\n.type dlsym, %function\n"
        "dlsym:\n"
        "    hint 34\n"
        "    stp x29, x30, [sp, -32]!\n"
        "    stp x0, x1, [sp, 16]\n"
        "    mov x2, x30\n"
        "    bl dlsym_route\n"
        "    mov x16, x1\n"
        "    cbz x16, 1f\n"
        "    ldp x0, x1, [sp, 16]\n"
        "    ldp x29, x30, [sp], 32\n"
        "    br x16\n"
        "1:  ldp x29, x30, [sp], 32\n"
        "    ret\n"
        ".size dlsym, .-dlsym\n");
#else
#error "memshim supports x86-64 and aarch64"
#endif

static size_t order_of(const void *address) {
    return links_library_of(address).order;
}

static struct route route_name(void *handle, const char *name, const void *caller) {
    const struct route onward = {.forward = dlsym_real()};
    const char *library = wrappers_is_driver_name(name) ? "libcuda.so.1" : NVML_LIBRARY;
    /* RTLD_NEXT leads to the shim from what is in front of it, and past it from what is behind. */
    void *found = handle != RTLD_NEXT                       ? dlsym_real()(handle, name)
                  : order_of(caller) > order_of(route_name) ? driver_find_next(name, library)
                                                            : NULL;
    if (found == NULL) {
        return onward;
    }
    if (order_of(found) == order_of(route_name)) {
        /* Our own export must not make a driver, or a call that it lacks, seem to be there. */
        void *next = driver_find_next(name, library);
        return (struct route){.answer = next != NULL ? found : dlsym_real()(RTLD_NEXT, name)};
    }
    /* Whoever the shim passes a call on to must get the real thing, or the call would loop. */
    if (!(driver_is_in_library(found, "libcuda.so") ||
          driver_is_in_library(found, "libnvidia-ml.so")) ||
        order_of(caller) == order_of(driver_find_next(name, library)) ||
        process_own_mode() == MODE_OFF) {
        return onward;
    }
    void *wrapper = nvml_find_hook(name) ?: wrapper_for_symbol(name, found);
    dlerror();
    return (struct route){.answer = wrapper};
}

/* A lookup is how a program comes to call a library that it has just loaded. */
RUNS_EARLY __attribute__((used)) struct route dlsym_route(void *handle, const char *name,
                                                          const void *caller) {
    if (__atomic_load_n(&driver_is_resolved, __ATOMIC_ACQUIRE) && !lock_is_held) {
        imports_check();
    }
    if (name != NULL &&
        ((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'v')) &&
        (wrappers_is_driver_name(name) || nvml_find_hook(name) != NULL)) {
        return route_name(handle, name, caller);
    }
    return (struct route){.forward = dlsym_real()};
}
