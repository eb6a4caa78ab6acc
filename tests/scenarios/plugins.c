/* Rule 10: libraries that would reach the driver without passing through the shim (VirtualGL 39).
 */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>

static CUdeviceptr buffer;

static void set_up(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    cr_skip_test("the sanitizers refuse RTLD_DEEPBIND");
#endif
    cr_redirect_stderr();
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    buffer = gpu_alloc(2 * LIMIT);
}

TestSuite(plugins, .init = set_up);

/* Half of the buffer is on the host and not mapped, so the driver alone could not fill it. Returns
 * whether pages still move. */
static bool still_pages_after(const char *path, int flags, void *handle) {
    void *plugin = dlopen(build_path(path), flags);
    CUresult (*fill)(CUdeviceptr, size_t, uint32_t, void *) = dlsym(plugin, "plugin_fill");
    OK(fill(buffer, 2 * LIMIT, 5, handle));
    cr_assert(gpu_holds(buffer, 2 * LIMIT, 5));
    uint64_t unmaps = simgpu_stats().unmaps;
    push_everything_out();
    return simgpu_stats().unmaps > unmaps;
}

Test(plugins, an_ordinary_one_changes_nothing) {
    cr_assert(still_pages_after("tests/plugin.so", RTLD_NOW, NULL));
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_NOW, NULL));
    expect_said(NULL);
}

Test(plugins, one_that_is_bound_to_the_driver_is_named_and_pages_stay_still) {
    cr_assert_not(still_pages_after("tests/plugin.so", RTLD_NOW | RTLD_DEEPBIND, NULL));
    expect_said("plugin.so is bound past memshim");
}

Test(plugins, so_is_one_that_would_look_the_driver_up) {
    cr_assert_not(still_pages_after("tests/finding_plugin.so", RTLD_NOW | RTLD_DEEPBIND, NULL));
    expect_said("finding_plugin.so is bound past memshim");
}

Test(plugins, one_that_is_not_bound_yet_is_bound_to_the_shim) {
    cr_assert(still_pages_after("tests/plugin.so", RTLD_LAZY | RTLD_DEEPBIND, NULL));
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_LAZY | RTLD_DEEPBIND, NULL));
    expect_said(NULL);
}

Test(plugins, rtld_next_does_not_lead_past_the_shim) {
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_NOW, RTLD_NEXT));
    expect_said(NULL);
}
