/* The implementation of `struct gpu` (core/gpu.h) on the CUDA driver. The pager includes no CUDA
 * header, so all of its driver calls go through this table of functions. device_setup.c gives the
 * table to the pager. A fence or a timer is a CUevent, and a stream is a `struct stream`
 * (streams.h). */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_BACKEND_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_BACKEND_H

#include "core/gpu.h"

extern const struct gpu backend;

#endif
