/* The shim's state for each GPU that the program uses, indexed by device ordinal, and the peer
 * access between GPUs. cuCtxEnablePeerAccess does not cover memory that is mapped with cuMemMap, so
 * memshim grants the access itself, for each page and after every remap. Every function needs the
 * lock. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_DEVICES_H
#define MEMSHIM_SHIM_CUDA_DEVICE_DEVICES_H

#include "shim/cuda/probe/probe.h"
#include "shim/process/process.h"

struct stream;

struct device {
    /* `is_set_up`: device_setup_run has run. `was_refused`: the user has been warned that the
     * driver refused device memory far below the limit. */
    bool is_set_up, was_refused;
    bool remaps_overlap; /* the probe saw that remap calls do not wait for running kernels */
    int architecture;    /* the compute capability, such as 89 for 8.9 */
    struct frame_kind frame_kind;
    size_t host_place; /* the index in `frame_kind.hosts` of the place to try first */
    uint32_t peers;    /* a bit for each other device that may access this device's pages */
    /* The pager's own streams (core/gpu.h). Each is NULL until it is first used. */
    struct stream *lane_streams[LANES];
};

extern struct device devices[MAX_DEVICES];

/* Gives `peer` access to the device's pages, now and after every remap. Returns false if the driver
 * refuses. */
bool devices_grant_peer(int device, int peer);

/* Calls devices_grant_peer for each device that `grants` gives any access to. Access is never
 * revoked. Returns CUDA_ERROR_OUT_OF_MEMORY if a grant fails. */
CUresult devices_grant_all(int device, const CUmemAccessDesc *grants, size_t count);

#endif
