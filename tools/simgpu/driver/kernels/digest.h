/* Runs a pager's digest kernel, or computes a substitute result where interpreting the PTX would be
 * too slow or would miss a change.
 *
 * The kernel is recognised by its name. Its first parameter is a table of pages, each with an
 * address for its results. A block digests 64 KiB into 32 bytes, or fills the 64 KiB with one bits
 * if that address is 0.
 *
 * Interpreting the PTX is slow, and a kernel that is not executed changes a tensor's version but
 * not its contents. So the PTX runs only on small pages whose contents are kept, in a process that
 * has written no tensor. Elsewhere the result is a hash of the piece's versions and of whatever
 * contents are kept, which changes whenever the real digest could. */
#ifndef SIMGPU_DIGEST_H
#define SIMGPU_DIGEST_H

#include "kernels/ptx.h"

bool digest_is_kernel(const char *name);
void digest_run(const struct ptx_kernel *kernel, struct ptx_launch launch);

#endif
