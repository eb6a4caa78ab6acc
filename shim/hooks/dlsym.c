/* The hook on dlsym, through which runtimes and libraries find the driver.
 *
 * glibc resolves RTLD_NEXT and RTLD_DEFAULT from the caller's return address. So the exported
 * dlsym is a few instructions that ask `dlsym_route` and then jump, rather than call, to the
 * real one for every name that is not ours. */
#include "shim/hooks/wrappers.h"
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

static const void *object_of(const void *address) {
    Dl_info info;
    return address != NULL && dladdr(address, &info) != 0 ? info.dli_fbase : NULL;
}

static struct route route_driver_name(void *handle, const char *name, const void *caller) {
    const struct route onward = {.forward = dlsym_real()};
    void *found = dlsym_real()(handle, name);
    if (found == NULL) {
        return onward;
    }
    if (object_of(found) == object_of(route_driver_name)) {
        /* Our own export must not make a driver, or a call that it lacks, seem to be there. */
        void *next = driver_find_next(name, "libcuda.so.1");
        return (struct route){.answer = next != NULL ? found : dlsym_real()(RTLD_NEXT, name)};
    }
    /* Whoever the shim passes a call on to must get the real thing, or the call would loop. */
    if (!driver_is_in_library(found, "libcuda.so") ||
        object_of(caller) == object_of(driver_find_next(name, "libcuda.so.1")) ||
        process_own_mode() == MODE_OFF) {
        return onward;
    }
    void *wrapper = wrapper_for_symbol(name, found);
    dlerror();
    return (struct route){.answer = wrapper};
}

RUNS_EARLY __attribute__((used)) struct route dlsym_route(void *handle, const char *name,
                                                          const void *caller) {
    if (handle != RTLD_NEXT && name != NULL && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' &&
        name[2] <= 'Z') {
        return route_driver_name(handle, name, caller);
    }
    return (struct route){.forward = dlsym_real()};
}
