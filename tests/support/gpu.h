/* Helpers over the CUDA driver API, shared by the C tests and by tools/bench/overhead.c. They work
 * with or without memshim (which the tests call "the shim"), on simgpu (the simulated driver) or on
 * a real GPU.
 *
 * A failed check prints a message and aborts the process. Criterion runs each test in a process of
 * its own, and reports the abort as a failure of that test. A helper that returns no CUresult
 * checks its own driver calls in this way. A "word" is 32 bits. */
#ifndef MEMSHIM_TESTS_GPU_H
#define MEMSHIM_TESTS_GPU_H

#include "core/base.h"
#include "simgpu.h"
#include "tests/support/kernels.h"

#include <cuda.h>
#include <stdio.h>

/* EXPECT aborts unless the driver call returns `expected`, and OK aborts unless the call
 * succeeds. */
#define EXPECT(call, expected) gpu_expect(call, expected, #call, __FILE__, __LINE__)
#define OK(call) EXPECT(call, CUDA_SUCCESS)

/* The properties that ask cuMemCreate for physical memory on device 0. */
#define DEVICE_FRAME                                              \
    ((CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, \
                           .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}})

void gpu_expect(CUresult result, CUresult expected, const char *call, const char *file, int line);

/* Sets environment variables from a string of the form "NAME=value NAME=value". memshim's report is
 * off and its log is quiet, unless the string or the environment says otherwise. memshim's cache is
 * kept in the build folder, unless TEST_OWN_CACHE is set. */
void gpu_configure(const char *variables);
/* Returns whether simgpu's controls (simgpu.h) may be used. The result is false in the scenarios
 * that are built for a real GPU, where using a control skips the test
 * (tests/portable/controls.c). */
bool gpu_has_controls(void);
/* In the scenarios that are built for a real GPU, skips the test if `variables` has a SIMGPU_
 * setting. In every other program it does nothing. */
void gpu_vet_variables(const char *variables);
/* Calls gpu_configure, makes device 0's primary context current, loads the test kernels, and
 * returns the context. If TEST_TIME_LIMIT_S is set, an alarm ends the process after that many
 * seconds, because Criterion's --timeout does not end a test that hangs. */
CUcontext gpu_start(const char *variables);
/* Advances the SplitMix64 generator in `state`, and returns a number below `limit`. */
uint32_t random_below(uint64_t *state, uint32_t limit);
/* Closes `said`, the file that captured a child's stderr. If `shows` is true, the file's contents
 * are first copied to this process's stderr. `said` may be NULL. */
void close_saying(FILE *said, bool shows);
/* Calls `run` in a child process, and returns whether it returned true within `limit_s` seconds.
 * The child's stderr is shown only on failure. */
bool passes_in_child(bool (*run)(void *argument), void *argument, unsigned limit_s);
/* Returns the absolute path of `relative` within the build folder of the running program. The
 * thread's next call overwrites the string. */
const char *build_path(const char *relative);

/* Returns a test kernel (kernels.h) of the current context. */
CUfunction gpu_kernel(const char *name);
/* Launches one block of a test kernel. `arguments` points to the kernel's only parameter, a
 * struct. */
CUresult gpu_launch(const char *name, void *arguments, CUstream stream);
/* Creates a non-blocking stream. */
CUstream gpu_stream(void);
CUdeviceptr gpu_alloc(size_t size_bytes);
/* Allocates device memory, sets every word to `word`, and waits for the memset. */
CUdeviceptr gpu_filled(size_t size_bytes, uint32_t word);
/* Launches `kernel`, which is MIX or VETTED_MIX, to add `add` to every word of the range. */
CUresult gpu_add(const char *kernel, CUdeviceptr address, size_t size_bytes, uint32_t add,
                 CUstream stream);
/* Returns whether every word of the range equals `word`. The copy that reads the range waits only
 * for the legacy stream. */
bool gpu_holds(CUdeviceptr address, size_t size_bytes, uint32_t word);
/* Allocates, fills and frees a buffer. If the buffer is as large as the device limit, this evicts
 * the older pages to the host. */
void gpu_churn(size_t size_bytes);
/* Returns a word of pinned host memory that the device can access. The word is initially 0, and GPU
 * work can wait for it to change. */
uint32_t *gpu_flag(void);

/* Queues a "gate": a wait that holds back all later work on the stream until the test sets the
 * returned flag to 1. */
uint32_t *gpu_gate(CUstream stream);

/* Makes the shim write its JSON report of the run so far, and reads the report into `text`. A
 * longer report is truncated. */
void gpu_read_report(char *text, size_t size_bytes);

/* Sends a tensor event, which is the notification that PyTorch's caching allocator gives when it
 * allocates or frees a tensor. A negative size means a free. Without the shim the call does
 * nothing. */
void gpu_tensor_event(CUdeviceptr address, int64_t size_bytes);

#endif
