/* Tests of memshim's messages about JAX's arena, the large block of device memory that JAX
 * allocates for itself. tests/clients runs the same checks with the real JAX. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>
#include <stdlib.h>

#define SETTINGS \
    "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async and XLA_FLAGS=--xla_gpu_enable_command_buffer="

static CUresult (*make_arena)(size_t size_bytes);
static char report[1 << 16];

static void set_up(void) {
    cr_redirect_stderr();
    gpu_start("SIMGPU_MEMORY=256MiB SIMGPU_DATA=0 MEMSHIM_LOG=summary");
    make_arena = dlsym(dlopen(build_path("tests/xla_cuda_plugin.so"), RTLD_NOW), "make_arena");
}

TestSuite(jax, .init = set_up);

Test(jax, a_large_arena_is_named_with_the_settings_that_avoid_it) {
    OK(make_arena(192 * MIB));
    gpu_read_report(report, sizeof report);
    cr_assert_null(strstr(report, "Little room is left"), "the arena was taken for a need");
    expect_said("192.0 MiB of device memory is left to the driver and cannot be offloaded, because "
                "it is JAX's arena. To let JAX exceed the card, set " SETTINGS "\n");
}

Test(jax, an_arena_that_cannot_grow_blames_no_other_program) {
    OK(make_arena(32 * MIB));
    EXPECT(make_arena(256 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    gpu_read_report(report, sizeof report);
    cr_assert(strstr(report, "no room for more of JAX's arena") && strstr(report, SETTINGS) &&
                  !strstr(report, "other programs"),
              "%s", report);
    expect_said("memshim: To let JAX exceed the card, set " SETTINGS "\n");
}

Test(jax, the_same_calls_from_another_library_do_not_name_it) {
    CUmemGenericAllocationHandle handle = 0;
    OK(cuMemCreate(&handle, 192 * MIB, &DEVICE_FRAME, 0));
    EXPECT(cuMemCreate(&handle, 256 * MIB, &DEVICE_FRAME, 0), CUDA_ERROR_OUT_OF_MEMORY);
    gpu_read_report(report, sizeof report);
    cr_assert(strstr(report, "makes it with cuMemCreate") && !strstr(report, "JAX"), "%s", report);
}
