/* Finds cuBLAS and CUPTI for `memshim doctor`. pip installs these libraries for PyTorch under
 * site-packages/nvidia, where the dynamic loader does not search. */
#ifndef MEMSHIM_TOOL_DOCTOR_PACKAGES_H
#define MEMSHIM_TOOL_DOCTOR_PACKAGES_H

#include <jansson.h>

/* Searches the sys.path of $PYTHON, or of python3 if that variable is unset. Appends the libraries'
 * folders to LD_LIBRARY_PATH, and stores the libraries' paths in `facts` under "cublas" and
 * "cupti". */
void packages_add_libraries(json_t *facts);

#endif
