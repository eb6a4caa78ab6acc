/* What Python is doing when it allocates: its line, and the modules that it is in.
 *
 * A hook must never take the GIL, since the allocator's lock is held. So it leaves a pending call,
 * which the interpreter makes on its main thread as soon as that runs Python again. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_FRAMES_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_FRAMES_H

#include <stdbool.h>

/* It takes the loader's lock. */
void python_start(void);
bool python_is_running(void);
/* The answer goes to the profile's waiting sites. Call it without the lock. */
void python_ask(void);

#endif
