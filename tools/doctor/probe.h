/* The probe is the program that runs one check of `memshim doctor` in a process of its own;
 * protocol.h describes how the two communicate. This header declares the helpers that the checks
 * share.
 *
 * A check passes by returning. A failed driver call ends the process and fails the check, so the
 * checks neither handle errors nor free anything.
 *
 * A *page* is a fixed-size piece of an address range, and a *frame* is the physical memory from
 * cuMemCreate that is mapped under a page. A frame's *tier* is the device or the host. */
#ifndef MEMSHIM_DOCTOR_PROBE_H
#define MEMSHIM_DOCTOR_PROBE_H

#include "core/gpu.h"
#include "shim/cuda/probe/frame_kind.h"
#include "tools/doctor/kernels.h"
#include "tools/doctor/protocol.h"

/* Makes a driver call, and fails the check if the call returns an error. */
#define OK(call) probe_check(call, #call)
/* Looks up a function that the probe is not linked against. Yields NULL if no loaded library has
 * the function. */
#define FIND(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_DEFAULT, #symbol))

#define NO_BLAS "no cuBLAS for this driver was found in python3's packages or on LD_LIBRARY_PATH"

/* The size of a page in the checks: device 0's mapping granularity, and at least 2 MiB. It is
 * always 2 MiB in shim_checks and in the "facts" check. */
extern size_t page_bytes;

/* Prints the formatted reason, and exits with `outcome`, which is one of the PROBE_ statuses in
 * protocol.h. */
__attribute__((noreturn, format(printf, 2, 3))) void probe_end(int outcome, const char *format,
                                                               ...);
/* Fails the check unless `result` is CUDA_SUCCESS. `call` names the operation in the message. */
void probe_check(CUresult result, const char *call);
/* Returns an attribute of device 0, or 0 if the driver does not report the attribute. */
int probe_attribute(CUdevice_attribute attribute);
/* Creates a non-blocking stream. */
CUstream probe_stream(void);
/* Returns the path of the module that was built from kernels.cu. */
const char *probe_kernels_path(void);
/* Returns the named kernel from kernels.cu. The first call loads the module. */
CUfunction probe_kernel(const char *name);
/* Launches a kernel that takes a struct words_args on `size_bytes` of 32-bit words. */
void probe_launch(const char *name, CUdeviceptr words, size_t size_bytes, uint32_t amount,
                  CUstream stream);
/* Copies with memshim's own copy kernel rather than with a driver copy. If `from` is 0, fills the
 * destination with `word` instead. */
void probe_copy(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, uint32_t word,
                CUstream stream);
/* Waits for the device, and fails the check unless every 32-bit word in the range equals
 * `value`. */
void probe_expect(CUdeviceptr words, size_t size_bytes, uint32_t value);

/* Launches a kernel that keeps the stream busy until probe_release is called, or until a timeout of
 * 1.5 s. Returns the flag to pass to probe_release. */
uint32_t *probe_hold(CUstream stream);
/* Ends the kernel that probe_hold launched. Returns true if the timeout had already passed, which
 * shows that a call made since probe_hold blocked until the kernel finished. */
bool probe_release(uint32_t *flag);

struct frame {
    CUmemGenericAllocationHandle handle;
    const struct frame_place *place;
};

/* Creates a frame on the tier. Frames are created and mapped with the same properties that
 * libmemshim.so uses. */
struct frame probe_frame(enum tier tier, size_t size_bytes);
/* Returns a new page-aligned address range with nothing mapped in it. */
CUdeviceptr probe_reserve(size_t size_bytes);
/* Maps the frame at the address, and grants the device access to it. */
void probe_map(CUdeviceptr address, size_t size_bytes, struct frame frame);
/* Returns the address of new zero-filled memory, which is backed by a single frame on the tier. */
CUdeviceptr probe_memory(enum tier tier, size_t size_bytes);

/* Loads a library such as "libcublas" for FIND, in the newest major version that the driver
 * supports. Does nothing if the library is not found. */
void probe_load(const char *library);
/* Loads cuBLAS and creates a handle. Returns false if cuBLAS is not found or fails to
 * initialise. */
bool blas_start(void);
/* Multiplies two `side` by `side` matrices with cuBLAS. The elements are bf16, or fp16 on GPUs
 * older than Ampere. */
void blas_multiply(CUdeviceptr a, CUdeviceptr b, CUdeviceptr product, int side);

struct check {
    const char *name;
    void (*run)(void);
};

/* The checks, with one list for each source file. Each list ends with a NULL name. When a check
 * starts, device 0's primary context is current. For shim_checks and the "facts" check, no kinds of
 * frame are chosen and no copy kernel is loaded, so those checks must not call probe_frame,
 * probe_memory or probe_copy. */
extern const struct check driver_checks[], copy_checks[], kernel_checks[], shim_checks[],
    measurements[];

#endif
