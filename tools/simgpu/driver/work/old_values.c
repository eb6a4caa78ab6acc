/* cuStreamWriteValue32 and cuStreamWaitValue32 without the _v2 suffix. They take the same arguments
 * as the _v2 functions, and forward to them. PyTorch builds for CUDA 12 look up
 * cuStreamWriteValue32 by this older name. */
#include "sim.h"

#define FIRST_FORM(name, suffix)                                                  \
    CUresult name##suffix(CUstream stream, CUdeviceptr address, cuuint32_t value, \
                          unsigned flags) {                                       \
        return name##_v2##suffix(stream, address, value, flags);                  \
    }

FIRST_FORM(cuStreamWriteValue32, )
FIRST_FORM(cuStreamWriteValue32, _ptsz)
FIRST_FORM(cuStreamWaitValue32, )
FIRST_FORM(cuStreamWaitValue32, _ptsz)
