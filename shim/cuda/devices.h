/* The GPUs and contexts that the program uses. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICES_H
#define MEMSHIM_SHIM_CUDA_DEVICES_H

#include "shim/cuda/frame_kind.h"
#include "shim/process/process.h"

struct stream;

struct context {
    struct context *next;
    CUcontext handle;
    int device;
    CUfunction copy_kernel; /* NULL until it is loaded */
    struct stream *legacy;
    struct stream *everything; /* stands for all its streams at once */
};

struct device {
    bool probed, can_manage, was_refused;
    struct frame_kind frame_kind;
    size_t host_place; /* the one to ask first */
    uint32_t peers;    /* a bit for each other device that may reach its memory */
    uint64_t advertised_bytes;
    uint64_t planning_limit_bytes, automatic_limit_bytes; /* until they are counted in */
    CUcontext primary;
    unsigned primary_retains;
    struct stream *copy_streams[TIERS];
};

extern struct device devices[MAX_DEVICES];

/* NULL if there is none, or no memory to record it. A device is probed when first met. */
struct context *devices_current_context(void);
struct context *devices_find_context(CUcontext handle);
struct context *devices_any_context(int device);
/* The record of a known context, without adding one. */
struct context *devices_known_context(CUcontext handle);
void devices_remove_context(struct context *context);

/* Makes the context current, if it is not; leave with what this returned. */
enum entry { ENTRY_FAILED, ENTRY_WAS_CURRENT, ENTRY_PUSHED };
enum entry devices_enter(CUcontext handle);
void devices_leave(enum entry entry);

/* The program allocates on it, so its limit joins the one that the report plans with. */
void devices_count_in(int device);
/* The size that the program is told, which never changes once it has been. */
uint64_t devices_advertised_bytes(int device, uint64_t card_bytes);
/* Lets `peer` reach the device's pages, now and after every remap. */
bool devices_grant_peer(int device, int peer);

CUresult devices_grant_all(int device, const CUmemAccessDesc *grants, size_t count);

#endif
