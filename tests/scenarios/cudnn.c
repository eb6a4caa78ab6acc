/* cuDNN's backend calls, on simgpu's stand-in, whose kernel shows no address in its parameters. */
#include "shim/frameworks/cudnn_api.h"
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>

enum { CHANNELS = 4, PIXELS = PAGE / 4 / CHANNELS, ONE = 0x3f800000, FOUR = 0x40800000 };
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
    enum { DIMENSIONS = 902, STRIDES = 903 };
    void *made = with(create(), CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    with(made, DIMENSIONS, CUDNN_TYPE_INT64, 4,
         id == W ? (int64_t[]){CHANNELS, CHANNELS, 1, 1} : (int64_t[]){1, CHANNELS, 1, PIXELS});
    return with(made, STRIDES, CUDNN_TYPE_INT64, 4, (int64_t[]){CHANNELS, 1, CHANNELS, CHANNELS});
}

/* `first` is the attribute of the operation's filter, which those of its x and its y follow. */
static void *plan_by_heuristics(int first) {
    enum { HEURISTICS_GRAPH = 201, RESULTS = 202, PLAN_CONFIG = 401, OPERATIONS = 801 };
    void *operation =
        with_part(with_part(with_part(create(), first, tensor(W)), first + 1, tensor(X)), first + 2,
                  tensor(Y));
    void *heuristics =
        with_part(create(), HEURISTICS_GRAPH, with_part(create(), OPERATIONS, operation));
    void *config = create();
    finalize(heuristics);
    cr_assert_eq(cudnnBackendGetAttribute(heuristics, RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                          &(int64_t){0}, &config),
                 0);
    return with_part(create(), PLAN_CONFIG, config);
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

enum { FORWARD = 703, BACKWARD_TO_DATA = 709 };

Test(cudnn, an_execution_fetches_its_tensors_and_keeps_them_still) {
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    CUdeviceptr other = push_everything_out();
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    execute(plan_by_heuristics(FORWARD), x, y, 3);
    OK(gpu_add(VETTED_MIX, other, LIMIT, 1, gpu_stream()));
    cr_assert(gpu_holds(y, PAGE, FOUR));
    cr_assert_eq(simgpu_stats().bytes_in_place, in_place_bytes);
    expect_said("cuDNN runs bounded with 3 tensors, of which it may write 0x4");
}

Test(cudnn, a_tensors_role_comes_from_the_plan) {
    CUdeviceptr x = gpu_filled(PAGE, 0);
    execute(plan_by_heuristics(BACKWARD_TO_DATA), x, gpu_filled(PAGE, ONE), 3);
    cr_assert(gpu_holds(x, PAGE, FOUR));
    expect_said("of which it may write 0x1, and workspace 0x");
}

Test(cudnn, a_pack_with_too_many_tensors_is_unbounded) {
    execute(plan_by_heuristics(FORWARD), gpu_filled(PAGE, ONE), gpu_filled(PAGE, 0), 72);
    expect_said("cuDNN runs unbounded");
}

Test(cudnn, an_input_stays_clean_though_the_kernel_shows_its_address) {
    setenv("SIMGPU_BLAS_SHOWS", "1", 1);
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    void *plan = plan_by_heuristics(FORWARD);
    uint64_t written_bytes = 0;
    push_everything_out();
    for (int round = 0; round < 2; round++) {
        execute(plan, x, y, 3);
        written_bytes = simgpu_stats().bytes_to_host;
        cr_assert_eq(memshim_create_checkpoint(0, &(memshim_buffer){(void *)x, PAGE}, 1),
                     MEMSHIM_OK);
    }
    cr_assert_eq(simgpu_stats().bytes_to_host, written_bytes);
}
