/* Runs one thread of PTX that only moves words about, TMA loads included. That is enough to
 * find out whether a page can be reached; any other PTX is refused when it is loaded. */
#ifndef SIMGPU_PTX_H
#define SIMGPU_PTX_H

#include "kernels/image.h"
#include "simgpu_kernel.h"

bool ptx_is_text(const void *image);
/* Adds the layout of the text's one kernel. */
CUresult ptx_read(struct layout **layouts, const char *text);
void ptx_run(struct simgpu_run *run, const char *text, const char *arguments);

#endif
