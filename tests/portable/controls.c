/* Replaces simgpu's controls in the scenarios that are built for a real GPU. A scenario that uses a
 * control is skipped. That happens on simgpu too, so that CI runs exactly the scenarios that a real
 * GPU would run. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <string.h>

struct simgpu_stats simgpu_stats(void) {
    cr_skip_test("this test reads simgpu's statistics");
    return (struct simgpu_stats){0};
}

void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error) {
    (void)skip, (void)count, (void)error;
    cr_skip_test("this test needs simgpu to make %s fail", call);
}

bool simgpu_take_memory(int device, int64_t bytes) {
    (void)device, (void)bytes;
    cr_skip_test("this test needs simgpu to take device memory as another process would");
    return false;
}

bool gpu_has_controls(void) {
    return false;
}

void gpu_vet_variables(const char *variables) {
    if (strstr(variables, "SIMGPU_") != NULL) {
        cr_skip_test("this test needs simgpu to simulate a particular card or driver");
    }
}
