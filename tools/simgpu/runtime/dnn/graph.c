#include "graph.h"

#include <sys/param.h>

static const int output_names[] = {
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
    CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
    CUDNN_ATTR_OPERATION_POINTWISE_DXDESC,
    CUDNN_ATTR_OPERATION_MATMUL_CDESC,
    CUDNN_ATTR_OPERATION_REDUCTION_YDESC,
    CUDNN_ATTR_OPERATION_RESHAPE_YDESC,
    CUDNN_ATTR_OPERATION_RNG_YDESC,
    CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC,
    CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC,
    CUDNN_ATTR_OPERATION_SDPA_FWD_DROPOUT_RNG_DUMP_DESC,
    CUDNN_ATTR_OPERATION_SDPA_FWD_AMAX_SDESC,
    CUDNN_ATTR_OPERATION_SDPA_FWD_AMAX_ODESC,
    CUDNN_ATTR_OPERATION_SDPA_BWD_DQDESC,
    CUDNN_ATTR_OPERATION_SDPA_BWD_DKDESC,
    CUDNN_ATTR_OPERATION_SDPA_BWD_DVDESC,
    CUDNN_ATTR_OPERATION_SDPA_BWD_DSINK_DESC,
    CUDNN_ATTR_OPERATION_SDPA_BWD_DBIAS_DESC,
    CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC,
    CUDNN_ATTR_OPERATION_SOFTMAX_YDESC,
    CUDNN_ATTR_OPERATION_SOFTMAX_STATS_DESC,
    CUDNN_ATTR_OPERATION_SOFTMAX_MAX_DESC,
    CUDNN_ATTR_OPERATION_SOFTMAX_SUM_EXP_DESC,
    CUDNN_ATTR_OPERATION_TRANSPOSE_YDESC,
};

static bool names_output(int name) {
    for (size_t i = 0; i < DNN_COUNT(output_names); i++) {
        if (output_names[i] == name) {
            return true;
        }
    }
    return false;
}

static struct dnn_tensor tensor_at(const struct descriptor *operation, int name) {
    return descriptor_tensor(descriptor_part(operation, name));
}

static int64_t id_at(const struct descriptor *operation, int name) {
    return descriptor_integer(descriptor_part(operation, name), CUDNN_ATTR_TENSOR_UNIQUE_ID);
}

static double size_from_end(const struct dnn_tensor *tensor, int place) {
    return place <= tensor->rank ? (double)tensor->sizes[tensor->rank - place] : 1;
}

/* Skips tensors that are not in device memory: virtual tensors, constants, and values on the
 * host. */
static void add_operand(struct graph *graph, const struct descriptor *tensor, bool is_output) {
    if (descriptor_integer(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0 ||
        descriptor_integer(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0 ||
        descriptor_find(tensor, CUDNN_ATTR_TENSOR_CONSTANT_VALUE) != NULL) {
        return;
    }
    int64_t id = descriptor_integer(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID);
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->operands[i].id == id) {
            graph->operands[i].is_output |= is_output;
            return;
        }
    }
    if (graph->count == DNN_COUNT(graph->operands)) {
        graph->is_understood = false;
        return;
    }
    bool is_ragged = descriptor_part(tensor, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC) != NULL;
    graph->operands[graph->count++] =
        (struct graph_operand){id, descriptor_tensor(tensor), is_output, is_ragged};
}

/* The forward, backward-data and backward-filter passes have the same FLOPs. A filter's shape is
 * [output channels, input channels of a group, window...]. */
static void add_convolution(struct graph *graph, const struct descriptor *operation, int image_name,
                            int filter_name, int result_name, int beta_name) {
    struct dnn_tensor image = tensor_at(operation, image_name);
    struct dnn_tensor filter = tensor_at(operation, filter_name);
    struct dnn_tensor result = tensor_at(operation, result_name);
    if (filter.rank < 3 || dnn_elements(&filter) == 0) {
        graph->is_understood = false;
        return;
    }
    uint64_t pixels = dnn_elements(&result) / (uint64_t)filter.sizes[0];
    uint64_t window = dnn_elements(&filter) / (uint64_t)(filter.sizes[0] * filter.sizes[1]);
    graph->convolutions++;
    graph->flops += 2 * (double)pixels * (double)dnn_elements(&filter);
    graph->image_id = id_at(operation, image_name);
    graph->unfolded_bytes =
        pixels * window * (uint64_t)image.sizes[1] * dnn_element_bytes(image.type);
    graph->accumulates = descriptor_real(operation, beta_name) != 0;
}

