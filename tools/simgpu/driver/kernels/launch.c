#include "kernels/launch.h"
#include "kernels/ptx.h"
#include "memory/trace.h"
#include "work/stream.h"

#include <stdlib.h>

struct kernel_op {
    struct op op;
    enum function_kind kind;
    const struct simgpu_kernel *host;
    const char *ptx;
    struct uses uses;
    _Alignas(16) char arguments[];
};

struct host_run {
    struct simgpu_run run;
    struct toucher *toucher;
};

void uses_add(struct uses *uses, struct use use) {
    uses->items = sim_resize(uses->items, (uses->count + 1) * sizeof use);
    uses->items[uses->count++] = use;
}

/* After a fault the kernel goes on, in scratch memory. */
static void open_window(struct simgpu_run *run, struct simgpu_window *window, uint64_t address) {
    static _Alignas(16) char scratch[64];
    struct mapping *mapping = space_touch(((struct host_run *)run)->toucher, address);
    if (mapping == NULL) {
        *window = (struct simgpu_window){.start = address, .bytes = scratch};
        return;
    }
    uint64_t before = 0;
    uint64_t from = 0;
    char *byte = store_bytes(mapping->store, address - mapping->start, &before, &from);
    *window = (struct simgpu_window){address - before, before + from, byte - before,
                                     mapping->store->location == HOST};
}

static void touch_use(const struct use *use, struct toucher *toucher, struct kernel_cost *cost) {
    tensor_read(toucher, use->tensor, use->start, use->end, true);
    for (uint64_t address = use->start, step = 0; address < use->end; address += step) {
        const struct mapping *mapping = space_touch(toucher, address);
        if (mapping == NULL) {
            return;
        }
        step = mapping_rest(mapping, address, use->end - address);
        cost->device_bytes += use->link_crossings > 0 ? step : 0;
        cost->host_bytes += mapping->store->location == HOST ? step * use->link_crossings : 0;
    }
}

static bool run_kernel(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    struct kernel_op *op = (struct kernel_op *)base;
    struct host_run host = {.run.open_window = open_window, .toucher = toucher};
    struct kernel_cost cost = {0};
    if (toucher->context->fault != CUDA_SUCCESS) {
        return true;
    }
    for (size_t i = 0; i < op->uses.count; i++) {
        touch_use(&op->uses.items[i], toucher, &cost);
    }
    if (op->kind == FUNCTION_GEMM) {
        cost.flops = gemm_run(&host.run, op->arguments);
    } else if (op->kind == FUNCTION_PTX) {
        ptx_run(&host.run, op->ptx, op->arguments);
    } else if (op->kind == FUNCTION_HOST) {
        op->host->run(&host.run, op->arguments);
        if (host.run.waiting) {
            return false;
        }
        cost.host_bytes = host.run.touched_bytes[true];
        cost.device_bytes = host.run.touched_bytes[false] + cost.host_bytes;
    }
    *time_ns = engine_run_kernel(toucher->context->device, *time_ns, cost);
    return true;
}

static void copy_uses(struct op *base) {
    struct uses *uses = &((struct kernel_op *)base)->uses;
    struct uses shared = *uses;
    *uses = (struct uses){0};
    for (size_t i = 0; i < shared.count; i++) {
        tensor_retain(shared.items[i].tensor);
        uses_add(uses, shared.items[i]);
    }
}

static void free_uses(struct op *base) {
    struct uses *uses = &((struct kernel_op *)base)->uses;
    for (size_t i = 0; i < uses->count; i++) {
        tensor_release(uses->items[i].tensor);
    }
    free(uses->items);
}

static CUresult find_packed_arguments(void **extra, size_t needed_bytes, const void **packed) {
    size_t size_bytes = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            *packed = extra[1];
        } else {
            REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, CUDA_ERROR_INVALID_VALUE);
            size_bytes = *(size_t *)extra[1];
        }
    }
    return *packed != NULL && size_bytes >= needed_bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult launch_create_op(struct op **created, CUfunction function, const unsigned grid[3],
                          void **parameters, void **extra) {
    static const struct op_type type = {
        .run = run_kernel, .cloned = copy_uses, .destroyed = free_uses};
    REQUIRE(function != NULL, CUDA_ERROR_INVALID_HANDLE);
    const struct layout *layout = function->layout;
    REQUIRE(grid[0] > 0 && grid[1] > 0 && grid[2] > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(layout->count == 0 || (parameters == NULL) != (extra == NULL),
            CUDA_ERROR_INVALID_VALUE);
    const void *packed = NULL;
    if (parameters == NULL && layout->count > 0) {
        TRY(find_packed_arguments(extra, layout->total_bytes, &packed));
    }
    TRY(module_load_function(function, context_current()));
    struct kernel_op *op = op_create(&type, sizeof *op + layout->total_bytes);
    op->kind = function->kind;
    op->host = function->host;
    op->ptx = function->ptx;
    for (size_t i = 0; i < layout->count; i++) {
        struct parameter parameter = layout->parameters[i];
        memcpy(op->arguments + parameter.offset,
               parameters != NULL ? parameters[i] : (const char *)packed + parameter.offset,
               parameter.size_bytes);
    }
    if (op->kind == FUNCTION_FOREIGN) {
        foreign_find_uses(&op->uses, layout, op->arguments, grid);
    } else if (op->kind == FUNCTION_GEMM) {
        gemm_find_uses(&op->uses, op->arguments);
    }
    for (size_t i = 0; i < op->uses.count; i++) {
        trace_tensor("use", op->uses.items[i].tensor);
    }
    trace_run();
    *created = &op->op;
    return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
                       void **extra) {
    CUstream stream = NULL;
    TRY(stream_resolve(config->hStream, &stream));
    REQUIRE(stream->context == context_current(), CUDA_ERROR_INVALID_HANDLE);
    uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    REQUIRE(threads > 0 && threads <= 1024, CUDA_ERROR_INVALID_VALUE);
    struct op *op = NULL;
    TRY(launch_create_op(&op, function,
                         (unsigned[]){config->gridDimX, config->gridDimY, config->gridDimZ},
                         parameters, extra));
    sim_spend_us(sim.config.profile->launch_us);
    return stream_submit(stream, op);
}

#define SHAPE_PARAMETERS                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, CUstream stream
#define SHAPE                                                                                   \
    (&(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, \
                       NULL, 0})

SIM_STREAM_CALL(cuLaunchKernel, _ptsz,
                (CUfunction function, SHAPE_PARAMETERS, void **parameters, void **extra),
                launch(SHAPE, function, parameters, extra))
SIM_STREAM_CALL(cuLaunchCooperativeKernel, _ptsz,
                (CUfunction function, SHAPE_PARAMETERS, void **parameters),
                launch(SHAPE, function, parameters, NULL))
SIM_STREAM_CALL(cuLaunchKernelEx, _ptsz,
                (const CUlaunchConfig *config, CUfunction function, void **parameters,
                 void **extra),
                launch(config, function, parameters, extra))
