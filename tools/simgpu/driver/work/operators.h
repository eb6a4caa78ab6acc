/* The driver's side of SIMGPU_COMPUTE=1, in which the framework computes on the CPU what an
 * operator's kernels would have computed. simgpu.h declares the calls that the framework makes.
 *
 * While an operator is open, its kernels and copies run as usual, and the driver records two
 * things. The bytes that they read are copied from the physical memory that they were read from
 * into the framework's buffers. The bytes that a kernel writes without being executed are stamped
 * as made up (see memory/versions.h) and listed as "awaited".
 *
 * A pager may copy awaited bytes before the result is known, so each copy adds its destination to
 * the list. The result is then stored only in physical memory that still has the write's version.
 * If the pager has lost that memory, the result is lost too, as it would be on a real GPU.
 *
 * Operators nest, and the framework lets only one thread at a time have operators open. */
#ifndef SIMGPU_OPERATORS_H
#define SIMGPU_OPERATORS_H

#include "work/queue.h"

/* Physical bytes that await the result of a write to `address`. */
struct awaited {
    struct store *store;
    uint64_t offset, size_bytes;
    uint64_t address, version;
};

/* Returns whether this thread has an operator open. */
bool operators_is_open(void);
/* Makes an op that is being submitted part of this thread's open operator. Under SIMGPU_COMPUTE=1,
 * if no operator is open and the op is a kernel that simgpu cannot execute, ends the process with a
 * message that gives `name`. */
void operators_adopt(struct op *op, CUstream stream, const char *name);
/* Under SIMGPU_COMPUTE=1, ends the process if a graph has a kernel that simgpu cannot execute. */
void operators_check_graph(struct op *const *ops, size_t count);
/* Ends the process because the host is reading a result that has not been computed yet. */
__attribute__((noreturn)) void operators_refuse_host_read(void);

/* Records that an operator's work reads [start, end). If `is_written`, the range must be mapped,
 * and its bytes are copied to the buffers that watch it. */
void operators_see(uint64_t start, uint64_t end, bool is_written);
/* Adds the bytes to the list of awaited bytes. */
void operators_await(struct awaited bytes);
/* Call this for every copy, whoever submitted it, so that awaited bytes follow the copy. */
void operators_follow_copy(struct store *to, uint64_t to_offset, const struct store *from,
                           uint64_t from_offset, uint64_t size_bytes);
/* Drops the awaited bytes of a store that is about to be freed. */
void operators_forget_store(const struct store *store);

#endif
