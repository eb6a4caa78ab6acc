/* The pager's table of functions, on the CUDA driver. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_BACKEND_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_BACKEND_H

#include "core/gpu.h"

extern const struct gpu backend;

#endif
