#include "kernels/launch.h"
#include "kernels/digest.h"
#include "kernels/dnn.h"
#include "kernels/ptx.h"
#include "memory/trace.h"
#include "ranks/exchange.h"
#include "work/operators.h"
#include "work/stream.h"

#include <stdlib.h>

struct kernel_op {
    struct op op;
    enum function_kind kind;
    const char *name; /* valid only until the kernel is submitted */
    const struct simgpu_kernel *host;
    struct ptx_kernel *ptx;
    struct shape shape;
    double flops;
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

/* Fills in the translation for `address`. After a fault the kernel continues, and its accesses go
 * to scratch memory. */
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

/* Checks and charges one use, and returns tensor_read's flags. For the direction over PCIe, a use
 * with bytes that were never written counts as an output, as does a use that the kernel replaces.
 * Any other use counts as an input. */
static unsigned touch_use(const struct use *use, struct toucher *toucher,
                          struct kernel_cost *cost) {
    unsigned seen = tensor_read(toucher, use->tensor, use->start, use->end);
    launch_charge(toucher, use->start, use->end, use->link_crossings,
                  use->effect == EFFECT_REPLACES || seen & SAW_UNWRITTEN ? TO_HOST : TO_DEVICE,
                  cost);
    return seen;
}

void launch_charge(struct toucher *toucher, uint64_t address, uint64_t end, unsigned crossings,
                   enum direction direction, struct kernel_cost *cost) {
    for (uint64_t step = 0; address < end; address += step) {
        const struct mapping *mapping = space_touch(toucher, address);
        if (mapping == NULL) {
            return;
        }
        step = mapping_rest(mapping, address, end - address);
        cost->device_bytes += crossings > 0 ? step : 0;
        cost->host_bytes[direction] += mapping->store->location == HOST ? step * crossings : 0;
    }
}

static void run_foreign(const struct kernel_op *op, struct toucher *toucher) {
    for (const struct use *use = op->uses.items; use < op->uses.items + op->uses.count; use++) {
        if (use->effect != EFFECT_READS) {
            tensor_may_have_written(toucher, use->tensor, use->start, use->end);
        }
    }
}

static void run_gemm(const struct kernel_op *op, struct host_run *host, bool knows_inputs) {
    if (!op->op.is_uncomputed) {
        gemm_run(&host->run, op->arguments);
    }
    for (const struct use *use = op->uses.items; use < op->uses.items + op->uses.count; use++) {
        if (use->effect == EFFECT_READS) {
            continue;
        }
        if (op->op.is_uncomputed && use->tensor != NULL) {
            tensor_may_have_written(host->toucher, use->tensor, use->start, use->end);
        }
        bool is_computed = !op->op.is_uncomputed && (knows_inputs || sim.config.computes);
        tensor_wrote(host->toucher, use->tensor, use->start, use->end,
                     is_computed ? WAS_COMPUTED : WAS_MADE_UP);
    }
}

/* For each device, the kernel that occupies every multiprocessor while it waits for the host, or
 * NULL. No other kernel can run until that kernel ends. */
static const struct kernel_op *occupiers[MAX_DEVICES];

static bool fills_card(struct shape shape) {
    return (double)shape.grid[0] * shape.grid[1] * shape.grid[2] >=
           sim.config.profile->multiprocessors;
}

static bool run_kernel(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    struct kernel_op *op = (struct kernel_op *)base;
    struct host_run host = {.run.open_window = open_window, .toucher = toucher};
    struct kernel_cost cost = {.flops = op->flops};
    bool knows_inputs = true;
    const struct kernel_op **occupier = &occupiers[toucher->context->device];
    if (sim.fault != CUDA_SUCCESS) {
        return true;
    }
    if (*occupier != NULL && *occupier != op) {
        return false;
    }
    for (size_t i = 0; i < op->uses.count && op->kind != FUNCTION_PTX; i++) {
        const struct use *use = &op->uses.items[i];
        knows_inputs &= touch_use(use, toucher, &cost) == 0 || use->effect == EFFECT_REPLACES;
    }
    if (op->kind == FUNCTION_FOREIGN) {
        run_foreign(op, toucher);
    } else if (op->kind == FUNCTION_GEMM) {
        run_gemm(op, &host, knows_inputs);
    } else if (op->kind == FUNCTION_PTX) {
        ptx_run(op->ptx, &(struct ptx_launch){op->shape, op->arguments, &op->uses, &host.run,
                                              toucher, &cost});
    } else if (op->kind == FUNCTION_DIGEST) {
        digest_run(op->ptx, (struct ptx_launch){op->shape, op->arguments, &op->uses, &host.run,
                                                toucher, &cost});
    } else if (op->kind == FUNCTION_HOST) {
        op->host->run(&host.run, op->arguments);
        cost.host_bytes[TO_DEVICE] = host.run.touched_bytes[true];
        cost.device_bytes = host.run.touched_bytes[false] + host.run.touched_bytes[true];
    }
    *occupier = host.run.waiting && fills_card(op->shape) ? op : NULL;
    if (host.run.waiting) {
        return false;
    }
    *time_ns = engine_run_kernel(toucher->context->device, *time_ns, cost);
    trace_took((uint64_t)engine_compute_ns(cost));
    return true;
}

static void copy_uses(struct op *base) {
    struct uses *uses = &((struct kernel_op *)base)->uses;
    struct uses shared = *uses;
    ptx_retain(((struct kernel_op *)base)->ptx);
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
    ptx_release(((struct kernel_op *)base)->ptx);
}

static void note_submission(struct op *base, CUstream stream) {
    struct kernel_op *op = (struct kernel_op *)base;
    for (size_t i = 0; i < op->uses.count; i++) {
        tensor_submitted(op->uses.items[i].effect != EFFECT_READS ? op->uses.items[i].tensor
                                                                  : NULL);
    }
    if (op->kind != FUNCTION_DIGEST) {
        operators_adopt(base, stream, op->name);
    }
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

CUresult launch_create_op(struct op **created, CUfunction function, struct shape shape,
                          void **parameters, void **extra) {
    static const struct op_type type = {.run = run_kernel,
                                        .cloned = copy_uses,
                                        .destroyed = free_uses,
                                        .submitted = note_submission};
    REQUIRE(function != NULL, CUDA_ERROR_INVALID_HANDLE);
    const struct layout *layout = function->layout;
    const unsigned *grid = shape.grid;
    uint64_t threads = (uint64_t)shape.block[0] * shape.block[1] * shape.block[2];
    REQUIRE(threads > 0 && threads <= MOST_THREADS && grid[0] - 1 < INT32_MAX &&
                grid[1] - 1 < UINT16_MAX && grid[2] - 1 < UINT16_MAX,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(layout->count == 0 || (parameters == NULL) != (extra == NULL),
            CUDA_ERROR_INVALID_VALUE);
    const void *packed = NULL;
    if (parameters == NULL && layout->count > 0) {
        TRY(find_packed_arguments(extra, layout->total_bytes, &packed));
    }
    TRY(module_load_function(function, context_current()));
    if (function->kind == FUNCTION_GEMM && strcmp(layout->name, SIMGPU_EXCHANGE_KERNEL) == 0) {
        const uint64_t *hidden = parameters != NULL ? parameters[0] : packed;
        REQUIRE(hidden != NULL, CUDA_ERROR_INVALID_VALUE);
        return exchange_create_op(created, (const struct simgpu_exchange *)~*hidden);
    }
    struct kernel_op *op = op_create(&type, sizeof *op + layout->total_bytes);
    bool is_digest = function->kind == FUNCTION_PTX && digest_is_kernel(layout->name);
    op->kind = is_digest ? FUNCTION_DIGEST : function->kind;
    op->name = layout->name;
    op->host = function->host;
    op->ptx = ptx_retain(function->ptx);
    op->shape = shape;
    for (size_t i = 0; i < layout->count; i++) {
        struct parameter parameter = layout->parameters[i];
        memcpy(op->arguments + parameter.offset,
               parameters != NULL ? parameters[i] : (const char *)packed + parameter.offset,
               parameter.size_bytes);
    }
    bool is_dnn = op->kind == FUNCTION_GEMM && dnn_is_kernel(layout->name);
    if (is_dnn) {
        dnn_find_uses(&op->uses, op->arguments);
        op->flops = dnn_flops(op->arguments);
    } else if (op->kind == FUNCTION_GEMM) {
        gemm_find_uses(&op->uses, op->arguments);
        op->flops = gemm_flops(op->arguments);
    } else if (op->kind == FUNCTION_FOREIGN || op->kind == FUNCTION_PTX) {
        foreign_find_uses(&op->uses, layout, op->arguments, grid);
        op->flops = attention_flops(layout, op->arguments, grid);
    }
    op->op.is_uncomputed =
        op->kind == FUNCTION_FOREIGN || is_dnn ||
        (op->kind == FUNCTION_GEMM && (operators_is_open() || !gemm_is_small(op->arguments)));
    /* Tensors that were just freed stay visible until the program's next launch, and a pager's
     * digest kernel does not count as that launch. */
    if (!digest_is_kernel(layout->name)) {
        tensors_forget_just_freed();
    }
    for (size_t i = 0; i < op->uses.count; i++) {
        trace_tensor("use", op->uses.items[i].link_crossings > 0 ? op->uses.items[i].tensor : NULL);
    }
    trace_kernel(layout->name);
    trace_run();
    *created = &op->op;
    return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
                       void **extra) {
    CUstream stream = NULL;
    TRY(stream_resolve(config->hStream, &stream));
    REQUIRE(stream->context == context_current(), CUDA_ERROR_INVALID_HANDLE);
    struct op *op = NULL;
    TRY(launch_create_op(&op, function,
                         (struct shape){{config->gridDimX, config->gridDimY, config->gridDimZ},
                                        {config->blockDimX, config->blockDimY, config->blockDimZ}},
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
