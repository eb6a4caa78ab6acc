/* What the probe tries, and what it has found so far. The parent and the child pass this back and
 * forth, and the child sends it before and after each trial. So after a crash or a hang, the
 * parent knows which trial it was, and a new child goes on with the next. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_TRIALS_H
#define MEMSHIM_SHIM_CUDA_PROBE_TRIALS_H

#include "shim/cuda/probe/frame_kind.h"

/* A device frame has optional flags to drop, and a host frame the CPU's access. */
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

/* The letters are those of a kept result. */
enum outcome {
    UNTRIED = '-',
    RUNNING = '?',
    PASSED = 'p',
    FAILED = 'f',
    CRASHED = 'c',
    CUT_SHORT = 's', /* it ran out of time or memory, or was killed; another day it may pass */
};

enum { CHILD_CHANNEL = 3 };

struct trials {
    CUuuid card;
    bool exports_fds, exports_rdma, has_tma;
    uint32_t host_count;
    CUmemLocation hosts[MOST_HOST_PLACES];
    char outcomes[TRIALS];
    CUresult errors[TRIALS];
    uint32_t remap_kib; /* what PCIe copies in the time of one remap; 0 if it is not known */
    uint32_t in_place_ns_per_mib; /* for a kernel that reads a host page; likewise */
};

/* TRIALS if none is left. A start is not among them, since every child makes one. */
int trials_next(const struct trials *trials);
/* What a trial of a device or host frame makes it with. */
struct frame_place trials_place(const struct trials *trials, int trial, int device);
/* The frames that have passed. */
struct frame_kind trials_frames(const struct trials *trials, int device);
/* The first of so many trials that passed, or TRIALS. */
int trials_first_passed(const struct trials *trials, int first, int count);

#endif
