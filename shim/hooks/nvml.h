/* Hooks on nvmlDeviceGetMemoryInfo, which make NVML report the same free and total memory as
 * memshim's cuMemGetInfo. A process that has not initialised CUDA, such as nvidia-smi, gets NVML's
 * real figures. */
#ifndef MEMSHIM_SHIM_HOOKS_NVML_H
#define MEMSHIM_SHIM_HOOKS_NVML_H

#define NVML_LIBRARY "libnvidia-ml.so.1"

/* Returns the hook on the NVML function of this name, or NULL if that function is not hooked. */
void *nvml_find_hook(const char *symbol);

#endif
