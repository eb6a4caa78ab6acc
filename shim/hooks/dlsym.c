/* The hooks on dlsym, through which runtimes and libraries find the driver, and on dlopen.
 *
 * glibc resolves RTLD_NEXT, RTLD_DEFAULT and a library's search path from the caller's return
 * address. So each exported function is a few instructions that ask a C function for a route, and
 * then jump, rather than call, to the real one. */
#include "shim/frameworks/calls/libraries.h"
#include "shim/frameworks/nccl/groups.h"
#include "shim/hooks/imports.h"
#include "shim/hooks/nvml.h"
#include "shim/hooks/unknown.h"
#include "shim/hooks/wrappers.h"
#include "shim/lookup/links.h"
#include "shim/process/process.h"

#include <dlfcn.h>

/* Returned in two registers. With `forward` set, `answer` is not used. */
struct route {
    void *answer;
    void *forward;
};

#if defined(__x86_64__)
#define TRAMPOLINE(name)                                                     \
    __asm__(".text\n.globl " name "\n.type " name ", @function\n" name ":\n" \
            "    .cfi_startproc\n"                                           \
            "    endbr64\n"                                                  \
            "    mov (%rsp), %rdx\n"                                         \
            "    sub $24, %rsp\n"                                            \
            "    .cfi_adjust_cfa_offset 24\n"                                \
            "    mov %rdi, (%rsp)\n"                                         \
            "    mov %rsi, 8(%rsp)\n"                                        \
            "    call " name "_route\n"                                      \
            "    mov (%rsp), %rdi\n"                                         \
            "    mov 8(%rsp), %rsi\n"                                        \
            "    add $24, %rsp\n"                                            \
            "    .cfi_adjust_cfa_offset -24\n"                               \
            "    test %rdx, %rdx\n"                                          \
            "    jz 1f\n"                                                    \
            "    jmp *%rdx\n"                                                \
            "1:  ret\n"                                                      \
            "    .cfi_endproc\n"                                             \
            ".size " name ", .-" name "\n")
#elif defined(__aarch64__)
#define TRAMPOLINE(name)                                                     \
    __asm__(".text\n.globl " name "\n.type " name ", %function\n" name ":\n" \
            "    hint 34\n"                                                  \
            "    stp x29, x30, [sp, -32]!\n"                                 \
            "    stp x0, x1, [sp, 16]\n"                                     \
            "    mov x2, x30\n"                                              \
            "    bl " name "_route\n"                                        \
            "    mov x16, x1\n"                                              \
            "    cbz x16, 1f\n"                                              \
            "    ldp x0, x1, [sp, 16]\n"                                     \
            "    ldp x29, x30, [sp], 32\n"                                   \
            "    br x16\n"                                                   \
            "1:  ldp x29, x30, [sp], 32\n"                                   \
            "    ret\n"                                                      \
            ".size " name ", .-" name "\n")
#else
#error "memshim supports x86-64 and aarch64"
#endif

TRAMPOLINE("dlsym");
TRAMPOLINE("dlopen");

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

/* A lookup of cuBLAS, cuDNN or NCCL in a handle would bypass the shim's hooks. Those libraries' own
 * lookups are how their parts reach each other, and are left alone. */
static struct route route_library_name(void *handle, const char *name, const void *caller) {
    const struct route onward = {.forward = dlsym_real()};
    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || lock_is_held ||
        driver_is_in_library(caller, "libcublas") || driver_is_in_library(caller, "libcudnn")) {
        return onward;
    }
    void *hook = dlsym_real()(RTLD_DEFAULT, name);
    void *found = dlsym_real()(handle, name);
    size_t own = order_of(route_name);
    if (hook == NULL || order_of(hook) != own || found == NULL || order_of(found) == own ||
        order_of(caller) == order_of(dlsym_real()(RTLD_NEXT, name)) ||
        process_own_mode() == MODE_OFF) {
        return onward;
    }
    void *wrapper = unknown_wrap_in_scope(hook, libraries_scope_of(found));
    dlerror();
    return wrapper != NULL ? (struct route){.answer = wrapper} : onward;
}

/* Programs look NCCL's newer functions up to learn whether they exist, so a hook must not stand in
 * for one that does not. NCCL looks up only its plugins' tables. */
static struct route route_nccl_name(void *handle, const char *name, const void *caller) {
    if (lock_is_held || driver_is_in_library(caller, "libnccl")) {
        return (struct route){.forward = dlsym_real()};
    }
    groups_note_symbol(name);
    if (handle != RTLD_NEXT && order_of(dlsym_real()(handle, name)) == order_of(route_name) &&
        libraries_find_by_name("libnccl", name) == NULL) {
        return (struct route){.answer = dlsym_real()(RTLD_NEXT, name)};
    }
    return route_library_name(handle, name, caller);
}

/* The driver's libraries and CUPTI may hold the driver's locks when they call the loader, so
 * calling the driver from the hook could deadlock. */
static bool is_inside_driver(const void *caller) {
    return driver_is_in_library(caller, "libcuda.so") ||
           driver_is_in_library(caller, "libnvidia-") || driver_is_in_library(caller, "libcupti");
}

RUNS_EARLY __attribute__((used)) struct route dlopen_route(const char *path, int flags,
                                                           const void *caller) {
    static void *kept;
    void *real = __atomic_load_n(&kept, __ATOMIC_RELAXED) ?: dlsym_real()(RTLD_NEXT, "dlopen");
    __atomic_store_n(&kept, real, __ATOMIC_RELAXED);
    if ((flags & RTLD_DEEPBIND) != 0 && path != NULL && !lock_is_held &&
        !is_inside_driver(caller)) {
        imports_expect_library();
    }
    return (struct route){.forward = real};
}

/* A lookup is how a program comes to call a library that it has just loaded. */
RUNS_EARLY __attribute__((used)) struct route dlsym_route(void *handle, const char *name,
                                                          const void *caller) {
    if (handle != RTLD_NEXT && __atomic_load_n(&driver_is_resolved, __ATOMIC_ACQUIRE) &&
        !lock_is_held && !is_inside_driver(caller)) {
        imports_check();
    }
    if (name != NULL && name[0] == 'c' && name[1] == 'u' &&
        (strncmp(name, "cublas", 6) == 0 || strncmp(name, "cudnn", 5) == 0)) {
        return route_library_name(handle, name, caller);
    }
    if (name != NULL && name[name[0] == 'p'] == 'n' && name[(name[0] == 'p') + 1] == 'c' &&
        groups_is_nccl_name(name)) {
        return route_nccl_name(handle, name, caller);
    }
    if (name != NULL &&
        ((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'v')) &&
        (wrappers_is_driver_name(name) || nvml_find_hook(name) != NULL)) {
        return route_name(handle, name, caller);
    }
    return (struct route){.forward = dlsym_real()};
}
