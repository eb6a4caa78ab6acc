/* The kernels of trainer.c. One thread sums each output in a fixed order, so every run gives
 * bit-identical results. nvcc builds this file for a GPU, and a C compiler builds it for simgpu,
 * the simulated GPU. The macros KERNEL, FOR_EACH and GLOBAL in simgpu_kernel.h hide the
 * difference. */
#include "simgpu_kernel.h"
#include "trainer.h"

#include <math.h>

KERNEL(fill, struct fill_args) {
    FOR_EACH (i, args.count) {
        uint32_t bits = ((uint32_t)i + args.seed * 0x9e3779b9U) * 0x85ebca6bU;
        bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
        GLOBAL(args.values[i]) = ((float)(bits >> 8) / 8388608.0F - 1) * args.scale;
    }
}

KERNEL(forward, struct layer_args) {
    FOR_EACH (i, (size_t)BATCH * WIDTH) {
        const float *row = args.in + i / WIDTH * WIDTH;
        float sum = GLOBAL(args.in[i]);
        for (size_t k = 0; k < WIDTH; k++) {
            float input = GLOBAL(row[k]);
            sum += input > 0 ? input * GLOBAL(args.weights[k * WIDTH + i % WIDTH]) : 0;
        }
        GLOBAL(args.out[i]) = sum;
    }
}

KERNEL(backward, struct layer_args) {
    FOR_EACH (i, (size_t)BATCH * WIDTH) {
        const float *row = args.out_gradient + i / WIDTH * WIDTH;
        float sum = GLOBAL(args.out_gradient[i]);
        size_t terms = GLOBAL(args.in[i]) > 0 ? WIDTH : 0;
        for (size_t k = 0; k < terms; k++) {
            sum += GLOBAL(row[k]) * GLOBAL(args.weights[i % WIDTH * WIDTH + k]);
        }
        GLOBAL(args.in_gradient[i]) = sum;
    }
    FOR_EACH (i, (size_t)WIDTH * WIDTH) {
        float sum = 0;
        for (size_t row = 0; row < BATCH; row++) {
            float input = GLOBAL(args.in[row * WIDTH + i / WIDTH]);
            sum += input > 0 ? input * GLOBAL(args.out_gradient[row * WIDTH + i % WIDTH]) : 0;
        }
        GLOBAL(args.weight_gradient[i]) = sum;
    }
}

KERNEL(squared_error, struct loss_args) {
    FOR_EACH (only, 1) {
        float sum = 0;
        for (size_t i = 0; i < (size_t)BATCH * WIDTH; i++) {
            float error = GLOBAL(args.out[i]) - GLOBAL(args.target[i]);
            GLOBAL(args.out_gradient[i]) = error;
            sum += error * error;
        }
        GLOBAL(*args.loss) = sum / (BATCH * WIDTH);
    }
}

KERNEL(adam, struct adam_args) {
    FOR_EACH (i, (size_t)WIDTH * WIDTH) {
        float gradient = GLOBAL(args.gradient[i]);
        float mean = 0.9F * GLOBAL(args.mean[i]) + 0.1F * gradient;
        float variance = 0.99F * GLOBAL(args.variance[i]) + 0.01F * gradient * gradient;
        GLOBAL(args.mean[i]) = mean;
        GLOBAL(args.variance[i]) = variance;
        GLOBAL(args.weights[i]) -= args.rate * mean / (sqrtf(variance) + 1e-8F);
    }
}
