/* The job that `memshim plan` is asked about. A size of 0 was not given. */
#ifndef MEMSHIM_TOOL_PLAN_JOB_H
#define MEMSHIM_TOOL_PLAN_JOB_H

#include "core/base.h"

/* Each enum follows the order of its flag's choices. */
enum { PRECISION_MIXED, PRECISION_FP32, PRECISION_BF16 };
enum { OPTIMIZER_ADAM, OPTIMIZER_MOMENTUM, OPTIMIZER_SGD };
enum { COUNT_PAPER, COUNT_DEEPSPEED };

/* Limits that keep every product of these sizes within 64 bits. */
#define MOST_PARAMETERS UINT64_C(20000000000000)
enum {
    MOST_LAYERS = 1024,
    MOST_WIDTH = 1 << 18,
    MOST_HEADS = 1024,
    MOST_SEQUENCE = 1 << 20,
    MOST_GPUS = 1 << 14
};

struct job {
    uint64_t parameters, layer_parameters, largest_layer;
    uint64_t layers, width, heads, batch, sequence, gpus;
    uint64_t memory_bytes;
    uint64_t precision, optimizer, recomputation, count;
    bool json;
};

/* Each says what is wrong, and returns false. */
bool job_read_flags(struct job *job, char **arguments);
/* Fills in what the flags left out from a Hugging Face config.json. */
bool job_read_config(struct job *job, const char *path);
void job_print_help(void);

#endif
