/* simgpu is a simulated CUDA driver (see docs/simgpu.md). This header declares what its
 * libcuda.so.1 exports in addition to cuda.h:
 *
 * - statistics and fault injection, for tests;
 * - notifications by which the stand-in for the CUDA runtime tells the driver about tensors;
 * - the calls by which python/simgpu_compute supplies real values for PyTorch's operators.
 *
 * libmemshim uses none of these. A "frame" is physical device or host memory from cuMemCreate, and
 * a "pager" is a library, such as memshim, that remaps frames under the program's addresses. */
#ifndef SIMGPU_H
#define SIMGPU_H

#include <stdbool.h>
#include <stdint.h>

struct simgpu_stats {
    uint64_t clock_ns;           /* the host's virtual clock */
    uint64_t calls;              /* driver calls that failure injection could have hit */
    uint64_t device_bytes;       /* in use on all cards, with contexts and modules */
    uint64_t device_frame_bytes; /* in device frames now */
    uint64_t host_frame_bytes;   /* in host frames now */
    uint64_t peak_device_frame_bytes;
    uint64_t peak_host_frame_bytes;
    uint64_t bytes_to_host; /* sent over PCIe by copies, as is the next field */
    uint64_t bytes_to_device;
    /* Bytes of host memory that kernels and memsets accessed, counted once for each time that they
     * crossed PCIe. */
    uint64_t bytes_in_place;
    uint64_t unmaps;            /* mappings removed by cuMemUnmap */
    uint64_t events;            /* CUDA events that exist now */
    uint64_t injected_failures; /* calls that simgpu_fail has made fail */
};

enum { SIMGPU_UUID_BYTES = 41 };

struct simgpu_card {
    const char *name;
    char uuid[SIMGPU_UUID_BYTES];
    uint64_t total_bytes, used_bytes;
};

#pragma GCC visibility push(default)

/* Describes a card for the NVML stand-in, which sees every card regardless of CUDA_VISIBLE_DEVICES.
 * Returns false if no card has this number. */
bool simgpu_describe_card(int card, struct simgpu_card *description);

/* Returns a snapshot of this process's statistics. */
struct simgpu_stats simgpu_stats(void);

/* Injects failures into the driver function named `call`, or into every function for "*". The next
 * `skip` matching calls run normally, and the `count` calls after them return `error`. This
 * replaces any earlier injection. */
void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error);

/* Returns the name of the last call that simgpu_fail made fail, or "" if there was none. */
const char *simgpu_failed_call(void);

/* Flips one bit in the destination of a pager's next copy across PCIe into a frame, as faulty
 * hardware might. */
void simgpu_flip_bit_in_next_move(void);

/* Acts as another process that takes `bytes` of the device's memory, or gives memory back if
 * `bytes` is negative. Returns false if the device has too little free memory. */
bool simgpu_take_memory(int device, int64_t bytes);

/* Tells the driver that a tensor was allocated (positive size) or freed (negative size). */
void simgpu_note_tensor(uint64_t address, int64_t size_bytes);
/* The size to pass to simgpu_note_tensor when cudaFree or cudaFreeAsync frees a whole
 * allocation. */
enum { SIMGPU_ALLOCATION_FREED = -1 };

/* Tells the driver that the program is about to copy `bytes` from the host to `address`. simgpu
 * needs this to read tables of pointers that kernels are given. It cannot rely on the copy calls
 * that it receives, because a pager may split the copy or replace it with a kernel. Only each
 * thread's latest upload is remembered. The table is read only if `bytes` is memory that the driver
 * knows, such as pinned memory, and `bytes` must stay valid until the kernel is launched. */
void simgpu_note_upload(uint64_t address, const void *bytes, uint64_t size_bytes);

/* Returns the version of the tensor byte at `address`. The version is 0 until work first writes the
 * byte, and changes at each write. */
uint64_t simgpu_version(uint64_t address);

/* With SIMGPU_COMPUTE=1, the framework computes each operator's results on the CPU, because simgpu
 * cannot execute GPU code. For each operator the framework does this:
 *
 *     begin; watch each input; launch the kernels; run; compute; store each output; end
 *
 * Operators may nest, and each call below acts on the innermost open operator unless it says
 * otherwise. Only one thread at a time may have operators open. An operator's "work" is the kernels
 * and copies that are submitted while it is open.
 *
 * These flags are the result of simgpu_operator_run. */

enum simgpu_findings {
    /* The operator launched kernels whose results the framework must supply. */
    SIMGPU_LAUNCHED = 1,
    /* An input holds a kernel's result that has not been supplied yet. */
    SIMGPU_READ_MADE_UP = 2,
    SIMGPU_FAULTED = 4, /* the simulated GPU has faulted */
};

/* Opens an operator. `name` is used in messages, and must stay valid until simgpu_operator_end. */
void simgpu_operator_begin(const char *name);
/* Watches an input. When the operator's work first reads a byte of the range, the byte is copied to
 * the same offset in `buffer`, unless nothing has ever written that byte. */
void simgpu_operator_watch(uint64_t address, uint64_t size_bytes, void *buffer);
/* Runs the work that has been submitted, and returns the operator's simgpu_findings so far. */
unsigned simgpu_operator_run(void);
/* Returns whether the range lies in one watched input and the operator's work referred to every
 * byte of the range. */
bool simgpu_operator_saw(uint64_t address, uint64_t size_bytes);
/* Returns whether the operator's work may have written any byte of the range. */
bool simgpu_operator_wrote(uint64_t address, uint64_t size_bytes);
/* In every watched input's buffer, stores `byte` wherever the work did not refer to the input. */
void simgpu_operator_fill_unseen(int byte);
/* Supplies results: copies `values` into the bytes of the range that the operator's work may have
 * written. The other bytes of the range do not change. */
void simgpu_operator_store(uint64_t address, uint64_t size_bytes, const void *values);
/* Like simgpu_operator_store, but covers the work of every open operator. This supplies a count
 * that the host is about to read in the middle of an operator. */
void simgpu_operator_answer(uint64_t address, uint64_t size_bytes, const void *values);
/* Closes the operator. If `is_computed` is false, the enclosing operator is left to supply the
 * results of this operator's work. Otherwise, or if there is no enclosing operator, any results
 * that were not supplied keep their placeholder values, which from then on count as real. */
void simgpu_operator_end(bool is_computed);
/* Prints one line that says what cannot be computed and why, and ends the process. */
void simgpu_cannot_compute(const char *what, const char *why);

#pragma GCC visibility pop

#endif
