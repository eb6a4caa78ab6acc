/* Runs the checks in tests/structure on memshim's source, and tests that each check can fail. */
#include "tests/process/shell.h"

TestSuite(structure, .init = shell_enter, .fini = shell_leave);

#define CHECK(name) "awk -f \"$TEST_SOURCE\"/tests/structure/" name ".awk "
#define IN_SOURCE "cd \"$TEST_SOURCE\" && "

Test(structure, includes_go_one_way) {
    EXPECT_STATUS(IN_SOURCE CHECK("includes") "$(find shim core policies -name '*.[ch]')", 0);
}

Test(structure, an_include_that_goes_the_wrong_way_is_named) {
    static const char *const wrong[][2] = {
        {"shim/cuda/submit", "shim/frameworks/kernels/kernels.h"},
        {"shim/cuda/context", "shim/cuda/memory/memory.h"},
        {"shim/cuda/copy", "shim/cuda/ipc/export.h"},
        {"shim/cuda/unlisted", "shim/cuda/context/streams.h"},
        {"shim/frameworks/kernels", "shim/frameworks/cudnn/api.h"},
        {"core/pager/memory", "core/pager/migrate/migrator.h"},
        {"core/pager/placement", "core/pager/pager.h"},
        {"core/profile/analysis", "core/profile/report/json.h"},
        {"shim/hooks", "tools/simgpu/include/simgpu.h"},
        {"shim/lookup", "shim/hooks/wrappers.h"},
        {"shim/profiler", "shim/cuda/context/thread.h"},
        {"shim/hooks", "core/pager/state/state.h"},
        {"shim/cuda/submit", "shim/profiler/record.h"},
        {"core/pager", "core/profile/allocations/profile.h"},
        {"core/profile/allocations", "core/pager/pager.h"},
        {"core/pager", "shim/process/lock.h"},
        {"policies", "core/gpu.h"},
    };
    for (size_t i = 0; i < COUNT(wrong); i++) {
        char command[512];
        snprintf(
            command, sizeof command,
            "d=%s; mkdir -p $d && echo '#include \"%s\"' >$d/a.c && " CHECK("includes") "$d/a.c",
            wrong[i][0], wrong[i][1]);
        EXPECT_STATUS(command, 1);
        EXPECT_OUTPUT(wrong[i][1]);
    }
}

/* Two modules are exempt. lock.c implements the lock. exit.c may run in a signal handler, on a
 * thread that may or may not hold the lock. */
Test(structure, a_function_that_may_give_up_the_lock_says_so) {
    EXPECT_STATUS(
        IN_SOURCE CHECK(
            "locks") "$(find shim core -name '*.[ch]' ! -name 'lock.[ch]' ! -name exit.c)",
        0);
}

Test(structure, one_that_does_not_or_that_keeps_the_lock_is_named) {
    EXPECT_STATUS("printf 'void drops(void) {\\n    wait_unlocking();\\n}\\n"
                  "void keeps(void) {\\n    process_lock();\\n}\\n' >a.c && " CHECK("locks") "a.c",
                  1);
    EXPECT_OUTPUT("drops may give up the lock");
    EXPECT_OUTPUT("keeps returns with the lock changed");
}
