/* Linked into the scenarios for a real GPU, in place of simgpu's controls. A scenario that uses one
 * is skipped, on simgpu too, so that CI runs just what a GPU would. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <string.h>

struct simgpu_stats simgpu_stats(void) {
    cr_skip_test("it reads simgpu's statistics");
    return (struct simgpu_stats){0};
}

void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error) {
    (void)skip, (void)count, (void)error;
    cr_skip_test("it makes %s fail", call);
}

bool simgpu_take_memory(int device, int64_t bytes) {
    (void)device, (void)bytes;
    cr_skip_test("it takes memory as another process would");
    return false;
}

bool gpu_has_controls(void) {
    return false;
}

void gpu_vet_variables(const char *variables) {
    if (strstr(variables, "SIMGPU_") != NULL) {
        cr_skip_test("it needs another card or driver");
    }
}
