/* Rule 8: tries, rather than infers, whether a device can use a page that the host backs. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_H
#define MEMSHIM_SHIM_CUDA_PROBE_H

#include "core/base.h"

/* Returns what failed, or NULL. A context of the device must be current. */
const char *probe_device(int device, uint64_t granule_bytes, bool has_tma);

#endif
