/* The C API of memshim. docs/api.md is its manual.
 *
 * memshim lets a CUDA program use more memory than the GPU has. It divides the program's
 * allocations into fixed-size pages, and moves pages between the device and pinned host memory
 * without changing their addresses. A program needs no API for that. These functions are for a
 * program that wants to plan a model's memory, control what moves, or read memshim's findings while
 * it runs.
 *
 * Link with -lmemshim, ahead of CUDA's libraries, or look the functions up with dlsym to make the
 * library optional. Any thread may call them, but not from a CUDA host callback or a signal
 * handler. The structs never change; a later version adds functions instead.
 *
 * A function that returns a memshim_status returns MEMSHIM_OK on success. After any other status,
 * memshim_last_error describes the failure. No failure harms the program's data. */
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
    MEMSHIM_INACTIVE,     /* the call does nothing under this MEMSHIM_MODE or MEMSHIM_POLICY */
    MEMSHIM_INVALID,      /* an argument is NULL or out of range */
    MEMSHIM_NOT_MANAGED,  /* the address is in no allocation that memshim manages */
    MEMSHIM_BUSY,         /* a stream capture is open, or GPU work did not finish in time */
    MEMSHIM_NO_MEMORY,    /* there is no room within the device limit or the host limit */
    MEMSHIM_DOES_NOT_FIT, /* the model is too large for its devices */
    MEMSHIM_CANNOT_WRITE, /* the report could not be written */
} memshim_status;

/* Returns the library's version. The string is static. */
const char *memshim_version(void);
/* Returns the message of the latest call that failed on this thread, or "" if none has failed. The
 * thread's next failure overwrites the string. */
const char *memshim_last_error(void);

/* Planning: estimates the memory that training a model needs. Planning needs no GPU, and works in
 * every mode. */

enum { MEMSHIM_MAX_LAYERS = 1024, MEMSHIM_TEXT_BYTES = 1024 };

/* A model of equal layers, and the devices over which the layers are to be split. */
typedef struct memshim_model {
    uint32_t layers, devices;
    uint64_t layer_parameters;   /* the number of parameters in one layer */
    uint64_t device_limit_bytes; /* the memory that is available on each device */
    /* Each of the remaining fields may be 0, which selects its default. */
    uint32_t batch;           /* samples in a batch; default 1 */
    uint32_t parameter_bytes; /* the size of one weight, and of one gradient; default 2 */
    uint32_t optimizer_bytes; /* optimizer state for each parameter; default 12 */
    /* The activations that one layer keeps for one sample. By default none are counted. */
    uint64_t layer_activation_bytes;
    /* The size of a layer's input for one sample. The default is 1/17 of layer_activation_bytes, as
     * in a transformer. */
    uint64_t layer_input_bytes;
} memshim_model;

/* The consecutive layers that are placed on one device. */
typedef struct memshim_partition {
    uint32_t device, first_layer, last_layer; /* counted from 0; last_layer is included */
    /* The number of parameters in these layers, and the memory that the device needs for their
     * weights, gradients, optimizer state and activations. */
    uint64_t parameters, bytes;
} memshim_partition;

/* The plan for a model. The *fullest device* is the device whose partition needs the most
 * memory. */
typedef struct memshim_analysis {
    uint32_t partition_count, checkpoint_count; /* the entries in use in the next two arrays */
    memshim_partition partitions[MEMSHIM_MAX_LAYERS];
    /* The first layer of each segment, for activation checkpointing. */
    uint32_t checkpoint_layers[MEMSHIM_MAX_LAYERS];
    uint64_t peak_bytes;   /* the memory on the fullest device, with checkpointing applied */
    uint64_t excess_bytes; /* how far peak_bytes exceeds device_limit_bytes, or 0 */
    /* The largest batch that fits. It is 0 if no batch fits, or if no activation size was given. */
    uint64_t largest_batch;
    /* The bytes that each technique saves on the fullest device. peak_bytes already reflects
     * partitioning and checkpointing, but not offloading the optimizer's state. */
    uint64_t saved_by_partitions, saved_by_checkpoints, saved_by_optimizer_offload;
    char advice[MEMSHIM_TEXT_BYTES]; /* one sentence: that the model fits, or what to change */
} memshim_analysis;

/* Splits the model's layers evenly over its devices, chooses checkpoints, and fills in `analysis`.
 * If the peak exceeds the limit, returns MEMSHIM_DOES_NOT_FIT, and `analysis` is still filled
 * in. */
