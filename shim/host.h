/* The machine around the process: its memory, and the other ranks that share it. */
#ifndef MEMSHIM_SHIM_HOST_H
#define MEMSHIM_SHIM_HOST_H

#include "core/options/size.h"

int host_rank(void);
int host_world_size(void);
uint64_t host_ram_bytes(void);
uint64_t host_own_cgroup_bytes(void);
uint64_t host_limit_bytes(struct size setting);
/* The tightest memory limit on the process's cgroup or its ancestors, or UINT64_MAX.
 * `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup. */
uint64_t host_cgroup_bytes(const char *membership, const char *mount);

#endif
