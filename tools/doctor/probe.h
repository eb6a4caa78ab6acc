/* The probe: one of the doctor's checks, in a process of its own. A driver call that fails ends it,
 * and so nothing is freed. */
#ifndef MEMSHIM_DOCTOR_PROBE_H
#define MEMSHIM_DOCTOR_PROBE_H

#include "core/gpu.h"
#include "shim/cuda/probe/frame_kind.h"
#include "tools/doctor/kernels.h"
#include "tools/doctor/protocol.h"

#define OK(call) probe_check(call, #call)
/* A function that the probe does not link to, or NULL. */
#define FIND(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_DEFAULT, #symbol))

#define NO_BLAS "no cuBLAS for this driver is among python3's packages or on LD_LIBRARY_PATH"

/* The unit of mapping on device 0. */
extern size_t page_bytes;

/* Ends the process with one of protocol.h's outcomes. */
__attribute__((noreturn, format(printf, 2, 3))) void probe_end(int outcome, const char *format,
                                                               ...);
void probe_check(CUresult result, const char *call);
int probe_attribute(CUdevice_attribute attribute);
CUstream probe_stream(void);
const char *probe_kernels_path(void);
/* The first call loads the kernels. */
CUfunction probe_kernel(const char *name);
void probe_launch(const char *name, CUdeviceptr words, size_t size_bytes, uint32_t amount,
                  CUstream stream);
/* With the shim's copy kernel. From address 0, it fills with the word. */
void probe_copy(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, uint32_t word,
                CUstream stream);
/* Waits for the device, and fails unless every word has the value. */
void probe_expect(CUdeviceptr words, size_t size_bytes, uint32_t value);

/* Keeps the stream busy for a second and a half, or until probe_release. That says whether the time
 * had run out, and so whether a call in between waited for the stream. */
uint32_t *probe_hold(CUstream stream);
bool probe_release(uint32_t *flag);

struct frame {
    CUmemGenericAllocationHandle handle;
    const struct frame_place *place;
};

/* Frames are made and mapped just as the shim does it. */
struct frame probe_frame(enum tier tier, size_t size_bytes);
CUdeviceptr probe_reserve(size_t size_bytes);
void probe_map(CUdeviceptr address, size_t size_bytes, struct frame frame);
/* New memory in one frame, with every word 0. */
CUdeviceptr probe_memory(enum tier tier, size_t size_bytes);

/* Loads a library such as "libcublas", in the newest major version that the driver runs. */
void probe_load(const char *library);
/* cuBLAS, if the loader can find it. A product is of two square bf16 matrices. */
bool blas_start(void);
void blas_multiply(CUdeviceptr a, CUdeviceptr b, CUdeviceptr product, int side);

struct check {
    const char *name;
    void (*run)(void);
};

/* Each list ends with a NULL name. A check starts with device 0's primary context current. */
extern const struct check driver_checks[], copy_checks[], kernel_checks[], shim_checks[],
    measurements[];

#endif