memshim_status memshim_analyze_model(const memshim_model *model, memshim_analysis *analysis);

/* Moving buffers. A buffer is a range within one device allocation. Its address stays valid, and
 * kernels may use it, whether its bytes are on the device or on the host.
 *
 * Memory moves in whole pages, so a call also affects other data in the pages that the buffer
 * overlaps. A pin or an importance ends when the buffer is freed. Apart from memshim_optimize,
 * these functions return MEMSHIM_INACTIVE in observe mode and under MEMSHIM_POLICY=spill. */

typedef struct memshim_buffer {
    const void *address;
    size_t size_bytes;
} memshim_buffer;

/* Moves the `count` activation buffers of a layer to the host, where they stay until they are next
 * used. If all of the job's memory fits on the device, memshim may bring them back sooner. Pages
 * that memshim_pin holds, or that are shared with another process, stay on the device. The call
 * waits for the GPU work that uses the buffers, and then for the move. `layer` only labels the
 * first buffer in the report. */
memshim_status memshim_create_checkpoint(uint32_t layer, const memshim_buffer *activations,
                                         size_t count);
/* Moves one tensor to the host in the same way, and lists it in the report under `name`. The
 * tensor's size is computed from the `dimensions` entries of `shape` and from `dtype`, which is a
 * name such as "float32" or "bfloat16". */
memshim_status memshim_offload_parameter(const char *name, const void *address,
                                         const int64_t *shape, size_t dimensions,
                                         const char *dtype);
/* Starts moving the buffer to the device, and does not wait for the move to finish. The call may
 * wait for room on the device. */
memshim_status memshim_prefetch(const void *address, size_t size_bytes);
/* Moves the buffer to the device and keeps it there, even if the program asks to offload it. This
 * is unrelated to CUDA's pinned (page-locked) host memory. */
memshim_status memshim_pin(const void *address, size_t size_bytes);
/* Removes every pin that overlaps the range, so that its pages may move again. */
memshim_status memshim_unpin(const void *address, size_t size_bytes);
/* Sets how important it is to keep the buffer on the device, from 0 (least) to 1 (most). The
 * default is 0.5. The value has an effect only under MEMSHIM_POLICY=importance. */
memshim_status memshim_set_importance(const void *address, size_t size_bytes, double importance);
/* Waits for queued GPU work, and releases the memory that memshim holds and that no allocation
 * uses. Stores the amount in `released_bytes`, unless that pointer is NULL. */
memshim_status memshim_optimize(uint64_t *released_bytes);

/* Profiling: annotating the run, and reading memshim's findings. These functions also work in
 * observe mode, in which memshim moves nothing. */

/* What a buffer is used for in training. */
typedef enum memshim_role {
    MEMSHIM_ROLE_INFERRED, /* let memshim infer the role */
    MEMSHIM_ROLE_PARAMETER,
    MEMSHIM_ROLE_GRADIENT,
    MEMSHIM_ROLE_OPTIMIZER,
    MEMSHIM_ROLE_ACTIVATION,
} memshim_role;

/* Lists the tensor that contains `address` in the report under `name`. If memshim does not see the
 * framework's tensors, the whole allocation is named. Any role other than MEMSHIM_ROLE_INFERRED
 * replaces the role that memshim inferred. */
memshim_status memshim_name(const void *address, const char *name, memshim_role role);
/* Marks the end of a step, which is one iteration of the program's main loop. From the first call
 * on, the statistics and the report count only the steps that are marked in this way. */
memshim_status memshim_mark_step(void);

/* The value of a statistic that memshim could not observe. */
#define MEMSHIM_UNKNOWN UINT64_MAX

typedef struct memshim_statistics {
    /* The present state: the memory that the program has allocated, the device memory that is
     * held, the live data that is on the host, and the sum of the limits of the devices in use. */
    uint64_t allocated_bytes, device_bytes, host_bytes, device_limit_bytes;
    /* The most that has been allocated, in PyTorch's tensors, held on the device, and held on the
     * host. The last two include memory that memshim held but that nothing used. */
    uint64_t peak_allocated_bytes, peak_tensor_bytes, peak_device_bytes, peak_host_bytes;
    /* The bytes moved in each direction, and how often a page that a launch needed was already on
     * the device (a hit) or was not (a miss). Neither is counted while the job fits. */
    uint64_t bytes_to_host, bytes_to_device, cache_hits, cache_misses;
    /* The memory in each role, as in the report. */
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes, activation_bytes;
    /* `checkpoint_count` and `offloaded_parameters_count` count the successful calls of
     * memshim_create_checkpoint and memshim_offload_parameter. Without such calls, they count the
     * activations and parameters that memshim moved to the host by itself. `saved_bytes` is the
     * device memory that offloading has saved. */
    uint64_t steps, checkpoint_count, offloaded_parameters_count, saved_bytes;
} memshim_statistics;

