/* cuDNN's calls for the scenarios, on simgpu's stand-in, whose kernels show no address in their
 * parameters. Those that the shim does not hook are found by name. */
#ifndef MEMSHIM_TESTS_SCENARIOS_CUDNN_H
#define MEMSHIM_TESTS_SCENARIOS_CUDNN_H

#include "shim/frameworks/cudnn/api.h"
#include "tests/scenarios/scenario.h"

#define DNN_OK(call) cr_assert_eq(call, CUDNN_STATUS_SUCCESS)
#define UNHOOKED(name, ...) DNN_OK(((int (*)())dnn_function(#name))(__VA_ARGS__))

extern void *dnn_handle;

void dnn_start(const char *variables);
void *dnn_function(const char *name);

enum { DNN_CHANNELS = 4, DNN_FILTER_BYTES = 4 * DNN_CHANNELS * DNN_CHANNELS };

/* The final heuristics for a 1x1 convolution from one float image of that size to another. */
void *dnn_heuristics(size_t image_bytes, bool has_channels_last);
/* The plan for the engine that has this place in the heuristics' results. It asks for no more
 * results than that takes. */
void *dnn_plan(void *heuristics, int place);
/* The pack has `count` pointers, of which the first three are used. */
void dnn_convolve(void *plan, CUdeviceptr x, CUdeviceptr y, CUdeviceptr workspace, int64_t count);
int64_t dnn_workspace_bytes(void *plan);

#endif
