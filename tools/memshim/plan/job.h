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

/* Marks an option that no flag has set, so that the model's files may set it. */
#define NOT_GIVEN UINT64_MAX

/* Limits that keep every product of these sizes within 64 bits. */
#define MOST_PARAMETERS UINT64_C(20000000000000)
enum {
    MOST_LAYERS = 1024,
    MOST_WIDTH = 1 << 18,
    MOST_HEADS = 1024,
    MOST_SEQUENCE = 1 << 20,
    MOST_CONTEXT = 1 << 30,
    MOST_RANK = 1 << 12,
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

/* Where a size comes from, with the most exact source first. */
enum source { SOURCE_WEIGHTS, SOURCE_INDEX, SOURCE_CONFIG, SOURCE_GUESS };

/* The part of a checkpoint that is stored quantised. */
struct storage {
    char format[32];
    enum source source;
    double share;      /* of the parameters; 0 if none is quantised */
    double bytes_each; /* with scales and zero points */
};

struct component {
    char name[64];
    uint64_t parameters;
};

struct pipeline {
    struct component components[16];
    size_t count;              /* 0 if the model is not a pipeline */
    size_t trained;            /* the place of the one component that training changes */
    double edges[TARGET_SETS]; /* as in a layer's shape, for all of that component */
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
    bool is_shape_guessed;  /* the config is of no known family */
    uint64_t model_context; /* the most tokens that the config allows */
    struct storage storage;
    struct pipeline pipeline;
    bool is_component;           /* of a pipeline, so its config need not be a transformer's */
    bool has_adapter;            /* the model was given as an adapter and its base */
    uint64_t adapter_parameters; /* from its weights; 0 if its rank has to give them */
    char guess[256];             /* why the count of parameters may be wrong, or empty */
    bool is_counted;             /* from the weights themselves */
    char notes[16][320];         /* whole sentences for the answer */
    size_t note_count;
};

/* Each says what is wrong, and returns false. */
bool job_read_flags(struct job *job, char **arguments);
/* Fills in what the flags left out from a Hugging Face model, which is named by a path or by its
 * name in the local cache. With a `base_name`, the model is an adapter for that base. */
bool job_read_model(struct job *job, const char *name, const char *base_name);
void job_print_help(void);

/* Replaces the count of parameters, and shrinks the layers if they would hold more than that. */
void job_set_parameters(struct job *job, double parameters);
/* Like job_set_parameters, for a count that is certain. The count is no longer marked
 * as a guess. */
void job_count_parameters(struct job *job, double parameters);
__attribute__((format(printf, 2, 3))) void job_guess(struct job *job, const char *format, ...);
__attribute__((format(printf, 2, 3))) void job_note(struct job *job, const char *format, ...);

static inline bool job_has_lora(const struct job *job) {
    return job->lora_rank != 0 || job->has_adapter;
}

#endif
