/* The audit's known false alarms: kernels on memshim's built-in list (core/kernels/families.c) that
 * the machine code analysis cannot prove bounded, although their source code shows that they access
 * only memory that their parameters point into. */
#ifndef MEMSHIM_TOOLS_AUDIT_EXCEPTIONS_H
#define MEMSHIM_TOOLS_AUDIT_EXCEPTIONS_H

#include <stdbool.h>

/* Returns whether the analysis is known to reject this kernel wrongly for this reason.
 * `kernel_name` is the mangled name, and `reason` is the text of the kernel's verdict. */
bool exceptions_excuse(const char *kernel_name, const char *reason);

#endif
