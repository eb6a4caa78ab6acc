/* A program that makes the report as large and as awkward as possible. It has many launches, call
 * sites and named buffers, and the names contain control characters and invalid UTF-8. */
#include "shim/memshim.h"
#include "tests/support/gpu.h"

#include <stdio.h>
#include <string.h>

enum { BUFFERS = 3000, LAUNCHES = 20000, PATH_BITS = 12 };

/* Allocates at the end of a chain of recursive calls that depends on the bits of `path`. Each value
 * of `path` thus has its own stack, and counts as a separate call site. */
__attribute__((noinline)) static CUdeviceptr allocate_by_path(unsigned path, int depth) {
    volatile CUdeviceptr address = 0;
    if (depth == 0) {
        address = gpu_filled(8 * KIB, 0);
    } else if (path % 2 == 0) {
        address = allocate_by_path(path / 2, depth - 1) + 1;
        address = address - 1;
    } else {
        address = allocate_by_path(path / 2, depth - 1);
    }
    return address;
}

int main(void) {
    static CUdeviceptr buffers[BUFFERS];
    gpu_start("");
    for (unsigned i = 0; i < BUFFERS; i++) {
        char name[300];
        memset(name, 1, sizeof name);
        name[snprintf(name, sizeof name, "%u\x1b[2J\xff\xc2\x9b\"\\</script>\xc3\xa9", i)] = '\n';
        name[sizeof name - 1] = '\0';
        buffers[i] = allocate_by_path(i, PATH_BITS);
        if (memshim_name((const void *)buffers[i], name, MEMSHIM_ROLE_PARAMETER) != MEMSHIM_OK) {
            return 1;
        }
    }
    for (unsigned i = 0; i < LAUNCHES; i++) {
        OK(gpu_add(VETTED_MIX, buffers[i % BUFFERS], 4, 1, NULL));
    }
    OK(cuCtxSynchronize());
    return 0;
}
