/* Hooks on NVML's memory figures, so that they agree with CUDA's. A process that has not started
 * CUDA, such as nvidia-smi, is told the truth. */
#ifndef MEMSHIM_SHIM_HOOKS_NVML_H
#define MEMSHIM_SHIM_HOOKS_NVML_H

#define NVML_LIBRARY "libnvidia-ml.so.1"

/* NULL unless the symbol is hooked. */
void *nvml_find_hook(const char *symbol);

#endif
