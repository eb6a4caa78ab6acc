/* The machine around the process: its memory, and the other ranks that share it. */
#ifndef MEMSHIM_SHIM_PROCESS_HOST_H
#define MEMSHIM_SHIM_PROCESS_HOST_H

#include "core/base.h"

#include <limits.h>

enum { HOST_MOST_NODES = 64 };

int host_rank(void);
int host_world_size(void);
int host_local_ranks(void);

/* As it is now: in some virtual machines it grows with use. */
uint64_t host_ram_bytes(void);
/* The NUMA nodes that the process may have memory on. Returns how many. */
size_t host_nodes(int nodes[HOST_MOST_NODES]);
/* 0 if it is not known. */
uint64_t host_node_bytes(int node);
/* What the ranks on a machine may pin in total by default, out of `allowed_bytes`. */
uint64_t host_default_limit_bytes(uint64_t allowed_bytes);

/* The tightest among the process's cgroup and its ancestors. Both are UINT64_MAX with no limit. */
struct host_cgroup {
    uint64_t limit_bytes;
    uint64_t room_bytes; /* the limit, less what is in use and cannot be reclaimed */
};

/* `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup. */
struct host_cgroup host_cgroup(const char *membership, const char *mount);
struct host_cgroup host_own_cgroup(void);

/* What follows `key` on the first line of the file that has it. Empty if none does. */
struct host_line {
    char text[256];
};

struct host_line host_read_line(const char *path, const char *key);

/* The path of a file or folder in memshim's part of the user's cache. Empty if there is no cache.
 */
void host_cache_path(const char *name, char path[PATH_MAX]);

#endif
