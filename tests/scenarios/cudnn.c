/* cuDNN's backend calls, on simgpu's stand-in, whose kernel shows no address in its parameters. */
#include "shim/frameworks/cudnn_api.h"
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>

enum { CHANNELS = 4, PIXELS = PAGE / 4 / CHANNELS, ONE = 0x3f800000, FOUR = 0x40800000 };
enum { CUDNN_TYPE_INT64 = 3, CUDNN_TYPE_BACKEND_DESCRIPTOR = 15 };
enum { X = 'x', W = 'w', Y = 'y' };

static int (*finalize)(void *descriptor);

static void set_up(void) {
    cr_redirect_stderr();
    gpu_start(SMALL CUDA_13 "MEMSHIM_POLICY=lru MEMSHIM_LOG=debug");
    finalize = dlsym(dlopen(build_path("simgpu/libsimgpu_runtime.so"), RTLD_NOW | RTLD_GLOBAL),
                     "cudnnBackendFinalize");
}

TestSuite(cudnn, .init = set_up);

static void *create(void) {
    void *descriptor = NULL;
    cr_assert_eq(cudnnBackendCreateDescriptor(0, &descriptor), 0);
    return descriptor;
}

static void *with(void *descriptor, int name, int type, int64_t count, const void *elements) {
    cr_assert_eq(cudnnBackendSetAttribute(descriptor, name, type, count, elements), 0);
    return descriptor;
}

static void *with_part(void *descriptor, int name, void *part) {
    finalize(part);
    return with(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static void *tensor(int64_t id) {
    enum { DIMENSIONS = 902, STRIDES = 903, UNIQUE_ID = 906 };
    void *made = with(create(), UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    with(made, DIMENSIONS, CUDNN_TYPE_INT64, 4,
         id == W ? (int64_t[]){CHANNELS, CHANNELS, 1, 1} : (int64_t[]){1, CHANNELS, 1, PIXELS});
    return with(made, STRIDES, CUDNN_TYPE_INT64, 4, (int64_t[]){CHANNELS, 1, CHANNELS, CHANNELS});
}

static void *plan_convolution(void) {
    enum { CONFIG_ENGINE = 300, PLAN_CONFIG = 401, OPERATIONS = 801, ENGINE_GRAPH = 1300 };
    enum { FORWARD_W = 703, FORWARD_X = 704, FORWARD_Y = 705 };
    void *operation = with_part(create(), FORWARD_W, tensor(W));
    with_part(operation, FORWARD_X, tensor(X));
    with_part(operation, FORWARD_Y, tensor(Y));
    void *engine = with_part(create(), ENGINE_GRAPH, with_part(create(), OPERATIONS, operation));
    return with_part(create(), PLAN_CONFIG, with_part(create(), CONFIG_ENGINE, engine));
}

static void execute(void *plan, CUdeviceptr x, CUdeviceptr y, int64_t count) {
    int64_t ids[72] = {X, W, Y};
    CUdeviceptr pointers[72] = {x, gpu_filled(4 * CHANNELS * CHANNELS, ONE), y};
    void *pack = with(create(), CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    with(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers);
    with(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
         &(CUdeviceptr){gpu_alloc(4096)});
    finalize(pack);
    cr_assert_eq(cudnnBackendExecute(NULL, plan, pack), 0);
    cr_assert_eq(cudnnBackendDestroyDescriptor(pack), 0);
}

Test(cudnn, an_execution_fetches_its_tensors_and_keeps_them_still) {
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    CUdeviceptr other = push_everything_out();
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    execute(plan_convolution(), x, y, 3);
    OK(gpu_add(VETTED_MIX, other, LIMIT, 1, gpu_stream()));
    cr_assert(gpu_holds(y, PAGE, FOUR));
    cr_assert_eq(simgpu_stats().bytes_in_place, in_place_bytes);
    expect_said("cuDNN runs bounded with 3 tensors and workspace 0x");
}

Test(cudnn, a_pack_with_too_many_tensors_is_unbounded) {
    execute(plan_convolution(), gpu_filled(PAGE, ONE), gpu_filled(PAGE, 0), 72);
    expect_said("cuDNN runs unbounded");
}

/* A page on the host is unmapped at its fetch only if some work had it mapped there. */
Test(cudnn, an_address_that_the_kernel_shows_does_not_hold_the_tensor_before) {
    setenv("SIMGPU_BLAS_SHOWS", "1", 1);
    CUdeviceptr neighbour = gpu_filled(PAGE, 0);
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    cr_assert_eq(x, neighbour + PAGE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    push_everything_out();
    execute(plan_convolution(), x, y, 3);
    OK(cuCtxSynchronize());
    uint64_t unmaps = simgpu_stats().unmaps;
    cr_assert_eq(link_bytes_to_use(neighbour, PAGE), PAGE);
    cr_assert_eq(simgpu_stats().unmaps - unmaps, 1, "only the page that made room was unmapped");
}
