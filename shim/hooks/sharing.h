#ifndef MEMSHIM_SHIM_HOOKS_SHARING_H
#define MEMSHIM_SHIM_HOOKS_SHARING_H

#include "shim/lookup/driver.h"

/* Keeps the allocation at the address, if it is one of ours, on the device until it is freed. */
CUresult sharing_pin(uint64_t address, bool *ours);

#endif
