#include "engines.h"

#include <sys/param.h>

enum { STAGING_ALIGNMENT = 256 };

struct engine {
    double share_of_rate; /* an assumed fraction of the profile's FLOP rate */
    bool needs_tensor_cores;
    /* Returns the bytes that the operand takes in the workspace, or 0 if it is not staged. */
    uint64_t (*staged_bytes)(const struct graph *graph, const struct graph_operand *operand);
};

static uint64_t stage_nothing(const struct graph *graph, const struct graph_operand *operand) {
    (void)graph, (void)operand;
    return 0;
}

/* Tensor cores need the channels last, so other layouts are transposed. */
static uint64_t stage_transposed(const struct graph *graph, const struct graph_operand *operand) {
    (void)graph;
    return dnn_has_channels_last(&operand->tensor) ? 0 : dnn_span_bytes(&operand->tensor);
}

/* This is im2col, which makes the convolution a plain matmul. */
static uint64_t stage_unfolded(const struct graph *graph, const struct graph_operand *operand) {
    return operand->id == graph->image_id ? graph->unfolded_bytes : 0;
}

/* Attention's backward pass accumulates one of its three gradients in the workspace as 32-bit
 * floats, because many blocks add to that gradient. */
static uint64_t stage_sums(const struct graph *graph, const struct graph_operand *operand) {
    const struct graph_operand *first = graph->operands;
    while (first < operand && !first->is_output) {
        first++;
    }
    return graph_is_attention_backward(graph) && operand == first && operand->is_output
               ? dnn_elements(&operand->tensor) * sizeof(float)
               : 0;
}

static const struct engine convolution_engines[MOST_ENGINES] = {
    {1, true, stage_transposed},
    {0.8, false, stage_unfolded},
    {0.4, false, stage_nothing},
};

static const struct engine fused_engine = {1, true, stage_sums};

static const struct engine *engine_at(const struct graph *graph, int64_t index) {
    return graph->convolutions > 0 ? &convolution_engines[index] : &fused_engine;
}

int64_t engines_count(const struct graph *graph) {
    return !graph->is_understood ? 0 : graph->convolutions > 0 ? MOST_ENGINES : 1;
}

bool engine_needs_tensor_cores(const struct graph *graph, int64_t index) {
    return engine_at(graph, index)->needs_tensor_cores;
}

uint64_t engine_workspace_bytes(const struct graph *graph, int64_t index) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < graph->count; i++) {
        bytes += roundup(engine_at(graph, index)->staged_bytes(graph, &graph->operands[i]),
                         STAGING_ALIGNMENT);
    }
    return bytes;
}

static void add_operand(struct simgpu_dnn *kernel, const struct graph *graph, size_t index,
                        const char *address, unsigned input_crossings) {
    const struct graph_operand *operand = &graph->operands[index];
    bool keeps_some = graph->accumulates || operand->is_ragged || dnn_has_gaps(&operand->tensor);
    dnn_add(kernel, address,
            operand->is_ragged ? SIMGPU_REST_OF_TENSOR : dnn_span_bytes(&operand->tensor),
            !operand->is_output ? SIMGPU_READS
            : keeps_some        ? SIMGPU_UPDATES
                                : SIMGPU_REPLACES,
            operand->is_output ? 1 : input_crossings);
}

/* Launches a copy for each staged input, or for each staged output. */
static int copy_staged(const struct dnn_handle *handle, const struct graph *graph,
                       const struct engine *engine, char *const *addresses, const char *workspace,
                       bool of_outputs) {
    for (size_t i = 0; i < graph->count; i++) {
        uint64_t staged_bytes = engine->staged_bytes(graph, &graph->operands[i]);
        if (staged_bytes > 0 && graph->operands[i].is_output == of_outputs) {
            struct simgpu_dnn copy = {0};
            add_operand(&copy, graph, i, addresses[i], 1);
            dnn_add(&copy, workspace, staged_bytes, of_outputs ? SIMGPU_READS : SIMGPU_REPLACES, 1);
            DNN_TRY(dnn_launch(handle, &copy));
        }
        workspace += roundup(staged_bytes, STAGING_ALIGNMENT);
    }
    return CUDNN_STATUS_SUCCESS;
}

/* Attention's inputs cross PCIe once, as simgpu also assumes for PyTorch's own attention
 * kernels. */
int engine_run(const struct dnn_handle *handle, const struct graph *graph, int64_t index,
               char *const *addresses, char *workspace) {
    const struct engine *engine = engine_at(graph, index);
    unsigned crossings = graph->flops > 0 && !graph_is_attention(graph) ? DNN_INPUT_CROSSINGS : 1;
    struct simgpu_dnn kernel = {.flops = graph->flops / engine->share_of_rate};
    const char *staged = workspace;
    for (size_t i = 0; i < graph->count; i++) {
        bool is_output = graph->operands[i].is_output;
        uint64_t staged_bytes = engine->staged_bytes(graph, &graph->operands[i]);
        if (staged_bytes == 0) {
            add_operand(&kernel, graph, i, addresses[i], crossings);
            continue;
        }
        dnn_add(&kernel, staged, staged_bytes, is_output ? SIMGPU_REPLACES : SIMGPU_READS,
                is_output ? 1 : crossings);
        staged += roundup(staged_bytes, STAGING_ALIGNMENT);
    }
    DNN_TRY(copy_staged(handle, graph, engine, addresses, workspace, false));
    DNN_TRY(dnn_launch(handle, &kernel));
    return copy_staged(handle, graph, engine, addresses, workspace, true);
}
