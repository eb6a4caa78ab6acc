/* State and conventions that the whole simulated driver (libcuda.so.1) shares.
 *
 * The driver implements cuda.h on the CPU and keeps a virtual clock, which advances by modelled
 * costs and never by real time. memory/ holds the address space and its contents, work/ the streams
 * and their timing, kernels/ the launches, and ranks/ the support for NCCL. simgpu.h defines
 * "frame" and "pager".
 *
 * A "card" is a GPU of the simulated machine. A "device" is a CUDA ordinal, which
 * CUDA_VISIBLE_DEVICES maps to a card. A "fault" is an illegal access by GPU work. Faults are
 * sticky: see context_fault.
 *
 * One lock guards all state. An entry point takes the lock with SIM_ENTER, which also applies
 * injected failures, sticky faults and the rules of stream capture. */
#ifndef SIMGPU_SIM_H
#define SIMGPU_SIM_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "simgpu.h"
#include "simgpu_profiles.h"

#include <stddef.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                    \
    do {                             \
        CUresult tried = (call);     \
        if (tried != CUDA_SUCCESS) { \
            return tried;            \
        }                            \
    } while (0)

/* Returns `error` from the calling function unless `condition` holds. */
#define REQUIRE(condition, error) \
    do {                          \
        if (!(condition)) {       \
            return (error);       \
        }                         \
    } while (0)

/* A "location" is a device ordinal or HOST. */
enum { MAX_DEVICES = 8, MAX_NODES = 8, HOST = -1 };

/* A NUMA node: its capacity, and what cuMemCreate does when asked for a host frame on this node. */
struct host_node {
    enum { NODE_GIVES, NODE_REFUSES, NODE_CRASHES, NODE_HANGS } conduct;
    uint64_t size_bytes;
};

/* The values of the SIMGPU_ environment variables, which docs/simgpu.md describes. */
struct config {
    const struct simgpu_profile *profile;
    uint64_t memory_bytes; /* of each card */
    uint64_t seed;
    int cards; /* SIMGPU_DEVICES */
    int node_count;
    struct host_node nodes[MAX_NODES];
    unsigned start_ms;
    int driver_version;
    /* SIMGPU_DIGESTS. The digest kernel's PTX is interpreted where possible, only for ranges of up
     * to LARGE_BYTES (as in memshim's probe), or never. See kernels/digest.h. */
    enum { DIGESTS_RUN, DIGESTS_ANSWERED, DIGESTS_ALL_ANSWERED } digests;
    bool keeps_data; /* SIMGPU_DATA */
    bool computes;   /* SIMGPU_COMPUTE */
    bool remap_drains;
    bool host_frames;
    bool tma_reaches_host; /* SIMGPU_HOST_TMA */
    bool peers;
    bool optional_flags;
    bool pageable_waits;
    bool valid; /* every variable had an acceptable value */
};

struct CUctx_st {
    struct CUctx_st *next;
    uint64_t id; /* a primary context gets a new id each time it is created again */
    int device;
    unsigned flags;
    unsigned retains;
    bool active;
    bool primary;
    /* A bit for each device whose cuMemAlloc memory this context may access. */
    uint32_t peers;
    /* Device memory taken by the context, its kernels and its stacks. */
    uint64_t charged_bytes;
    size_t stack_bytes;
    CUstream legacy;   /* the legacy default stream */
    CUstream follower; /* the internal stream on which cuCtxRecordEvent records */
};

struct sim {
    struct config config;
    struct simgpu_stats stats;        /* stats.clock_ns is the host's virtual clock */
    int devices;                      /* the number of visible devices */
    int cards[MAX_DEVICES];           /* the card number of each device */
    uint64_t used_bytes[MAX_DEVICES]; /* indexed by card */
    uint64_t node_used_bytes[MAX_NODES];
    CUresult fault; /* the sticky error, or CUDA_SUCCESS */
    /* A counter that orders submissions and unmaps, and also supplies unique ids. */
    uint64_t serial;
    bool flips_next_move; /* set by simgpu_flip_bit_in_next_move */
    bool initialized;
    bool forked; /* this process was forked after cuInit */
};

