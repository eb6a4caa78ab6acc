/* Reads Python's stack, to find the source line and the PyTorch modules that are behind an
 * allocation.
 *
 * A hook must never take the GIL, because the hook may run with the lock of PyTorch's allocator
 * held. So the hook only schedules a *pending call* (Py_AddPendingCall). The interpreter runs that
 * call on its main thread as soon as that thread executes Python code again, and the stack is read
 * then. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_FRAMES_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_FRAMES_H

#include <stdbool.h>

/* Looks for a Python interpreter in the process. This takes the dynamic loader's lock, so call it
 * without memshim's lock. */
void python_start(void);
/* Returns whether the process has a supported Python interpreter that is initialized. */
bool python_is_running(void);
/* Schedules a reading of Python's stack, unless one is already pending. The result is assigned to
 * the buffers that are waiting for their call site (core/profile/allocations/sites.h). Call this
 * without the lock, and only if python_is_running. */
void python_ask(void);

#endif
