/* Loads modules and libraries, and looks up their kernels. A module's image decides the kind of its
 * kernels, and the kind decides how a launch is simulated. */
#ifndef SIMGPU_MODULE_H
#define SIMGPU_MODULE_H

#include "kernels/image.h"
#include "simgpu_kernel.h"

enum function_kind {
    FUNCTION_HOST,    /* host code built with simgpu_kernel.h, which really runs */
    FUNCTION_FOREIGN, /* GPU machine code, which is timed but not executed */
    FUNCTION_GEMM,    /* a built-in kernel for cuBLAS, cuDNN or NCCL */
    FUNCTION_PTX,     /* PTX text, which is interpreted (kernels/ptx.h) */
    FUNCTION_DIGEST,  /* used only in launches, for the PTX kernel of kernels/digest.h */
};

/* This struct is behind both CUfunction and CUkernel handles. A launch accepts either, and most
 * other calls accept only one. */
struct CUfunc_st {
    struct CUfunc_st *next;
    enum function_kind kind;
    bool is_kernel; /* the handle is a CUkernel */
    struct CUmod_st *module;
    const struct layout *layout;
    const struct simgpu_kernel *host;
    struct ptx_kernel *ptx;
    uint32_t loaded; /* a bit for each device on which the kernel is loaded */
};

/* Loads the kernel on its first use on the context's device, which takes device memory. Fails if
 * the card is full, or if the kernel's module belongs to another context. */
CUresult module_load_function(CUfunction function, CUcontext context);

#endif
