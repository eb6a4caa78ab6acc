/* The hooks on dlsym and dlopen.
 *
 * Runtimes and libraries find the driver with dlsym on its handle, which LD_PRELOAD does not
 * affect. The hook on dlsym therefore answers lookups of the driver, NVML, cuBLAS, cuDNN and NCCL
 * with memshim's hooks. The hook on dlopen only watches for RTLD_DEEPBIND (shim/hooks/imports.h).
 *
 * glibc uses the caller's return address to resolve RTLD_NEXT, RTLD_DEFAULT and a library's search
 * path, so an ordinary C wrapper would change the results. Each exported function is instead an
 * assembly trampoline. The trampoline calls dlsym_route or dlopen_route with the caller's address
 * as a third argument, and then either returns that function's answer or jumps to glibc's function
 * with the return address intact. */
#include "shim/frameworks/calls/libraries.h"
#include "shim/frameworks/nccl/groups.h"
#include "shim/hooks/imports.h"
#include "shim/hooks/nvml.h"
#include "shim/hooks/unknown.h"
#include "shim/hooks/wrappers.h"
#include "shim/lookup/links.h"
#include "shim/process/process.h"

#include <dlfcn.h>

/* What a trampoline is to do. Both ABIs return this struct in two registers. */
struct route {
    void *answer;  /* the value to return to the program, if `forward` is NULL */
    void *forward; /* the function to jump to with the program's arguments, or NULL */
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

/* Returns the position in load order, from 1, of the library that contains the address, or 0 if no
 * library does. order_of(route_name) is memshim's own position. */
static size_t order_of(const void *address) {
    return links_library_of(address).order;
}

/* Routes the lookup of a driver function or of a hooked NVML function. */
static struct route route_name(void *handle, const char *name, const void *caller) {
    const struct route onward = {.forward = dlsym_real()};
    const char *library = wrappers_is_driver_name(name) ? "libcuda.so.1" : NVML_LIBRARY;
    /* For a caller that was loaded before memshim, RTLD_NEXT already finds the hook, and glibc can
     * answer. For a caller that was loaded later, RTLD_NEXT would skip memshim, so the real
     * function is looked up here and wrapped below. */
    void *found = handle != RTLD_NEXT                       ? dlsym_real()(handle, name)
                  : order_of(caller) > order_of(route_name) ? driver_find_next(name, library)
                                                            : NULL;
    if (found == NULL) {
        return onward;
    }
    if (order_of(found) == order_of(route_name)) {
        /* The lookup found memshim's own export. If the driver is absent or lacks the function, the
         * lookup must fail as it would without memshim. */
        void *next = driver_find_next(name, library);
        return (struct route){.answer = next != NULL ? found : dlsym_real()(RTLD_NEXT, name)};
    }
    /* Only functions of the driver and NVML are wrapped. A library to which memshim forwards this
     * call must get the real function, because a hook would call that library again, in a loop. */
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

/* Routes the lookup of a cuBLAS, cuDNN or NCCL function. A lookup in a library's handle would
 * bypass memshim's hook, so the answer is a wrapper that calls the hook and directs it to that
 * library. Lookups made by cuBLAS and cuDNN themselves are left alone, since their parts find each
 * other that way. */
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

/* Routes the lookup of an NCCL function. Programs look up NCCL's newer functions to learn whether
 * they exist, so a hook must not be returned for a function that the loaded NCCL lacks. NCCL's own
 * lookups are left alone, since NCCL looks up only the tables of its plugins. */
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

/* A program that has just loaded a library usually calls dlsym before it calls into that library. A
 * lookup is therefore a good moment to check the imports of newly loaded libraries. */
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
