#include "tools/memshim/plan/needs.h"
#include "core/profile/accounting/layers.h"

/* For each logit, the loss holds a 32-bit log-softmax and two 32-bit gradients. ADAPTER_BYTES is
 * the size of one LoRA parameter. */
enum { LOSS_BYTES = 12, ADAPTER_BYTES = 4, MATRICES_IN_A_LAYER = 4 };

static uint64_t weight_bytes(const struct job *job) {
    return job->precision == PRECISION_FP32 || job->precision == PRECISION_AUTOCAST ? 4 : 2;
}

static double activation_bytes(const struct job *job) {
    return job->precision == PRECISION_FP32 ? 4 : 2;
}

/* Without a config, a layer is taken to be GPT-2's. */
static struct layer_shape shape_of(const struct job *job) {
    double width = (double)job->width;
    return job->has_shape
               ? job->shape
               : (struct layer_shape){4 * width, 2 * width, 8 * width,
                                      4 * width, 4,         {4 * width, 8 * width, 18 * width}};
}

uint64_t needs_adapter_parameters(const struct job *job) {
    double edges = job->pipeline.edges[job->lora_targets]
                       ?: (double)job->layers * shape_of(job).edges[job->lora_targets];
    return job->adapter_parameters
               ?: (uint64_t)(MIN((double)job->lora_rank * edges, (double)MOST_PARAMETERS) + 0.5);
}

uint64_t needs_trained_parameters(const struct job *job) {
    const struct pipeline *pipeline = &job->pipeline;
    return job->is_inference   ? 0
           : job_has_lora(job) ? needs_adapter_parameters(job)
           : pipeline->count != 0
               ? MIN(pipeline->components[pipeline->trained].parameters, job->parameters)
               : job->parameters;
}

uint64_t needs_stored_parameters(const struct job *job) {
    return (uint64_t)(MIN(job->storage.share, 1) * (double)job->parameters + 0.5);
}

uint64_t needs_stored_bytes(const struct job *job) {
    double bytes = job->storage.bytes_each * (double)needs_stored_parameters(job);
    return (uint64_t)(MIN(bytes, 4.0 * MOST_PARAMETERS) + 0.5);
}

/* Returns the size of the frozen weights. --quantize applies only to the layers' matrices, or to
 * all parameters if the layers are not known. */
static uint64_t frozen_bytes(const struct job *job) {
    if (job->storage.share > 0) {
        return (job->parameters - needs_stored_parameters(job)) * weight_bytes(job) +
               needs_stored_bytes(job);
    }
    uint64_t quantised = job->quantization == QUANTIZE_NONE ? 0
                         : job->layers != 0                 ? job->layers * job->layer_parameters
                                                            : job->parameters;
    double each = job->quantization == QUANTIZE_4_BITS ? BYTES_IN_4_BITS : 1;
    return (job->parameters - quantised) * weight_bytes(job) + (uint64_t)(each * (double)quantised);
}

/* Mixed precision keeps an fp32 copy of the weights with the optimizer. Adapters are fp32. */
struct model_state needs_state(const struct job *job) {
    uint64_t trained = needs_trained_parameters(job);
    bool is_frozen = job_has_lora(job) || job->is_inference;
    bool has_masters = job->precision == PRECISION_MIXED && !is_frozen;
    uint64_t value_bytes = is_frozen ? ADAPTER_BYTES : weight_bytes(job);
    uint64_t moments = job->optimizer == OPTIMIZER_ADAM ? 2 : job->optimizer == OPTIMIZER_MOMENTUM;
    uint64_t moment_bytes = job->optimizer == OPTIMIZER_ADAM_8_BIT
                                ? (uint64_t)(2 * BYTES_IN_8_BITS * (double)trained)
                                : moments * (has_masters ? 4 : value_bytes) * trained;
    uint64_t parameter_bytes =
        is_frozen ? frozen_bytes(job) + ADAPTER_BYTES * needs_adapter_parameters(job)
                  : value_bytes * job->parameters;
    return (struct model_state){parameter_bytes, value_bytes * trained,
                                moment_bytes + (has_masters ? 4 * trained : 0),
                                weight_bytes(job) * job->largest_layer};
}

uint64_t needs_weight_copies(const struct job *job) {
    if (job->quantization != QUANTIZE_NONE || job->storage.share > 0) {
        return 2 * job->layer_parameters / MATRICES_IN_A_LAYER;
    }
    bool keeps_all = job->recomputation != RECOMPUTE_FULL && !job->is_inference;
    return job->precision == PRECISION_AUTOCAST
               ? 2 * (keeps_all ? job->parameters : job->largest_layer)
               : 0;
}

/* Returns the bytes that one layer saves per token for the backward pass. Each of the layer's two
 * norms saves its input in fp32. The norms' other saved values and the matmuls' inputs are needed
 * only for weight gradients, so LoRA saves only its adapters' inputs instead. Autocast saves a
 * separate 16-bit copy of the input for each matmul. */
static double token_bytes(const struct job *job) {
    const struct layer_shape *shape = &job->shape;
    double width = (double)job->width;
    double each = activation_bytes(job);
    double bytes = 2 * 4 * width + each * (shape->attention_values + shape->inner_values);
    if (job_has_lora(job)) {
        static const double square_inputs[TARGET_SETS] = {2, 4, 6};
        double inputs = square_inputs[job->lora_targets] * width +
                        (job->lora_targets == TARGETS_ALL ? shape->inner_width : 0);
        return bytes - each * shape->inner_width + ADAPTER_BYTES * inputs;
    }
    double inputs = job->precision == PRECISION_AUTOCAST ? shape->projections : 2;
    return bytes + width * (2 * (double)weight_bytes(job) + each * inputs);
}

static double layer_bytes(const struct job *job) {
    double scale = activation_bytes(job) / 2;
    double plain =
        (double)layers_activation_bytes(job->width, job->heads, job->sequence, RECOMPUTE_SELECTIVE);
    double scores = job->recomputation == RECOMPUTE_NONE
                        ? (double)layers_activation_bytes(job->width, job->heads, job->sequence,
                                                          RECOMPUTE_NONE) -
                              plain
                        : 0;
    return scale * scores +
           (job->has_shape ? (double)job->sequence * token_bytes(job) : scale * plain);
}

/* Generation makes logits for the last token only. */
struct sequence_bytes needs_of_sequence(const struct job *job) {
    struct layer_shape shape = shape_of(job);
    double tokens = (double)job->sequence;
    double layers = (double)job->layers;
    double each = activation_bytes(job);
    double inner = tokens * each * shape.inner_width;
    struct sequence_bytes bytes = {.layer = layer_bytes(job),
                                   .input = tokens * (double)(job->width * weight_bytes(job))};
    if (job->is_inference) {
        bytes.kept = layers * tokens * each * shape.cached_values;
        bytes.logits = (each + 4) * (double)job->vocabulary;
        bytes.working = 3 * (inner + bytes.input);
        return bytes;
    }
    bool is_checkpointed = job->recomputation == RECOMPUTE_FULL;
    bytes.kept = layers * (is_checkpointed ? bytes.input : bytes.layer);
    bytes.logits = tokens * (double)job->vocabulary * LOSS_BYTES;
    bytes.working = job->has_shape ? 2 * inner + (is_checkpointed ? bytes.layer : 0) : 0;
    return bytes;
}
