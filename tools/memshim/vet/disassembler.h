#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_DISASSEMBLER_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_DISASSEMBLER_H

#include <limits.h>
#include <stdbool.h>

/* Finds nvdisasm: where NVDISASM says, else with Triton among the same Python packages as `library`
 * or this command, else in the toolkit. False after saying what to install. */
bool disassembler_find(const char *library, char path[PATH_MAX]);

#endif
