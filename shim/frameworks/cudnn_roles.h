/* Which tensors of a cuDNN plan are only read.
 *
 * A variant pack knows its tensors by number alone. Their roles are in the operations, from which a
 * graph, an engine, a configuration and a plan are made in turn. So each descriptor inherits the
 * roles of those that it is made from. A tensor whose role was not seen may be written. Every
 * function needs the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_ROLES_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_ROLES_H

#include "core/base.h"

void cudnn_roles_forget(const void *descriptor);
void cudnn_roles_name_tensor(const void *tensor, int64_t id);
/* `is_input` says that a tensor is given as one that is only read. */
void cudnn_roles_inherit(const void *descriptor, const void *from, bool is_input);
bool cudnn_roles_only_reads(const void *plan, int64_t id);

#endif
