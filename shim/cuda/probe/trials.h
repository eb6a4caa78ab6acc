/* The list of the probe's trials, their order, and their outcomes so far. The parent sends `struct
 * trials` to the child process, and the child sends it back before and after each trial. So after a
 * crash or a hang, the parent knows which trial was running, and a new child continues with the
 * next trial. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_TRIALS_H
#define MEMSHIM_SHIM_CUDA_PROBE_TRIALS_H

#include "shim/cuda/probe/frame_kind.h"

/* The trials' numbers, in the order in which they run:
 *
 *     TRIAL_START     starting CUDA and creating a context
 *     TRIAL_DEVICE    a device frame, with and without each optional flag (RDMA, export as an fd)
 *     TRIAL_KERNEL    the copy kernel
 *     TRIAL_HOST      a host frame in each place, with and then without access for the CPU
 *     TRIAL_TMA       the Tensor Memory Accelerator on a host frame (access.h)
 *     TRIAL_DIGEST    the digest kernel (digests.h)
 *     TRIAL_OVERLAP   remaps while a kernel runs (overlap.h)
 */
enum {
    DEVICE_TRIES = 4,
    HOST_TRIES = 2,
    TRIAL_START = 0,
    TRIAL_DEVICE,
    TRIAL_KERNEL = TRIAL_DEVICE + DEVICE_TRIES,
    TRIAL_HOST,
    TRIAL_TMA = TRIAL_HOST + HOST_TRIES * MOST_HOST_PLACES,
    TRIAL_DIGEST,
    TRIAL_OVERLAP,
    TRIALS,
};

/* The values are the letters that are written to the cache file (kept.h). */
enum outcome {
    UNTRIED = '-',
    RUNNING = '?',
    PASSED = 'p',
    FAILED = 'f',
    CRASHED = 'c',
    CUT_SHORT = 's', /* The trial ran out of time or memory, or was killed. It may pass later. */
};

/* The file descriptor on which the child has its socket to the parent. */
enum { CHILD_CHANNEL = 3 };

struct trials {
    CUuuid card;
    /* What the device's attributes say that it supports. */
    bool exports_fds, exports_rdma, has_tma;
    uint32_t host_count;
    /* The host locations to try, in order of preference. */
    CUmemLocation hosts[MOST_HOST_PLACES];
    /* An `enum outcome` for each trial. */
    char outcomes[TRIALS];
    CUresult errors[TRIALS];
    uint32_t remap_kib; /* the KiB that PCIe copies during one remap; 0 if not known */
    /* The extra time that a kernel takes to read a host page, compared with device memory; 0 if not
     * known. */
    uint32_t in_place_ns_per_mib;
};

/* Returns the next trial to run, or TRIALS if none is left. A trial is skipped if earlier outcomes
 * make it needless or impossible. TRIAL_START is never returned, since every child begins with
 * it. */
int trials_next(const struct trials *trials);
/* Returns the properties with which a device or host trial creates its frame. */
struct frame_place trials_place(const struct trials *trials, int trial, int device);
/* Returns the kinds of frame that have passed their trials. */
struct frame_kind trials_frames(const struct trials *trials, int device);
/* Returns the first trial that passed among the `count` trials from `first`, or TRIALS if none
 * did. */
int trials_first_passed(const struct trials *trials, int first, int count);

#endif
