/* Runs the probe's trials (trials.h) in a child process, so that a fault, crash or hang in the
 * driver cannot harm the program. probe.c uses this module. The child is memshim's own library,
 * which the dynamic loader runs as a program (main.c). */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_CHILD_H
#define MEMSHIM_SHIM_CUDA_PROBE_CHILD_H

#include "shim/cuda/probe/trials.h"

#include <limits.h>

struct child_setup {
    /* The paths of the dynamic loader, memshim's library and libcuda. */
    char loader[PATH_MAX], library[PATH_MAX], driver[PATH_MAX];
    /* "CUDA_VISIBLE_DEVICES=value" as CUDA read it, or NULL if the variable was not set. */
    const char *visible_devices;
    /* The timeout of each trial; starting CUDA gets several times as long. */
    unsigned trial_ms;
};

/* Sets the three paths from /proc/self/maps, so that they are those of the files that this process
 * has loaded, even if the working directory has changed. */
void child_find_files(struct child_setup *setup);
/* Runs one child until it exits or times out, and updates `trials` with its results. The trial that
 * was running is marked CRASHED if the child died of a fault or an abort, and otherwise CUT_SHORT.
 * Later trials stay UNTRIED for the next call. If no child starts, TRIAL_START is CUT_SHORT. */
void child_run(const struct child_setup *setup, struct trials *trials);

#endif
