/* The start-up probe. It finds out by trial, not from version numbers or attributes, which kinds of
 * frame a device can use (safety rule 8, docs/architecture.md). A frame is the physical device or
 * host memory that is mapped under a page. The probe also tries memshim's own kernels, and measures
 * two costs. The shim and `memshim doctor` both use it.
 *
 * After a GPU fault a process cannot use CUDA, and some drivers crash when they are asked for a
 * host frame. So the trials run in a child process (child.h), and this process creates only the
 * kinds of frame that have passed. The results are cached on disk (kept.h). */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_PROBE_H
#define MEMSHIM_SHIM_CUDA_PROBE_PROBE_H

#include "shim/cuda/probe/frame_kind.h"

struct probe_verdict {
    /* The kinds that passed; no host places if pages cannot move at all. */
    struct frame_kind frames;
    char failure[320];    /* why the device cannot be managed; empty if it can */
    uint64_t remap_bytes; /* the bytes that PCIe copies during one remap; 0 if not known */
    /* The extra time that a kernel takes to read a host page, compared with device memory; 0 if not
     * known. */
    double in_place_ns_per_byte;
    bool can_digest;     /* the digest kernel gave the right answer */
    bool remaps_overlap; /* the virtual memory calls did not wait for a running kernel */
    bool is_unsure;      /* the failed trial was cut short, and may pass on another run */
};

struct probe_request {
    int device;
    /* The path of the library that the child runs, or NULL for the file that contains this code. */
    const char *library;
    /* "CUDA_VISIBLE_DEVICES=value" as CUDA read it, or NULL if the variable was not set. */
    const char *visible_devices;
    /* The timeout of each trial. */
    unsigned trial_ms;
    bool is_afresh; /* Run the trials even if there is a cached result. */
};

/* Fills in the verdict, from the cache or by running the trials. cuInit must have succeeded.
 * Neither a context nor the lock is needed. */
void probe_run(struct probe_request request, struct probe_verdict *verdict);

/* The shim calls this when CUDA starts. It saves CUDA_VISIBLE_DEVICES, which the program may change
 * later. */
void probe_note_start(void);
/* Returns the device's verdict, and runs the probe on the first call. The result is never NULL, and
 * lasts as long as the process. Call this function without the lock. */
const struct probe_verdict *probe_device(int device);

#endif