static void add_matmul(struct graph *graph, const struct descriptor *operation) {
    struct dnn_tensor left = tensor_at(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    struct dnn_tensor result = tensor_at(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    graph->products++;
    graph->flops += 2 * (double)dnn_elements(&result) * size_from_end(&left, 1);
}

/* Adds attention's matmuls. `query_products` of them have the queries' width, and `value_products`
 * have the values' width. Both tensors are [batch, head, position, width]. */
static void add_attention(struct graph *graph, struct dnn_tensor queries, struct dnn_tensor values,
                          unsigned query_products, unsigned value_products) {
    double width = size_from_end(&queries, 1);
    double scores = (double)dnn_elements(&queries) / width * size_from_end(&values, 2);
    graph->products += query_products + value_products;
    graph->flops +=
        2 * scores * (query_products * width + value_products * size_from_end(&values, 1));
}

/* A causal mask skips a triangle of the scores. */
static void add_mask(struct graph *graph, struct dnn_tensor scores) {
    double queries = size_from_end(&scores, 2);
    double keys = size_from_end(&scores, 1);
    double side = MIN(queries, keys);
    graph->unmasked_share = 1 - side * side / 2 / (queries * keys);
}

/* A >= comparison is taken to be a causal mask. With a cuDNN that has no mask operation, callers
 * build the mask by comparing row and column indices. */
static void add_pointwise(struct graph *graph, const struct descriptor *operation) {
    const struct descriptor *function =
        descriptor_part(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    if (descriptor_integer(function, CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_CMP_GE) {
        add_mask(graph, tensor_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
    }
}

static void add_work(struct graph *graph, const struct descriptor *part) {
    switch (part->type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        add_convolution(graph, part, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA);
        break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        add_convolution(graph, part, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA);
        break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        add_convolution(graph, part, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA);
        break;
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
        add_matmul(graph, part);
        break;
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR:
        add_attention(graph, tensor_at(part, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC),
                      tensor_at(part, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC), 1, 1);
        break;
    case CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR:
        add_attention(graph, tensor_at(part, CUDNN_ATTR_OPERATION_SDPA_BWD_QDESC),
                      tensor_at(part, CUDNN_ATTR_OPERATION_SDPA_BWD_VDESC), 3, 2);
        break;
    case CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR:
        add_mask(graph, tensor_at(part, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC));
        break;
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
        add_pointwise(graph, part);
        break;
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_TRANSPOSE_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    case CUDNN_BACKEND_MATMUL_DESCRIPTOR:
    case CUDNN_BACKEND_REDUCTION_DESCRIPTOR:
    case CUDNN_BACKEND_RNG_DESCRIPTOR:
        break;
    default:
        graph->is_understood = false;
    }
}

/* Visits a descriptor's parts recursively, because an attention operation contains graphs and
 * operations, and a tensor may refer to another tensor. */
static void visit(struct graph *graph, const struct descriptor *descriptor) {
    add_work(graph, descriptor);
    for (const struct attribute *each = descriptor->attributes; each != NULL; each = each->next) {
        for (int64_t i = 0; i < attribute_parts(each); i++) {
            const struct descriptor *part = attribute_part(each, i);
            if (part->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
                add_operand(graph, part, names_output(each->name));
            }
            visit(graph, part);
        }
    }
}

void graph_read(struct graph *graph, const struct descriptor *descriptor) {
    const struct attribute *operations = descriptor_find(descriptor, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    *graph = (struct graph){.is_understood = attribute_parts(operations) > 0,
                            .operations = (unsigned)attribute_parts(operations),
                            .unmasked_share = 1};
    if (graph->is_understood) {
        visit(graph, descriptor);
    }
    graph->is_understood &= graph->convolutions <= 1;
    graph->flops *= graph_is_attention(graph) ? graph->unmasked_share : 1;
}
