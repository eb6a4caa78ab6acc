/* memshim's interface for programs that want to steer it. docs/api.md is its manual.
 *
 * Link with -lmemshim, ahead of CUDA's libraries, or look the functions up with dlsym to make the
 * library optional. Any thread may call them, but not from a CUDA host callback or a signal
 * handler. The structs never change; a later version adds functions instead. */
#ifndef MEMSHIM_H
#define MEMSHIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum memshim_status {
    MEMSHIM_OK,
    MEMSHIM_INACTIVE,     /* the mode, or the policy, does not do this */
    MEMSHIM_INVALID,      /* a bad argument */
    MEMSHIM_NOT_MANAGED,  /* the address is in no allocation that memshim serves */
    MEMSHIM_BUSY,         /* a capture or unfinished work forbids it for now; no data was harmed */
    MEMSHIM_NO_MEMORY,    /* the device or the host budget has no room */
    MEMSHIM_DOES_NOT_FIT, /* the model is too large for its devices */
    MEMSHIM_CANNOT_WRITE,
} memshim_status;

const char *memshim_version(void);
/* Why this thread's latest failed call failed. */
const char *memshim_last_error(void);

/* Planning. It needs no GPU, and works in any mode. */

enum { MEMSHIM_MAX_LAYERS = 1024, MEMSHIM_TEXT_BYTES = 1024 };

typedef struct memshim_model {
    uint32_t layers, devices;
    uint64_t layer_parameters;
    uint64_t device_limit_bytes;
    /* The rest may be 0. */
    uint32_t batch;                  /* default 1 */
    uint32_t parameter_bytes;        /* of a weight, and of its gradient; default 2 */
    uint32_t optimizer_bytes;        /* for each parameter; default 12 */
    uint64_t layer_activation_bytes; /* that a layer keeps of one sample; default none */
    uint64_t layer_input_bytes; /* of one sample; default a 17th of that, as in a transformer */
} memshim_model;

typedef struct memshim_partition {
    uint32_t device, first_layer, last_layer;
    uint64_t parameters, bytes;
} memshim_partition;

typedef struct memshim_analysis {
    uint32_t partition_count, checkpoint_count;
    memshim_partition partitions[MEMSHIM_MAX_LAYERS];
    uint32_t checkpoint_layers[MEMSHIM_MAX_LAYERS]; /* where each segment starts */
    uint64_t peak_bytes;    /* on the fullest device, with the checkpoints */
    uint64_t excess_bytes;  /* over the limit */
    uint64_t largest_batch; /* 0 if activations were not given */
    /* What each technique takes off the fullest device. The peak does not include the last. */
    uint64_t saved_by_partitions, saved_by_checkpoints, saved_by_optimizer_offload;
    char advice[MEMSHIM_TEXT_BYTES];
} memshim_analysis;

/* With MEMSHIM_DOES_NOT_FIT, the analysis is filled in too. */
memshim_status memshim_analyze_model(const memshim_model *model, memshim_analysis *analysis);

/* Moving buffers. An address stays valid wherever its bytes are. A call affects every page that
 * the buffer touches, and a pin or an importance ends when the buffer is freed. */

typedef struct memshim_buffer {
    const void *address;
    size_t size_bytes;
} memshim_buffer;

/* These two wait until the buffers are on the host, where they stay until they are next used. */
memshim_status memshim_create_checkpoint(uint32_t layer, const memshim_buffer *activations,
                                         size_t count);
/* `dtype` is a name such as "float32" or "bfloat16". */
memshim_status memshim_offload_parameter(const char *name, const void *address,
                                         const int64_t *shape, size_t dimensions,
                                         const char *dtype);
memshim_status memshim_prefetch(const void *address, size_t size_bytes);
memshim_status memshim_pin(const void *address, size_t size_bytes);
memshim_status memshim_unpin(const void *address, size_t size_bytes);
/* From 0 to 1, where the default is 0.5. Only MEMSHIM_POLICY=importance heeds it. */
memshim_status memshim_set_importance(const void *address, size_t size_bytes, double importance);
/* Releases the memory that memshim holds and no allocation uses. `released_bytes` may be NULL. */
memshim_status memshim_optimize(uint64_t *released_bytes);

/* Explaining. These work in observe mode too. */

typedef enum memshim_role {
    MEMSHIM_ROLE_INFERRED,
    MEMSHIM_ROLE_PARAMETER,
    MEMSHIM_ROLE_GRADIENT,
    MEMSHIM_ROLE_OPTIMIZER,
    MEMSHIM_ROLE_ACTIVATION,
} memshim_role;

/* Names the tensor, or else the allocation, that holds the address. */
memshim_status memshim_name(const void *address, const char *name, memshim_role role);
/* A step has ended. From the first call on, only these count. */
memshim_status memshim_mark_step(void);

/* In place of a figure that could not be observed. */
#define MEMSHIM_UNKNOWN UINT64_MAX

typedef struct memshim_statistics {
    uint64_t allocated_bytes, device_bytes, host_bytes, device_limit_bytes;
    uint64_t peak_allocated_bytes, peak_tensor_bytes, peak_device_bytes, peak_host_bytes;
    uint64_t bytes_to_host, bytes_to_device, cache_hits, cache_misses;
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes, activation_bytes;
    uint64_t steps, checkpoint_count, offloaded_parameters_count, saved_bytes;
} memshim_statistics;

memshim_status memshim_get_statistics(memshim_statistics *statistics);

typedef enum memshim_priority {
    MEMSHIM_PRIORITY_LOW,
    MEMSHIM_PRIORITY_MEDIUM,
    MEMSHIM_PRIORITY_HIGH,
} memshim_priority;

typedef struct memshim_advice {
    char id[32], title[96], evidence[MEMSHIM_TEXT_BYTES], change[MEMSHIM_TEXT_BYTES];
    memshim_priority priority;
    /* Each is 0 where the change does not save that. The last two are for a step. */
    uint64_t saved_bytes, saved_traffic_bytes;
    double saved_seconds;
} memshim_advice;

/* Gives the first `capacity`, best first, and in `count` how many there are. */
memshim_status memshim_get_advice(memshim_advice *advice, size_t capacity, size_t *count);
/* With NULL, to MEMSHIM_REPORT. */
memshim_status memshim_write_report(const char *path);

/* The compute manager. */

typedef enum memshim_precision { MEMSHIM_FP16, MEMSHIM_BF16, MEMSHIM_FP32 } memshim_precision;

typedef struct memshim_compute_settings {
    uint32_t batch_size, min_batch_size, max_batch_size;
    uint32_t batch_window, precision_window; /* in steps */
    memshim_precision precision;
    double batch_factor;
    double batch_memory_threshold, batch_performance_threshold;
    double precision_memory_threshold, precision_performance_threshold;
} memshim_compute_settings;

typedef struct memshim_compute_state {
    uint32_t batch_size;
    memshim_precision precision;
    uint64_t steps, batch_changes, precision_changes;
    double mean_memory_use, mean_performance; /* 0 before the first step */
} memshim_compute_state;

void memshim_compute_defaults(memshim_compute_settings *settings);
/* Starts the manager afresh. */
memshim_status memshim_compute_configure(const memshim_compute_settings *settings);
/* Gives it one step. From the first call on, memshim no longer feeds it. */
memshim_status memshim_compute_update(double memory_use, double performance);
memshim_status memshim_compute_query(memshim_compute_state *state);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
