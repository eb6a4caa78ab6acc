/* The parameter structs that trainer.c passes to the kernels in kernels.cu. Matrices are stored in
 * row-major order. */
#ifndef TRAINER_H
#define TRAINER_H

#include <stdint.h>

enum { WIDTH = 256, BATCH = 8 };

struct fill_args {
    float *values;
    uint32_t count, seed;
    float scale;
};

/* One residual layer: out = in + relu(in) W. */
struct layer_args {
    const float *in, *weights;
    float *out;
    const float *out_gradient;
    float *in_gradient, *weight_gradient;
};

struct loss_args {
    const float *out, *target;
    float *out_gradient, *loss;
};

struct adam_args {
    float *weights, *mean, *variance;
    const float *gradient;
    float rate;
};

#endif
