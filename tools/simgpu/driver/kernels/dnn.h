/* The kernel that the cuDNN stand-in launches. It is run as a matmul that is too large to compute.
 */
#ifndef SIMGPU_KERNELS_DNN_H
#define SIMGPU_KERNELS_DNN_H

#include "kernels/launch.h"
#include "simgpu_dnn.h"

bool dnn_is_kernel(const char *name);
void dnn_find_uses(struct uses *uses, const void *arguments);
double dnn_flops(const void *arguments);

#endif
