/* Tests of the shim's hooks for cuDNN's backend API, and the helpers of cudnn.h. */
#include "tests/scenarios/cudnn.h"

#include <dlfcn.h>

enum { ONE = 0x3f800000, ENGINES = 3 };
enum { X = 'x', W = 'w', Y = 'y' };

/* These constants from cudnn_graph.h are missing from the shim's api.h, because the shim does not
 * need them. */
enum { HEURISTICS = 4, PLAN = 5, FORWARD = 10, GRAPH = 15, PACK = 16, TENSOR = 17 };
enum { HEURISTICS_GRAPH = 201, PLAN_CONFIG = 401 };
enum { FORWARD_W = 703, FORWARD_X = 704, FORWARD_Y = 705, GRAPH_OPERATIONS = 801 };
enum { TENSOR_DIMENSIONS = 902, TENSOR_STRIDES = 903, TENSOR_ID = 906 };

void *dnn_handle;
static void *runtime;

void *dnn_function(const char *name) {
    void *function = dlsym(runtime, name);
    cr_assert_not_null(function, "%s is missing", name);
    return function;
}

void dnn_start(const char *variables) {
    cr_redirect_stderr();
    gpu_start(variables);
    runtime = dlopen(build_path("simgpu/libsimgpu_runtime.so"), RTLD_NOW | RTLD_GLOBAL);
    UNHOOKED(cudnnCreate, &dnn_handle);
}

static void *create(int type) {
    void *descriptor = NULL;
    DNN_OK(cudnnBackendCreateDescriptor(type, &descriptor));
    return descriptor;
}

static void *with(void *descriptor, int name, int type, int64_t count, const void *elements) {
    DNN_OK(cudnnBackendSetAttribute(descriptor, name, type, count, elements));
    return descriptor;
}

static void * final(void *descriptor) {
    UNHOOKED(cudnnBackendFinalize, descriptor);
    return descriptor;
}

static void *with_part(void *descriptor, int name, void *part) {
    with(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(void *){final(part)});
    DNN_OK(cudnnBackendDestroyDescriptor(part));
    return descriptor;
}

static void *tensor(int64_t id, int64_t batch, int64_t pixels, bool has_channels_last) {
    void *made = with(create(TENSOR), TENSOR_ID, CUDNN_TYPE_INT64, 1, &id);
    with(made, TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, (int64_t[]){batch, DNN_CHANNELS, 1, pixels});
    return with(made, TENSOR_STRIDES, CUDNN_TYPE_INT64, 4,
                has_channels_last ? (int64_t[]){DNN_CHANNELS * pixels, 1, 1, DNN_CHANNELS}
                                  : (int64_t[]){DNN_CHANNELS * pixels, pixels, 1, 1});
}

void *dnn_heuristics(size_t image_bytes, bool has_channels_last) {
    int64_t pixels = (int64_t)image_bytes / 4 / DNN_CHANNELS;
    void *operation =
        with_part(create(FORWARD), FORWARD_X, tensor(X, 1, pixels, has_channels_last));
    with_part(operation, FORWARD_W, tensor(W, DNN_CHANNELS, 1, true));
    with_part(operation, FORWARD_Y, tensor(Y, 1, pixels, has_channels_last));
    void *graph = with_part(create(GRAPH), GRAPH_OPERATIONS, operation);
    return final(with_part(create(HEURISTICS), HEURISTICS_GRAPH, graph));
}

void *dnn_plan(void *heuristics, int place) {
    void *configs[ENGINES];
    for (int i = 0; i <= place; i++) {
        configs[i] = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    }
    int64_t count = 0;
    DNN_OK(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                    CUDNN_TYPE_BACKEND_DESCRIPTOR, place + 1, &count, configs));
    cr_assert_eq(count, place + 1);
    void *plan = with(create(PLAN), PLAN_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &configs[place]);
    for (int i = 0; i <= place; i++) {
        DNN_OK(cudnnBackendDestroyDescriptor(configs[i]));
    }
    return final(plan);
}

int64_t dnn_workspace_bytes(void *plan) {
    int64_t size_bytes = -1;
    DNN_OK(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                    CUDNN_TYPE_INT64, 1, NULL, &size_bytes));
    return size_bytes;
}

void dnn_convolve(void *plan, CUdeviceptr x, CUdeviceptr y, CUdeviceptr workspace, int64_t count) {
    int64_t ids[72] = {X, W, Y};
    CUdeviceptr pointers[72] = {x, gpu_filled(DNN_FILTER_BYTES, ONE), y};
    void *pack =
        with(create(PACK), CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    with(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers);
    with(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace);
    DNN_OK(cudnnBackendExecute(dnn_handle, plan, final(pack)));
    DNN_OK(cudnnBackendDestroyDescriptor(pack));
}

static void set_up(void) {
    dnn_start(SMALL CUDA_13 "MEMSHIM_POLICY=lru MEMSHIM_LOG=debug");
}

TestSuite(cudnn, .init = set_up);

/* The second engine unfolds the image into its workspace. simgpu faults if a page is unmapped while
 * a kernel touches it. */
Test(cudnn, an_execution_fetches_its_tensors_and_keeps_them_from_moving) {
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    CUdeviceptr workspace = gpu_filled(PAGE, 0);
    CUdeviceptr other = push_everything_out();
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    void *plan = dnn_plan(dnn_heuristics(PAGE, true), 1);
    cr_assert_eq(dnn_workspace_bytes(plan), PAGE);
    dnn_convolve(plan, x, y, workspace, 3);
    OK(gpu_add(VETTED_MIX, other, LIMIT, 1, gpu_stream()));
    OK(cuCtxSynchronize());
    cr_assert(gpu_holds(x, PAGE, ONE));
    cr_assert_eq(simgpu_stats().bytes_in_place, in_place_bytes);
    expect_said("cuDNN runs bounded with 3 tensors and workspace 0x");
}

Test(cudnn, a_pack_with_too_many_tensors_is_unbounded) {
    void *plan = dnn_plan(dnn_heuristics(PAGE, true), 0);
    dnn_convolve(plan, gpu_filled(PAGE, ONE), gpu_filled(PAGE, 0), 0, 72);
    expect_said("cuDNN runs unbounded");
}

/* The fetch of a host page unmaps the page only if earlier work had it mapped on the host. So the
 * count of unmaps shows whether the convolution also claimed its neighbour. */
Test(cudnn, an_address_that_the_kernel_shows_does_not_hold_the_tensor_before) {
    setenv("SIMGPU_BLAS_SHOWS", "1", 1);
    CUdeviceptr neighbour = gpu_filled(PAGE, 0);
    CUdeviceptr x = gpu_filled(PAGE, ONE);
    cr_assert_eq(x, neighbour + PAGE);
    CUdeviceptr y = gpu_filled(PAGE, 0);
    push_everything_out();
    dnn_convolve(dnn_plan(dnn_heuristics(PAGE, true), 0), x, y, 0, 3);
    OK(cuCtxSynchronize());
    uint64_t unmaps = simgpu_stats().unmaps;
    cr_assert_eq(link_bytes_to_use(neighbour, PAGE), PAGE);
    cr_assert_eq(simgpu_stats().unmaps - unmaps, 1, "only the page that made room was unmapped");
}
