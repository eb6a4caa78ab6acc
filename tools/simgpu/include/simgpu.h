/* What simgpu's libcuda.so.1 offers beyond cuda.h: controls for tests and the
 * notes that the runtime stand-in passes down. The shim uses none of it. */
#ifndef SIMGPU_H
#define SIMGPU_H

#include <stdbool.h>
#include <stdint.h>

struct simgpu_stats {
    uint64_t clock_ns;
    uint64_t calls;              /* driver calls that failure injection could have hit */
    uint64_t device_bytes;       /* in use on all cards, contexts and modules included */
    uint64_t device_frame_bytes; /* made by cuMemCreate */
    uint64_t host_frame_bytes;
    uint64_t peak_device_frame_bytes;
    uint64_t peak_host_frame_bytes;
    uint64_t bytes_to_host; /* by the copy engines */
    uint64_t bytes_to_device;
    uint64_t bytes_in_place; /* touched by kernels on host pages */
    uint64_t unmaps;
    uint64_t events; /* not yet destroyed */
    uint64_t injected_failures;
};

enum { SIMGPU_UUID_BYTES = 41 };

struct simgpu_card {
    const char *name;
    char uuid[SIMGPU_UUID_BYTES];
    uint64_t total_bytes, used_bytes;
};

#pragma GCC visibility push(default)

/* For NVML, which sees every card whatever CUDA_VISIBLE_DEVICES says. False past the last. */
bool simgpu_describe_card(int card, struct simgpu_card *description);

struct simgpu_stats simgpu_stats(void);

/* After `skip` more calls named `call` ("*" for any), the next `count` return `error`. */
void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error);

/* The name of the call that last failed so; empty if none has. */
const char *simgpu_failed_call(void);

/* The next copy across PCIe into a frame gets one bit wrong, as faulty hardware might. */
void simgpu_flip_bit_in_next_move(void);

/* Another process takes `bytes` of a card, or gives them back if negative. */
bool simgpu_take_memory(int device, int64_t bytes);

/* A tensor was allocated (positive size) or freed (negative size). */
void simgpu_note_tensor(uint64_t address, int64_t size_bytes);
/* The size to give for the free of a whole allocation. */
enum { SIMGPU_ALLOCATION_FREED = -1 };

/* The program is about to copy from the host. The driver's own calls do not show that, since a
 * pager may make the copy in pieces or by a kernel. */
void simgpu_note_upload(uint64_t address, const void *bytes, uint64_t size_bytes);

/* A number that changes whenever work writes the tensor's byte at the address; 0 before that. */
uint64_t simgpu_version(uint64_t address);

/* With SIMGPU_COMPUTE=1, the framework brackets each operator with these, and computes its results.
 *
 *     begin; watch each input; launch the kernels; run; compute; store each output; end
 *
 * Operators may nest, but only one thread at a time may have any open. */

enum simgpu_findings {
    SIMGPU_LAUNCHED = 1,     /* the operator has kernels of its own, whose results are awaited */
    SIMGPU_READ_MADE_UP = 2, /* an input was the result of an outer operator's kernel */
    SIMGPU_FAULTED = 4,
};

/* `name` must stay valid until simgpu_operator_end. */
void simgpu_operator_begin(const char *name);
/* The buffer gets the bytes of the range, as the operator's work first reads them. */
void simgpu_operator_watch(uint64_t address, uint64_t size_bytes, void *buffer);
/* Runs the work that has been submitted, and returns the findings so far. */
unsigned simgpu_operator_run(void);
/* Whether the work named every byte of a range that is watched. */
bool simgpu_operator_saw(uint64_t address, uint64_t size_bytes);
/* Whether the work may have written any byte of the range. */
bool simgpu_operator_wrote(uint64_t address, uint64_t size_bytes);
/* Sets the bytes of each buffer that the work did not name. */
void simgpu_operator_fill_unseen(int byte);
/* Gives values to those bytes of the range that the work may have written. */
void simgpu_operator_store(uint64_t address, uint64_t size_bytes, const void *values);
/* The same for the work of every open operator, for a count that the host is about to read. */
void simgpu_operator_answer(uint64_t address, uint64_t size_bytes, const void *values);
/* Without `is_computed`, the bytes that the work wrote are left for the outer operator to fill. */
void simgpu_operator_end(bool is_computed);
/* Prints one line that says what cannot be computed and why, and ends the process. */
void simgpu_cannot_compute(const char *what, const char *why);

#pragma GCC visibility pop

#endif
