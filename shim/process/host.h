/* Facts about the machine: its RAM, its NUMA nodes, the cgroup's memory limit, and this process's
 * place in a distributed job. They come from /proc, /sys and the environment, and are read afresh
 * at each call. The library and the memshim command use them, mainly to decide how much host memory
 * may be pinned. */
#ifndef MEMSHIM_SHIM_PROCESS_HOST_H
#define MEMSHIM_SHIM_PROCESS_HOST_H

#include "core/base.h"

#include <limits.h>

enum { HOST_MOST_NODES = 64 };

/* A *rank* is one process of a distributed job. These three return this process's rank, the number
 * of ranks in the job, and the number of ranks on this machine. They read the variables that
 * torchrun, Open MPI or Slurm sets, and return 0, 1 and 1 if there are none. */
int host_rank(void);
int host_world_size(void);
int host_local_ranks(void);

/* Returns the machine's total RAM at present. In some virtual machines the total grows with use. */
uint64_t host_ram_bytes(void);
/* Fills `nodes` with the NUMA nodes on which the process may allocate memory, and returns their
 * count. */
size_t host_nodes(int nodes[HOST_MOST_NODES]);
/* Returns the total RAM of a NUMA node, or 0 if that is not known. */
uint64_t host_node_bytes(int node);
/* Returns the default limit on the memory that all the ranks on a machine may pin together, given
 * that `allowed_bytes` of RAM are available to them. */
uint64_t host_default_limit_bytes(uint64_t allowed_bytes);

/* The memory limit that applies to a process. Each field is the minimum over the process's cgroup
 * and that cgroup's ancestors. Both fields are UINT64_MAX if there is no limit. */
struct host_cgroup {
    uint64_t limit_bytes;
    uint64_t room_bytes; /* the limit, minus the anonymous and shared memory in use */
};

/* Reads the limit under cgroup version 1 or 2. `membership` is a file in the format of
 * /proc/self/cgroup, and `mount` is a directory laid out like /sys/fs/cgroup. */
struct host_cgroup host_cgroup(const char *membership, const char *mount);
/* Returns the limit of this process, from /proc/self/cgroup and /sys/fs/cgroup. */
struct host_cgroup host_own_cgroup(void);

struct host_line {
    char text[256];
};

/* Finds the first line of the file in which `key` starts the line or follows a space, and returns
 * the rest of that line without leading blanks. The text is empty if there is no such line, or if
 * the file cannot be read. */
struct host_line host_read_line(const char *path, const char *key);

/* Stores the path of `name` within memshim's cache folder, which is $XDG_CACHE_HOME/memshim or
 * ~/.cache/memshim. The path is empty if neither variable gives an absolute path, or if the result
 * is too long. Nothing is created. */
void host_cache_path(const char *name, char path[PATH_MAX]);

#endif
