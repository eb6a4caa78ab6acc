/* The job that `memshim plan` is asked about. A size of 0 was not given. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_JOB_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_JOB_H

#include "core/base.h"

/* Each enum follows the order of its flag's choices. */
enum { PRECISION_MIXED, PRECISION_FP32, PRECISION_BF16, PRECISION_AUTOCAST };
enum { OPTIMIZER_ADAM, OPTIMIZER_MOMENTUM, OPTIMIZER_SGD, OPTIMIZER_ADAM_8_BIT };
enum { QUANTIZE_NONE, QUANTIZE_8_BITS, QUANTIZE_4_BITS };
enum { TARGETS_QUERY_VALUE, TARGETS_ATTENTION, TARGETS_ALL, TARGET_SETS };
enum { COUNT_PAPER, COUNT_DEEPSPEED };

/* Limits that keep every product of these sizes within 64 bits. */
#define MOST_PARAMETERS UINT64_C(20000000000000)
enum {
    MOST_LAYERS = 1024,
    MOST_WIDTH = 1 << 18,
    MOST_HEADS = 1024,
    MOST_SEQUENCE = 1 << 20,
    MOST_VOCABULARY = 1 << 24,
    MOST_GPUS = 1 << 14
};

/* What a config tells of a mean layer, for each token. */
struct layer_shape {
    double attention_values;   /* queries, keys, values and their result */
    double cached_values;      /* what generation keeps */
    double inner_values;       /* what the feed-forward part keeps for the backward pass */
    double inner_width;        /* of that part, over the experts that a token goes to */
    double projections;        /* matmuls that read a norm's output */
    double edges[TARGET_SETS]; /* inputs and outputs of the matrices that LoRA adapts */
};

struct job {
    uint64_t parameters, layer_parameters, largest_layer;
    uint64_t layers, width, heads, vocabulary, batch, sequence, gpus;
    uint64_t memory_bytes;
    uint64_t precision, optimizer, recomputation, count;
    uint64_t accumulation, lora_rank, lora_targets, quantization;
    bool is_inference, json;
    bool has_shape;
    struct layer_shape shape;
    char guess[160]; /* why the count of parameters may be wrong, or empty */
    bool is_counted; /* from the weights themselves */
};

/* Each says what is wrong, and returns false. */
bool job_read_flags(struct job *job, char **arguments);
/* Fills in what the flags left out from a Hugging Face model's folder, config or weights. */
bool job_read_model(struct job *job, const char *path);
/* Unless it `is_needed`, a config that is not a transformer's is passed over. */
bool job_read_config(struct job *job, const char *path, bool is_needed);
void job_print_help(void);

#endif
