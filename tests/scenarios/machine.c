/* Tests of the host limit with NUMA nodes, cgroups, and RAM that grows. This file replaces fopen,
 * so that each test can supply its own contents for files in /proc and /sys. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CARD "SIMGPU_MEMORY=64MiB MEMSHIM_DEVICE_LIMIT=8MiB "
#define NODE(number) "/sys/devices/system/node/node" #number "/meminfo"

static struct { const char *path, *text; } files[8];

__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode) {
    for (size_t i = 0; i < COUNT(files) && files[i].path != NULL; i++) {
        if (strcmp(files[i].path, path) == 0) {
            return fmemopen((void *)files[i].text, strlen(files[i].text), "r");
        }
    }
    return ((__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen"))(path, mode);
}

static void pretend(const char *path, const char *text) {
    size_t i = 0;
    while (files[i].path != NULL && strcmp(files[i].path, path) != 0) {
        i++;
    }
    files[i].path = path;
    files[i].text = text;
}

static void set_up(void) {
    cr_redirect_stderr();
    pretend("/proc/meminfo", "MemTotal: 98304 kB\n");
    pretend("/proc/self/status", "Mems_allowed:\t7\nMems_allowed_list:\t0-1,2\n");
    pretend(NODE(0), "Node 0 MemTotal: 32768 kB\n");
    pretend(NODE(1), "Node 1 MemTotal: 32768 kB\n");
    pretend(NODE(2), "Node 2 MemTotal: 32768 kB\n");
    pretend("/proc/self/cgroup", "0::/job\n");
}

TestSuite(machine, .init = set_up);

/* Allocates pages until an allocation fails, and checks every byte. Returns the bytes in host
 * frames. */
static uint64_t fill_host(void) {
    CUdeviceptr buffers[64];
    uint32_t count = 0;
    while (count < COUNT(buffers) && cuMemAlloc_v2(&buffers[count], PAGE) == CUDA_SUCCESS) {
        OK(cuMemsetD32_v2(buffers[count], count, PAGE / 4));
        count++;
    }
    while (count-- > 0) {
        cr_assert(gpu_holds(buffers[count], PAGE, count));
    }
    return simgpu_stats().host_frame_bytes;
}

Test(machine, the_drivers_own_choice_serves_when_the_nearest_node_refuses) {
    gpu_start(CARD "SIMGPU_NODES=refuses,refuses,refuses");
    cr_assert_eq(fill_host(), 48 * MIB);
    expect_said(NULL);
}

Test(machine, other_nodes_serve_when_the_nearest_is_full) {
    gpu_start(CARD "SIMGPU_DRIVER=12080 SIMGPU_NODES=4MiB,refuses,10MiB MEMSHIM_HOST_LIMIT=40MiB");
    cr_assert_eq(fill_host(), 14 * MIB);
}

Test(machine, the_default_is_half_of_the_nodes_that_give_frames) {
    gpu_start(CARD "SIMGPU_DRIVER=12080 SIMGPU_NODES=refuses,any,refuses");
    cr_assert_eq(fill_host(), 16 * MIB);
}

Test(machine, a_node_that_crashes_the_driver_is_never_asked) {
    gpu_start(CARD "SIMGPU_DRIVER=12080 SIMGPU_NODES=crashes,any,any");
    cr_assert_eq(fill_host(), 32 * MIB);
}

Test(machine, nor_is_one_that_hangs) {
    gpu_start(CARD "MEMSHIM_DEADLINE_MS=500 SIMGPU_NODES=hangs,any,any");
    cr_assert_eq(fill_host(), 48 * MIB);
}

Test(machine, the_default_grows_with_the_machine) {
    pretend("/proc/meminfo", "MemTotal: 8192 kB\n");
    gpu_start(CARD);
    cr_assert_eq(fill_host(), 4 * MIB);
    pretend("/proc/meminfo", "MemTotal: 98304 kB\n");
    cr_assert_eq(fill_host(), 48 * MIB);
}

Test(machine, a_host_limit_above_the_cgroups_is_cut_down) {
    pretend("/sys/fs/cgroup/job/memory.max", "25165824\n");
    gpu_start(CARD "MEMSHIM_HOST_LIMIT=64MiB");
    cr_assert_eq(fill_host(), 24 * MIB);
    expect_said("keeping to 24.0 MiB, unless MEMSHIM_CGROUP=ignore");
}

Test(machine, the_cgroup_can_be_ignored) {
    pretend("/sys/fs/cgroup/job/memory.max", "25165824\n");
    gpu_start(CARD "MEMSHIM_HOST_LIMIT=64MiB MEMSHIM_CGROUP=ignore");
    cr_assert_eq(fill_host(), 64 * MIB);
}

Test(machine, frames_and_what_the_cgroup_already_holds_stay_within_its_limit) {
    pretend("/sys/fs/cgroup/job/memory.max", "67108864\n");
    pretend("/sys/fs/cgroup/job/memory.stat", "anon 54525952\nfile 8000000\n");
    gpu_start(CARD);
    cr_assert_eq(fill_host(), 12 * MIB);
}
