/* Modules, libraries and their kernels. */
#ifndef SIMGPU_MODULE_H
#define SIMGPU_MODULE_H

#include "kernels/image.h"
#include "simgpu_kernel.h"

enum function_kind {
    FUNCTION_HOST,    /* really computes */
    FUNCTION_FOREIGN, /* GPU code, which is only timed */
    FUNCTION_GEMM,
    FUNCTION_PTX,
    FUNCTION_DIGEST, /* a launch of the PTX kernel that kernels/digest.c knows */
};

/* Both a CUfunction and a CUkernel. A launch takes either; other calls take one. */
struct CUfunc_st {
    struct CUfunc_st *next;
    enum function_kind kind;
    bool is_kernel;
    struct CUmod_st *module;
    const struct layout *layout;
    const struct simgpu_kernel *host;
    struct ptx_kernel *ptx;
    uint32_t loaded; /* a bit a device */
};

/* Loads the kernel into the context on first use, which takes device memory. */
CUresult module_load_function(CUfunction function, CUcontext context);

#endif
