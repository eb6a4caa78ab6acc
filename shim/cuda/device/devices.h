/* The GPUs that the program uses. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_DEVICES_H
#define MEMSHIM_SHIM_CUDA_DEVICE_DEVICES_H

#include "shim/cuda/probe/probe.h"
#include "shim/process/process.h"

struct stream;

struct device {
    bool is_set_up, was_refused;
    bool remaps_overlap; /* the probe saw that remap calls do not wait for running kernels */
    int architecture;    /* such as 89 */
    struct frame_kind frame_kind;
    size_t host_place; /* the one to ask first */
    uint32_t peers;    /* a bit for each other device that may reach its memory */
    struct stream *lane_streams[LANES];
};

extern struct device devices[MAX_DEVICES];

/* Lets `peer` reach the device's pages, now and after every remap. */
bool devices_grant_peer(int device, int peer);

CUresult devices_grant_all(int device, const CUmemAccessDesc *grants, size_t count);

#endif
