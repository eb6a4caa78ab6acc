/* The driver's side of the kernel that the cuDNN stand-in launches (see simgpu_dnn.h). launch.c
 * treats the kernel like a matmul that is too large to compute: the kernel is timed, its operands
 * are checked, and its outputs are made up. */
#ifndef SIMGPU_KERNELS_DNN_H
#define SIMGPU_KERNELS_DNN_H

#include "kernels/launch.h"
#include "simgpu_dnn.h"

bool dnn_is_kernel(const char *name);
/* Appends a use for each operand. Here and below, `arguments` points to a struct simgpu_dnn. */
void dnn_find_uses(struct uses *uses, const void *arguments);
double dnn_flops(const void *arguments);

#endif