extern struct sim sim;

/* Flags that describe an entry point to SIM_ENTER. */
enum call_needs {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,         /* cuInit must have succeeded */
    NEEDS_CONTEXT = 2,      /* also needs a current context, and no fault */
    UNSAFE_IN_CAPTURE = 4,  /* a "potentially unsafe" call during stream capture */
    PER_THREAD_DEFAULT = 8, /* the null stream means the per-thread default stream */
    ONLY_POLLS = 16,        /* the call may be part of a polling loop (see queue_tick) */
};

/* Takes the lock and checks `needs`. Returns CUDA_SUCCESS, or the error that the entry point must
 * return. The lock is held in both cases, until call_leave. */
CUresult call_enter(const char *name, unsigned needs);
void call_leave(const CUresult *entered);
/* Returns whether the current call was entered with PER_THREAD_DEFAULT. */
bool call_defaults_per_thread(void);
/* Takes the lock with no checks. The first call also reads the configuration. */
void call_lock(void);
void call_unlock(void);
/* Releases the lock for 100 us of real time, so that other threads can make progress. */
void call_pause(void);

/* Begins an entry point. Returns early if call_enter fails, and releases the lock on any return. */
#define SIM_ENTER(needs)                                                                       \
    __attribute__((cleanup(call_leave))) const CUresult entered = call_enter(__func__, needs); \
    REQUIRE(entered == CUDA_SUCCESS, entered)

/* Defines an entry point, and its _ptsz or _ptds variant in which the null stream means the
 * per-thread default stream. */
#define SIM_STREAM_CALL(name, suffix, parameters, call) \
    CUresult name parameters {                          \
        SIM_ENTER(NEEDS_CONTEXT);                       \
        return call;                                    \
    }                                                   \
    CUresult name##suffix parameters {                  \
        SIM_ENTER(NEEDS_CONTEXT | PER_THREAD_DEFAULT);  \
        return call;                                    \
    }

/* calloc and realloc that abort the process if the host is out of memory. */
void *sim_alloc(size_t size_bytes);
void *sim_resize(void *memory, size_t size_bytes);
/* Returns 31 pseudo-random bits. SIMGPU_SEED determines the sequence. */
uint64_t sim_random(void);
/* Advances the host's virtual clock. */
void sim_spend_us(double microseconds);

/* Reads the environment. A bad variable is reported on stderr, and clears config->valid. */
void config_read(struct config *config);

/* Sets sim.devices and sim.cards from CUDA_VISIBLE_DEVICES. */
void cards_choose_visible(void);
CUuuid cards_uuid(int card);

/* Returns CUDA_ERROR_INVALID_DEVICE unless `device` is a visible ordinal. */
CUresult device_check(CUdevice device);
/* Counts `bytes` as in use on the device's card, or returns CUDA_ERROR_OUT_OF_MEMORY. device_refund
 * undoes the charge. */
CUresult device_charge(int device, uint64_t bytes);
void device_refund(int device, uint64_t bytes);
/* Returns an overhead in device memory, scaled down in proportion if SIMGPU_MEMORY makes the card
 * smaller than the profile's. */
uint64_t device_overhead_bytes(uint64_t full_size_bytes);

/* Returns this thread's current context, or NULL. */
CUcontext context_current(void);
/* Like device_charge, but the memory is refunded when the context is destroyed. */
CUresult context_charge(CUcontext context, uint64_t bytes);
/* Records a fault, and prints `what` on stderr if this is the first fault. From then on every call
 * that needs or creates a context fails with CUDA_ERROR_ILLEGAL_ADDRESS. */
void context_fault(const char *what, uint64_t address);

#endif
