/* Trains a deep residual network with Adam, using only the CUDA driver API. Each layer takes
 * 1 MiB. The program has no memshim-specific code. demo.sh runs it with and without memshim.
 *
 *     trainer KERNELS LAYERS STEPS        KERNELS is kernels.ptx, or kernels.so on simgpu
 *     trainer                             prints the GPU's name */
#include "trainer.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LAYERS = 4096, ROW_VALUES = BATCH * WIDTH, MATRIX_VALUES = WIDTH * WIDTH };

struct layer {
    float *in, *weights, *gradient, *mean, *variance;
};

static CUmodule module;

#define CHECK(call) check(call, #call)

static void check(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        const char *text = "unknown error";
        cuGetErrorString(result, &text);
        fprintf(stderr, "trainer: %s: %s\n", call, text);
        exit(1);
    }
}

static void launch(const char *name, void *arguments) {
    CUfunction function = NULL;
    CHECK(cuModuleGetFunction(&function, module, name));
    CHECK(cuLaunchKernel(function, 64, 1, 1, 256, 1, 1, 0, NULL, &arguments, NULL));
}

/* Allocates `count` floats on the device, with pseudo-random values between -scale and scale. */
static float *create(uint32_t count, float scale) {
    static uint32_t seed;
    CUdeviceptr address = 0;
    CHECK(cuMemAlloc(&address, count * sizeof(float)));
    launch("fill", &(struct fill_args){(float *)address, count, ++seed, scale});
    return (float *)address;
}

static void train(struct layer *layers, int count, int steps) {
    for (int i = 0; i < count; i++) {
        layers[i].in = create(ROW_VALUES, 1);
        layers[i].weights = create(MATRIX_VALUES, 0.2F / (float)count);
        layers[i].gradient = create(MATRIX_VALUES, 0);
        layers[i].mean = create(MATRIX_VALUES, 0);
        layers[i].variance = create(MATRIX_VALUES, 0);
    }
    float *out = layers[count].in = create(ROW_VALUES, 0);
    float *target = create(ROW_VALUES, 1);
    float *gradients[2] = {create(ROW_VALUES, 0), create(ROW_VALUES, 0)};
    float *loss = create(1, 0);
    for (int step = 1; step <= steps; step++) {
        for (int i = 0; i < count; i++) {
            launch("forward", &(struct layer_args){.in = layers[i].in,
                                                   .weights = layers[i].weights,
                                                   .out = layers[i + 1].in});
        }
        launch("squared_error", &(struct loss_args){out, target, gradients[count % 2], loss});
        for (int i = count - 1; i >= 0; i--) {
            const struct layer *layer = &layers[i];
            launch("backward",
                   &(struct layer_args){layer->in, layer->weights, NULL, gradients[(i + 1) % 2],
                                        gradients[i % 2], layer->gradient});
            launch("adam", &(struct adam_args){layer->weights, layer->mean, layer->variance,
                                               layer->gradient, 0.002F / (float)count});
        }
        float value = 0;
        CHECK(cuMemcpyDtoH(&value, (CUdeviceptr)loss, sizeof value));
        printf("step %d loss %.6f (%a)\n", step, value, value);
    }
}

int main(int count, char **arguments) {
    static struct layer layers[MOST_LAYERS + 1];
    long layer_count = count == 4 ? strtol(arguments[2], NULL, 10) : 0;
    long steps = count == 4 ? strtol(arguments[3], NULL, 10) : 0;
    if (count != 1 &&
        (layer_count < 1 || layer_count > MOST_LAYERS || steps < 1 || steps > INT32_MAX)) {
        fprintf(stderr, "usage: trainer KERNELS LAYERS STEPS, with at most %d layers\n",
                MOST_LAYERS);
        return 2;
    }
    CHECK(cuInit(0));
    if (count == 1) {
        char name[128];
        CHECK(cuDeviceGetName(name, sizeof name, 0));
        puts(name);
        return 0;
    }
    CUcontext context = NULL;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, arguments[1]));
    train(layers, (int)layer_count, (int)steps);
    return 0;
}
