/* With SIMGPU_TRACE set to a path, one line for each thing that happens to a tensor, in the
 * order of submission: "new", "free" or "use" with its number and size, then "run" after each
 * launch's or transfer's uses. The benchmark computes the offline optimum from it. */
#ifndef SIMGPU_TRACE_H
#define SIMGPU_TRACE_H

#include "memory/tensors.h"

/* `what` is "new", "free" or "use". Does nothing for NULL. */
void trace_tensor(const char *what, const struct tensor *tensor);
void trace_run(void);

#endif
