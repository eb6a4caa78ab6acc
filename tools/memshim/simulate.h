/* --simulate: puts simgpu under the programs that this process starts. */
#ifndef MEMSHIM_TOOL_SIMULATE_H
#define MEMSHIM_TOOL_SIMULATE_H

#include <stdbool.h>

#define PROFILE_VERSION_KEY "memshim_profile_version"

enum { PROFILE_VERSION = 1 };

/* `profile` is a built-in one's name, or a file that `memshim doctor` saved. Says what is wrong,
 * and returns false. */
bool simulate(const char *profile);
/* Preloads the stand-in for NVIDIA's libraries, which must come after the shim. */
bool simulate_add_runtime(void);

#endif
