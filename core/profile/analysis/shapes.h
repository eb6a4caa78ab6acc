/* Learns about the model from the shapes of its matmuls, attention and convolutions: the batch
 * size, the size of the logits, and how much each layer keeps. Only the advice reads the result.
 *
 * The *head* is the last matmul of a forward pass, if that matmul applies a weight and makes each
 * row at least four times wider. Its output is the *logits*. Matmuls are examined only while the
 * profile studies launches (see profile.h), so a steady step pays nothing for this. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_SHAPES_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_SHAPES_H

#include "core/profile/allocations/profile.h"

enum { SHAPES_WEIGHT_SLOTS = 1 << 13 };

/* A matmul in the terms of nn.Linear: `rows` rows of input are multiplied by a weight, and each row
 * gives `columns` outputs. */
struct matmul {
    uint64_t weight, input, output; /* addresses */
    uint64_t weight_bytes, input_bytes, output_bytes;
    uint64_t weight_elements, rows, columns;
};

struct head {
    struct matmul matmul; /* its sizes are 0 if there is no head */
    uint64_t tick;        /* the profile's tick when the matmul ran */
    uint64_t other_bytes; /* the size of the buffers that were alive then, apart from the logits */
};

/* How memory grew from layer to layer, in the last forward pass before any backward pass. */
struct layer_growth {
    uint32_t first_layer, last_layer; /* as in struct whereabouts */
    /* The size of all buffers at the first matmul of each of those layers. */
    uint64_t first_bytes, last_bytes;
    uint64_t rows, input_bytes; /* the rows and the size of the last layer's input */
};

/* Start with {0}. */
struct shapes {
    /* The most samples that attention or a convolution took at once, or 0 if neither was seen. The
     * program's batch is no larger. */
    uint64_t batch;
    struct head latest;  /* the latest matmul outside a backward pass, if it may be a head */
    bool is_at_loss;     /* since `latest`, no matmul has run that does not involve its logits */
    struct head largest; /* the largest head that a backward pass followed */
    uint64_t loss_peak_bytes; /* the highest peak that was set between a head and its gradients */
    /* The most in buffers, apart from the logits, at the backward pass's other matmuls. */
    uint64_t backward_bytes;
    struct layer_growth growth;
    /* For each model, the most bytes in tensors other than parameters when a matmul or a cuDNN call
     * used one of the model's weights. Only uses before the first backward pass count. */
    uint64_t working_bytes[CENSUS_MODELS];
    /* The parameters of 16 bits or more that matmuls used as weights before the first backward
     * pass, and their addresses. Parameters whose role was only inferred are left out. */
    struct tally matrices;
    uint64_t largest_matrix; /* in elements */
    size_t weight_count;
    uint64_t weights[SHAPES_WEIGHT_SLOTS];
};

/* Call this for each matmul, before the matmul is launched. */
void shapes_see_matmul(struct shapes *shapes, const struct profile *profile,
                       const struct matmul *matmul);
/* Call this for each operand of a cuDNN call, such as a convolution, before the call is
 * launched. */
void shapes_see_operand(struct shapes *shapes, const struct profile *profile, uint64_t address);

#endif
