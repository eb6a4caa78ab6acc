/* State and conventions shared by the whole simulated driver.
 *
 * One lock guards everything. An entry point takes it with SIM_ENTER, which also
 * applies injected failures, sticky faults and the rules of stream capture. */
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

enum { MAX_DEVICES = 8, MAX_NODES = 8, HOST = -1 };

/* A NUMA node, and what it does when the program names it for a frame. */
struct host_node {
    enum { NODE_GIVES, NODE_REFUSES, NODE_CRASHES, NODE_HANGS } conduct;
    uint64_t size_bytes;
};

struct config {
    const struct simgpu_profile *profile;
    uint64_t memory_bytes;
    uint64_t seed;
    int cards;
    int node_count;
    struct host_node nodes[MAX_NODES];
    unsigned start_ms;
    int driver_version;
    enum { DIGESTS_RUN, DIGESTS_ANSWERED, DIGESTS_ALL_ANSWERED } digests;
    bool keeps_data;
    bool computes;
    bool remap_drains;
    bool host_frames;
    bool tma_reaches_host;
    bool peers;
    bool optional_flags;
    bool pageable_waits;
    bool valid;
};

struct CUctx_st {
    struct CUctx_st *next;
    uint64_t id; /* a primary context gets a new one each time that it is made again */
    int device;
    unsigned flags;
    unsigned retains;
    bool active;
    bool primary;
    uint32_t peers; /* devices whose ordinary allocations this context may use */
    uint64_t charged_bytes;
    size_t stack_bytes;
    CUstream legacy;
    CUstream follower; /* for cuCtxRecordEvent */
};

struct sim {
    struct config config;
    struct simgpu_stats stats;        /* stats.clock_ns is the host's clock */
    int devices;                      /* those that CUDA_VISIBLE_DEVICES shows, */
    int cards[MAX_DEVICES];           /* and the card that each is */
    uint64_t used_bytes[MAX_DEVICES]; /* by card */
    uint64_t node_used_bytes[MAX_NODES];
    CUresult fault;
    uint64_t serial; /* orders submissions and unmaps */
    bool flips_next_move;
    bool initialized;
    bool forked;
};

extern struct sim sim;

enum call_needs {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 2,
    UNSAFE_IN_CAPTURE = 4,
    PER_THREAD_DEFAULT = 8,
    ONLY_POLLS = 16,
};

CUresult call_enter(const char *name, unsigned needs);
void call_leave(const CUresult *entered);
bool call_defaults_per_thread(void);
void call_lock(void);
void call_unlock(void);
/* Lets other threads in for a moment. */
void call_pause(void);

#define SIM_ENTER(needs)                                                                       \
    __attribute__((cleanup(call_leave))) const CUresult entered = call_enter(__func__, needs); \
    REQUIRE(entered == CUDA_SUCCESS, entered)

/* Defines an entry point and its twin whose null stream is the per-thread one. */
#define SIM_STREAM_CALL(name, suffix, parameters, call) \
    CUresult name parameters {                          \
        SIM_ENTER(NEEDS_CONTEXT);                       \
        return call;                                    \
    }                                                   \
    CUresult name##suffix parameters {                  \
        SIM_ENTER(NEEDS_CONTEXT | PER_THREAD_DEFAULT);  \
        return call;                                    \
    }

/* Zeroed memory. The simulator gives up if the host has none. */
void *sim_alloc(size_t size_bytes);
void *sim_resize(void *memory, size_t size_bytes);
uint64_t sim_random(void);
void sim_spend_us(double microseconds);

void config_read(struct config *config);

/* Settles which cards the process sees. */
void cards_choose_visible(void);
CUuuid cards_uuid(int card);

CUresult device_check(CUdevice device);
CUresult device_charge(int device, uint64_t bytes);
void device_refund(int device, uint64_t bytes);
/* Scales a cost in device memory down for cards smaller than the profile's. */
uint64_t device_overhead_bytes(uint64_t full_size_bytes);

CUcontext context_current(void);
CUresult context_charge(CUcontext context, uint64_t bytes);
/* Makes every later call fail, in any context and in new ones, and says why on stderr. */
void context_fault(const char *what, uint64_t address);

#endif
