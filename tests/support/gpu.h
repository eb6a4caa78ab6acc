/* Small helpers over the driver, for tests with or without the shim. A failed check ends the
 * process with a message, which Criterion reports as a failure of that test. */
#ifndef MEMSHIM_TESTS_GPU_H
#define MEMSHIM_TESTS_GPU_H

#include "core/base.h"
#include "simgpu.h"
#include "tests/support/kernels.h"

#include <cuda.h>
#include <stdio.h>

#define EXPECT(call, expected) gpu_expect(call, expected, #call, __FILE__, __LINE__)
#define OK(call) EXPECT(call, CUDA_SUCCESS)

#define DEVICE_FRAME                                              \
    ((CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, \
                           .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}})

void gpu_expect(CUresult result, CUresult expected, const char *call, const char *file, int line);

/* Sets variables from "NAME=value NAME=value". Reports and logs are off unless it says otherwise.
 */
void gpu_configure(const char *variables);
/* In the scenarios for a real GPU, simgpu's controls and variables skip the test that uses them. */
bool gpu_has_controls(void);
void gpu_vet_variables(const char *variables);
/* Configures, makes device 0's primary context current, and loads the tests' kernels. With
 * TEST_TIME_LIMIT_S set, a test that hangs is ended; Criterion's --timeout does not do that. */
CUcontext gpu_start(const char *variables);
/* The next number of a seeded sequence (SplitMix64). */
uint32_t random_below(uint64_t *state, uint32_t limit);
/* Closes the file that took a child's stderr, and may first copy it to this process's. */
void close_saying(FILE *said, bool shows);
/* Runs the function in a child, whose stderr is shown only if it fails or outlasts the limit. */
bool passes_in_child(bool (*run)(void *argument), void *argument, unsigned limit_s);
/* The folder that the running test was built in. */
const char *build_path(const char *relative);

CUfunction gpu_kernel(const char *name);
CUresult gpu_launch(const char *name, void *arguments, CUstream stream);
CUstream gpu_stream(void);
CUdeviceptr gpu_alloc(size_t size_bytes);
/* An allocation with every word set. */
CUdeviceptr gpu_filled(size_t size_bytes, uint32_t word);
/* Launches a kernel that adds to every word. */
CUresult gpu_add(const char *kernel, CUdeviceptr address, size_t size_bytes, uint32_t add,
                 CUstream stream);
/* Whether every word has the value. It waits for the legacy stream only. */
bool gpu_holds(CUdeviceptr address, size_t size_bytes, uint32_t word);
/* Uses and frees a buffer, which pushes older pages off a device of that size. */
void gpu_churn(size_t size_bytes);
/* A pinned word, initially 0, for work to wait on. */
uint32_t *gpu_flag(void);

/* Keeps the stream from running what follows until the flag that it returns is set. */
uint32_t *gpu_gate(CUstream stream);

/* The text of the shim's report of the run so far. */
void gpu_read_report(char *text, size_t size_bytes);

/* Reports a tensor as PyTorch's allocator does; a negative size is a free. */
void gpu_tensor_event(CUdeviceptr address, int64_t size_bytes);

#endif
