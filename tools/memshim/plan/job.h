/* The description of the training or inference job whose memory `memshim plan` estimates. flags.c
 * fills it in from the command line, and the readers in model/ add what a Hugging Face model's
 * files show. A size of 0 means that the size is not known. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_JOB_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_JOB_H

#include "core/base.h"

/* The values of --precision, --optimizer, --quantize, --lora-targets and --count. Each enum must
 * stay in the order of its flag's choices in flags.c. */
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

/* The sizes of a transformer layer that determine its activations, averaged over the model's
 * layers. The fields that end in _values count elements per token. */
struct layer_shape {
    double attention_values; /* queries, keys, values and the attention's output */
    double cached_values;    /* the KV cache */
    double inner_values;     /* what the feed-forward part keeps for the backward pass */
    double inner_width;      /* the feed-forward width, summed over a token's experts */
    double projections;      /* the number of matmuls that read a norm's output */
    /* For each choice of --lora-targets, the sum of the input and output widths of the adapted
     * matrices. Multiplying by the rank gives the adapter's parameters. */
    double edges[TARGET_SETS];
};

/* Where a size comes from, with the most exact source first. */
enum source { SOURCE_WEIGHTS, SOURCE_INDEX, SOURCE_CONFIG, SOURCE_GUESS };

/* The part of a checkpoint that is stored quantised. */
struct storage {
    char format[32];
    enum source source;
    double share;      /* the fraction of the parameters that is quantised; may be 0 */
    double bytes_each; /* per quantised parameter, including scales and zero points */
};

struct component {
    char name[64];
    uint64_t parameters;
};

/* A diffusers pipeline, which consists of several models such as a UNet, a VAE and a text
 * encoder. */
struct pipeline {
    struct component components[16];
    size_t count;              /* 0 if the model is not a pipeline */
    size_t trained;            /* the index of the only component that is trained */
    double edges[TARGET_SETS]; /* as in struct layer_shape, summed over the trained component */
};

struct job {
    /* The numbers of parameters in the whole model, in an average layer and in the largest layer.
     * When the largest layer is read from a config, the embedding also counts as a layer. */
    uint64_t parameters, layer_parameters, largest_layer;
    uint64_t layers, width, heads, vocabulary, batch, sequence, gpus;
    uint64_t memory_bytes; /* of each GPU */
    uint64_t precision, optimizer, recomputation, count;
    uint64_t accumulation, lora_rank, lora_targets, quantization;
    bool is_inference, json;
    bool has_shape; /* `shape` was read from a config */
    struct layer_shape shape;
    bool is_shape_guessed;  /* the config is of no known family */
    uint64_t model_context; /* the most tokens that the config allows */
    struct storage storage;
    struct pipeline pipeline;
    /* This model is one component of a pipeline, so its config need not be a transformer's. */
    bool is_component;
    bool has_adapter;            /* the model was given as an adapter and its base */
    uint64_t adapter_parameters; /* from the adapter's weights; 0 to derive it from the rank */
    char guess[256];             /* why the count of parameters may be wrong, or empty */
    bool is_counted;             /* `parameters` is from the weights' headers or their index */
    char notes[16][320];         /* whole sentences to print with the result */
    size_t note_count;
};

/* Initialises the job from the command's arguments, reads the model if the arguments name one, and
 * validates the result. On failure, prints an error and returns false. */
bool job_read_flags(struct job *job, char **arguments);
/* Reads a Hugging Face model, and fills in the sizes that no flag gave. `name` is a path, or the
 * model's name in the local cache. If `base_name` is not NULL, `name` is an adapter for that base
 * model. On failure, prints an error and returns false. */
bool job_read_model(struct job *job, const char *name, const char *base_name);
void job_print_help(void);

/* Sets the number of parameters. If the layers would hold more than that number, scales down
 * layer_parameters and largest_layer to fit. */
void job_set_parameters(struct job *job, double parameters);
/* Like job_set_parameters, for a count that is certain. The count is no longer marked
 * as a guess. */
void job_count_parameters(struct job *job, double parameters);
/* Marks the number of parameters as a guess, for the given reason. */
__attribute__((format(printf, 2, 3))) void job_guess(struct job *job, const char *format, ...);
/* Adds a note to print with the result. The note is dropped if `notes` is full. */
__attribute__((format(printf, 2, 3))) void job_note(struct job *job, const char *format, ...);

static inline bool job_has_lora(const struct job *job) {
    return job->lora_rank != 0 || job->has_adapter;
}

#endif
