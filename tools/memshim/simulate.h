/* Implements the --simulate flag of `memshim run` and `memshim doctor`. It sets up the environment
 * so that the programs that this process starts load simgpu, the simulated CUDA driver, instead of
 * NVIDIA's.
 *
 * A *profile* describes the GPU to simulate. It is a set of *figures*, such as the memory size, the
 * PCIe rates and the costs of driver calls. */
#ifndef MEMSHIM_TOOL_SIMULATE_H
#define MEMSHIM_TOOL_SIMULATE_H

#include <stdbool.h>

/* The JSON key under which a saved profile records its format version. */
#define PROFILE_VERSION_KEY "memshim_profile_version"

enum { PROFILE_VERSION = 1 };

/* Selects simgpu with the given profile, which is the name of a built-in profile or the path of a
 * file that `memshim doctor` saved. On failure, prints an error and returns false. */
bool simulate(const char *profile);
/* Appends simgpu's replacements for NVIDIA's libraries, including NCCL, to LD_PRELOAD. Call this
 * after adding libmemshim.so, whose hooks must come first. On failure, prints an error and returns
 * false. */
bool simulate_add_runtime(void);

#endif
