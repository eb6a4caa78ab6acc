/* Runs the probe's trials in another process. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_CHILD_H
#define MEMSHIM_SHIM_CUDA_PROBE_CHILD_H

#include "shim/cuda/probe/trials.h"

#include <limits.h>

struct child_setup {
    char loader[PATH_MAX], library[PATH_MAX], driver[PATH_MAX];
    const char *visible_devices; /* the variable as CUDA read it, with its name; or NULL */
    unsigned trial_ms;           /* a start may take longer */
};

/* Finds the files that this process has loaded, whatever its folder is now. */
void child_find_files(struct child_setup *setup);
/* Runs one child until it ends or hangs. No trial is left running. */
void child_run(const struct child_setup *setup, struct trials *trials);

#endif
