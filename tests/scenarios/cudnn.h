/* Helpers that call cuDNN for the scenarios. They use simgpu's stand-in for cuDNN. By default its
 * kernels have no addresses in their parameters, so the shim must learn the operands from the cuDNN
 * calls. */
#ifndef MEMSHIM_TESTS_SCENARIOS_CUDNN_H
#define MEMSHIM_TESTS_SCENARIOS_CUDNN_H

#include "shim/frameworks/cudnn/api.h"
#include "tests/scenarios/scenario.h"

#define DNN_OK(call) cr_assert_eq(call, CUDNN_STATUS_SUCCESS)
/* Calls a cuDNN function that the shim does not hook, and asserts success. The test is not linked
 * to cuDNN, so the function is looked up by name. */
#define UNHOOKED(name, ...) DNN_OK(((int (*)())dnn_function(#name))(__VA_ARGS__))

extern void *dnn_handle;

/* Redirects stderr, calls gpu_start, loads the stand-in, and creates dnn_handle. */
void dnn_start(const char *variables);
/* Returns the stand-in's function with this name. The test fails if there is none. */
void *dnn_function(const char *name);

enum { DNN_CHANNELS = 4, DNN_FILTER_BYTES = 4 * DNN_CHANNELS * DNN_CHANNELS };

/* Returns a finalized heuristics descriptor for a 1x1 convolution from one float image of
 * `image_bytes` to another. */
void *dnn_heuristics(size_t image_bytes, bool has_channels_last);
/* Returns an execution plan for the engine at index `place` in the heuristics' results. It asks
 * cuDNN for only `place` + 1 results. */
void *dnn_plan(void *heuristics, int place);
/* Executes the plan from `x` to `y` with a new filter. The variant pack has `count` pointers, of
 * which only the first three are used. */
void dnn_convolve(void *plan, CUdeviceptr x, CUdeviceptr y, CUdeviceptr workspace, int64_t count);
int64_t dnn_workspace_bytes(void *plan);

#endif
