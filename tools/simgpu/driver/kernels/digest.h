/* Runs memshim's digest kernel, which hashes pages so that memshim can see which parts have
 * changed. simgpu either interprets the kernel's PTX or computes a substitute result.
 *
 * The kernel is recognised by its name. Its first parameter is a table of pages, each with an
 * address for the results. Each block digests one "piece" of 64 KiB into 32 bytes. If the address
 * for the results is 0, the block instead sets every bit of its piece.
 *
 * Interpreting the PTX is slow. It could also miss a change, because a kernel that simgpu does not
 * execute changes a tensor's version (memory/versions.h) but not its contents. The PTX is therefore
 * interpreted only for small pages whose contents are stored, in a process that has written no
 * tensor. Otherwise the result is a hash of the piece's versions and of any stored contents, which
 * changes whenever the real digest could. */
#ifndef SIMGPU_DIGEST_H
#define SIMGPU_DIGEST_H

#include "kernels/ptx.h"

bool digest_is_kernel(const char *name);
/* Runs one launch of the digest kernel, and adds the bytes of its pages to `launch.cost`. */
void digest_run(const struct ptx_kernel *kernel, struct ptx_launch launch);

#endif
