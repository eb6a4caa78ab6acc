/* Runs a pager's digest kernel, or answers for it where its PTX would be too slow or not tell the
 * truth.
 *
 * The kernel is known by its name. Its first parameter is a table of pages, each with a place for
 * its results. A block digests 64 KiB into 32 bytes, or fills them with ones if there is no such
 * place.
 *
 * Interpreting it is slow, and a kernel that is not executed changes a tensor's version but not its
 * contents. So the PTX runs only on small pages whose contents are kept, in a process that has
 * written no tensor. Elsewhere the answer is a hash of the piece's versions and of such contents as
 * are kept, which changes whenever the real digest could. */
#ifndef SIMGPU_DIGEST_H
#define SIMGPU_DIGEST_H

#include "kernels/ptx.h"

bool digest_is_kernel(const char *name);
void digest_run(const struct ptx_kernel *kernel, struct ptx_launch launch);

#endif
