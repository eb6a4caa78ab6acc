/* Tests of safety rule 3: memshim must not make a program hang. Each program here finishes without
 * the shim, but would deadlock if the shim waited for all work on the device. On simgpu these tests
 * also make each remap call wait for all work, so a remap at the wrong time hangs too. */
#include "tests/scenarios/scenario.h"

#include <pthread.h>

#define SHORT_DEADLINE SMALL "MEMSHIM_DEADLINE_MS=20 "

static CUcontext context;
static CUdeviceptr cold;
static uint32_t *flag;

static void set_up(void) {
    context = gpu_start(gpu_has_controls() ? SHORT_DEADLINE "SIMGPU_REMAP_DRAINS=1 SIMGPU_DEVICES=2"
                                           : SHORT_DEADLINE);
    cold = gpu_filled(PAGE, 1);
    push_everything_out();
    flag = gpu_flag();
}

TestSuite(hangs, .init = set_up);

/* Launches a kernel, allocates and copies. The shim would normally remap pages for each of these
 * calls. */
static void work_while_blocked(void) {
    CUstream stream = gpu_stream();
    OK(gpu_add(VETTED_MIX, cold, PAGE, 1, stream));
    CUdeviceptr fresh = gpu_alloc(PAGE);
    OK(cuMemcpyDtoDAsync_v2(fresh, cold, PAGE, stream));
    OK(cuStreamSynchronize(stream));
}

static void expect_recovery(void) {
    OK(cuCtxSynchronize());
    cr_assert(gpu_holds(cold, PAGE, 2));
    if (gpu_has_controls()) {
        link_bytes_to_use(cold, PAGE);
        cr_assert_eq(link_bytes_to_use(cold, PAGE), 0, "pages move again");
    }
}

static void release(void) {
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

Test(hangs, a_wait_for_a_value) {
    OK(cuStreamWaitValue32_v2(gpu_stream(), (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    work_while_blocked();
    release();
    expect_recovery();
}

Test(hangs, a_persistent_kernel) {
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, gpu_stream()));
    work_while_blocked();
    release();
    expect_recovery();
}

static void take_lock(void *lock) {
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

Test(hangs, a_host_callback_that_needs_a_lock) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    OK(cuLaunchHostFunc(gpu_stream(), take_lock, &lock));
    work_while_blocked();
    pthread_mutex_unlock(&lock);
    expect_recovery();
}

Test(hangs, one_thread_that_feeds_two_gpus) {
    CUcontext second = NULL;
    int count = 0;
    OK(cuDeviceGetCount(&count));
    if (count < 2) {
        cr_skip_test("this test needs two GPUs");
    }
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, gpu_stream()));
    work_while_blocked();
    OK(cuCtxCreate_v2(&second, 0, 1));
    OK(gpu_add(MIX, (CUdeviceptr)flag, 4, 1, NULL));
    OK(cuCtxSetCurrent(context));
    expect_recovery();
}

static void *peer_rank(void *unused) {
    OK(cuCtxSetCurrent(context));
    work_while_blocked();
    OK(gpu_add(MIX, (CUdeviceptr)flag, 4, 1, gpu_stream()));
    return unused;
}

/* As in an NCCL collective, this rank's kernel and its host thread wait for a peer that has not yet
 * launched its own kernel. */
Test(hangs, a_collective_whose_peer_is_late) {
    CUstream stream = gpu_stream();
    pthread_t peer;
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, stream));
    pthread_create(&peer, NULL, peer_rank, NULL);
    OK(cuStreamSynchronize(stream));
    pthread_join(peer, NULL);
    expect_recovery();
}

/* If the shim later recorded an event on the legacy stream, that event would make the second
 * blocking stream wait for the first. */
Test(hangs, the_shims_own_events_order_nothing) {
    CUstream blocking[2];
    OK(cuStreamCreate(&blocking[0], CU_STREAM_DEFAULT));
    OK(cuStreamCreate(&blocking[1], CU_STREAM_DEFAULT));
    OK(gpu_add(MIX, (CUdeviceptr)gpu_flag(), 4, 1, NULL));
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, blocking[0]));
    work_while_blocked();
    OK(gpu_add(MIX, (CUdeviceptr)flag, 4, 1, blocking[1]));
    expect_recovery();
}

Test(hangs, an_address_that_blocked_work_will_write_goes_to_no_other_stream) {
    CUstream blocked = gpu_stream();
    CUdeviceptr freed = 0;
    CUdeviceptr other = 0;
    OK(cuMemAllocAsync(&freed, KIB, blocked));
    flag = gpu_gate(blocked);
    OK(cuMemsetD8Async(freed, 1, KIB, blocked));
    OK(cuMemFreeAsync(freed, blocked));
    OK(cuMemAllocAsync(&other, KIB, gpu_stream()));
    release();
    cr_assert_neq(other, freed);
}