/* Fills in the statistics of the run so far. A field may be MEMSHIM_UNKNOWN. */
memshim_status memshim_get_statistics(memshim_statistics *statistics);

typedef enum memshim_priority {
    MEMSHIM_PRIORITY_LOW,
    MEMSHIM_PRIORITY_MEDIUM,
    MEMSHIM_PRIORITY_HIGH,
} memshim_priority;

/* One recommended change to the job. docs/advice.md lists them all. */
typedef struct memshim_advice {
    /* The kind of advice, a short title, what memshim observed, and what to change. */
    char id[32], title[96], evidence[MEMSHIM_TEXT_BYTES], change[MEMSHIM_TEXT_BYTES];
    memshim_priority priority;
    /* What the change is estimated to save: memory, PCIe traffic in each step, and time in each
     * step. A field is 0 if the change saves nothing of that kind, or if the saving is not
     * known. */
    uint64_t saved_bytes, saved_traffic_bytes;
    double saved_seconds;
} memshim_advice;

/* Copies up to `capacity` pieces of advice into `advice`, best first. Stores the total number in
 * `count`, which may exceed `capacity`. `advice` may be NULL if `capacity` is 0. */
memshim_status memshim_get_advice(memshim_advice *advice, size_t capacity, size_t *count);
/* Writes the JSON report of the run so far to `path`. If `path` is NULL, the report goes to the
 * path that MEMSHIM_REPORT sets. */
memshim_status memshim_write_report(const char *path);

/* The compute manager recommends a batch size and a precision. It only advises: the program must
 * read the recommendation and apply it.
 *
 * The manager takes two scores for each step. *Memory use* is the step's peak as a share of the
 * device limit, and *performance* is the share of the step in which the GPU did not wait for pages.
 * memshim supplies both, unless the program calls memshim_compute_update. While memshim supplies
 * them, the manager restarts if memshim finds a better way to detect steps. At the end of each
 * *window* of steps, the manager compares the window's mean scores with the thresholds. */

typedef enum memshim_precision { MEMSHIM_FP16, MEMSHIM_BF16, MEMSHIM_FP32 } memshim_precision;

typedef struct memshim_compute_settings {
    uint32_t batch_size, min_batch_size, max_batch_size; /* the starting size, and its bounds */
    uint32_t batch_window, precision_window;             /* the steps in each window */
    memshim_precision precision;                         /* the starting precision */
    double batch_factor; /* the share by which the batch size changes at a time; in (0, 1] */
    /* The batch shrinks if mean memory use is above the first threshold. Otherwise the batch grows
     * if mean performance is above the second. */
    double batch_memory_threshold, batch_performance_threshold;
    /* FP32 becomes FP16 if mean memory use is above the first threshold. Otherwise, if mean
     * performance is below the second, FP16 becomes BF16 and BF16 becomes FP32. */
    double precision_memory_threshold, precision_performance_threshold;
} memshim_compute_settings;

typedef struct memshim_compute_state {
    uint32_t batch_size;                              /* the recommended batch size */
    memshim_precision precision;                      /* the recommended precision */
    uint64_t steps, batch_changes, precision_changes; /* since the manager last started */
    double mean_memory_use, mean_performance;         /* over those steps; 0 before the first */
} memshim_compute_state;

/* Fills `settings` with the defaults. */
void memshim_compute_defaults(memshim_compute_settings *settings);
/* Restarts the manager with these settings, and discards the steps that it has seen. */
memshim_status memshim_compute_configure(const memshim_compute_settings *settings);
/* Gives the manager the scores of one step, each from 0 to 1,000,000. The first call restarts the
 * manager, and from then on memshim supplies no scores of its own. */
memshim_status memshim_compute_update(double memory_use, double performance);
/* Fills in the manager's present recommendation and its totals. */
memshim_status memshim_compute_query(memshim_compute_state *state);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
