/* The first forms of the calls that write a word and wait for one. They take the same arguments as
 * the second. Builds of PyTorch for CUDA 12 look the write up by its first name. */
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
