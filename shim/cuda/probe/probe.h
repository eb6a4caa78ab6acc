/* Rule 8: tries, rather than infers, which frames a device can use.
 *
 * A fault ruins the process that it happens in, and some drivers crash when asked for a host frame.
 * So the trials run in a child, and this process makes only frames of a kind that has passed. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_PROBE_H
#define MEMSHIM_SHIM_CUDA_PROBE_PROBE_H

#include "shim/cuda/probe/frame_kind.h"

struct probe_verdict {
    struct frame_kind frames; /* with no host places if pages cannot move at all */
    char failure[320];        /* why the device cannot be managed; empty if it can */
    uint64_t remap_bytes;     /* what PCIe copies in the time of one remap; 0 if it is not known */
    double in_place_ns_per_byte; /* for a kernel that reads a host page; 0 if it is not known */
    bool can_digest;             /* the digest kernel gave the right answer */
    bool remaps_overlap;         /* the virtual memory calls did not wait for a running kernel */
    bool is_unsure;              /* the trials could not be finished */
};

struct probe_request {
    int device;
    const char *library;         /* NULL for the one that this code is in */
    const char *visible_devices; /* the variable as CUDA read it, with its name; or NULL */
    unsigned trial_ms;
    bool is_afresh; /* do not use a kept result */
};

/* CUDA must have started. Neither a context nor the lock is needed. */
void probe_run(struct probe_request request, struct probe_verdict *verdict);

/* For the shim, which probes each device once. The first is called when CUDA starts. */
void probe_note_start(void);
const struct probe_verdict *probe_device(int device);

#endif
