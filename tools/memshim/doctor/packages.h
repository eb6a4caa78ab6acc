/* NVIDIA's libraries as pip installs them for PyTorch, where the loader does not look. */
#ifndef MEMSHIM_TOOL_DOCTOR_PACKAGES_H
#define MEMSHIM_TOOL_DOCTOR_PACKAGES_H

#include <jansson.h>

/* Adds their folders to the end of LD_LIBRARY_PATH, and the cuBLAS and CUPTI that it found to
 * `facts`. It asks $PYTHON, or else python3. */
void packages_add_libraries(json_t *facts);

#endif
