/* The listed kernels that the analysis cannot prove, though their source shows them to be bounded.
 */
#ifndef MEMSHIM_TOOLS_AUDIT_EXCEPTIONS_H
#define MEMSHIM_TOOLS_AUDIT_EXCEPTIONS_H

#include <stdbool.h>

bool exceptions_excuse(const char *kernel_name, const char *reason);

#endif
