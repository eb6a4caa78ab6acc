/* SIMGPU_COMPUTE: lets the framework compute on the CPU what an operator's kernels would have.
 *
 * simgpu.h has the framework's side. While an operator is open, its kernels and copies run as
 * usual, and leave two records. What they read is copied out of the physical memory that they read
 * it from. What they write is made up, and is listed as awaiting a result. A pager may copy those
 * bytes before the result is known, so the list follows them through copies. The result goes only
 * to physical memory that bears the write's version, and is lost if the pager has lost that memory.
 *
 * Operators nest, and the framework lets only one thread at a time have any open. */
#ifndef SIMGPU_OPERATORS_H
#define SIMGPU_OPERATORS_H

#include "work/queue.h"

/* Physical bytes that await the result of a write to `address`. */
struct awaited {
    struct store *store;
    uint64_t offset, size_bytes;
    uint64_t address, version;
};

bool operators_is_open(void);
/* Makes work that is being submitted part of this thread's open operator. If the thread has none,
 * work that cannot be computed stops the process, with its `name`. */
void operators_adopt(struct op *op, CUstream stream, const char *name);
/* Stops the process if any of a graph's work cannot be computed. */
void operators_check_graph(struct op *const *ops, size_t count);
__attribute__((noreturn)) void operators_refuse_host_read(void);

/* The operator's work reads the range, which is mapped if it `is_written`. */
void operators_see(uint64_t start, uint64_t end, bool is_written);
void operators_await(struct awaited bytes);
/* Call this for every copy, whoever submitted it, so that awaited bytes follow the copy. */
void operators_follow_copy(struct store *to, uint64_t to_offset, const struct store *from,
                           uint64_t from_offset, uint64_t size_bytes);
/* The store is about to be freed. */
void operators_forget_store(const struct store *store);

#endif
