/* Ops that synchronize a stream with something outside it: host functions, and the stream memory
 * operations that write a word or wait for one. */
#include "work/stream.h"

#include <pthread.h>

struct host_op {
    struct op op;
    CUhostFn function;
    CUstreamCallback callback;
    void *argument;
    CUstream handle;
    CUstream stream;
    bool returned;
};

struct value_op {
    struct op op;
    uint64_t address;
    uint32_t value;
    unsigned flags;
};

/* Unlike other ops, a host function does not run lazily, because the program may wait for its
 * effects without calling the driver. A dedicated thread runs the stream up to the op, and then
 * calls the function. */
static void *call_host_function(void *argument) {
    struct host_op *op = argument;
    call_lock();
    for (queue_run_ahead(op->stream); op->stream->head != &op->op; queue_run_ahead(op->stream)) {
        call_pause();
    }
    call_unlock();
    if (op->function != NULL) {
        op->function(op->argument);
    } else {
        op->callback(op->handle, CUDA_SUCCESS, op->argument);
    }
    call_lock();
    op->returned = true;
    call_unlock();
    return NULL;
}

static void start_host_thread(struct op *op, CUstream stream) {
    ((struct host_op *)op)->stream = stream;
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_host_function, op) == 0) {
        pthread_detach(thread);
    } else {
        context_fault("could not start a thread for a host function", 0);
        ((struct host_op *)op)->returned = true;
    }
}

static bool run_host(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)toucher;
    (void)time_ns;
    return ((struct host_op *)op)->returned;
}

static CUresult submit_host(CUstream handle, CUhostFn function, CUstreamCallback callback,
                            void *argument) {
    static const struct op_type type = {.run = run_host, .submitted = start_host_thread};
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(function != NULL || callback != NULL, CUDA_ERROR_INVALID_VALUE);
    struct host_op *op = op_create(&type, sizeof *op);
    op->function = function;
    op->callback = callback;
    op->argument = argument;
    op->handle = handle;
    sim_spend_us(sim.config.profile->launch_us);
    return stream_submit(stream, &op->op);
}

static uint32_t *word_of(const struct value_op *op, struct toucher *toucher) {
    struct mapping *mapping = space_touch(toucher, op->address);
    uint64_t before = 0;
    uint64_t from = 0;
    return mapping == NULL ? NULL
                           : (uint32_t *)store_bytes(mapping->store, op->address - mapping->start,
                                                     &before, &from);
}

static bool run_wait(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    (void)time_ns;
    const struct value_op *op = (struct value_op *)base;
    const uint32_t *word = word_of(op, toucher);
    if (word == NULL) {
        return true;
    }
    uint32_t value = __atomic_load_n(word, __ATOMIC_ACQUIRE);
    switch (op->flags & 3) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int32_t)(value - op->value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return value == op->value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (value & op->value) != 0;
    default:
        return ~(value | op->value) != 0;
    }
}

static bool run_write(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    (void)time_ns;
    const struct value_op *op = (struct value_op *)base;
    uint32_t *word = word_of(op, toucher);
    if (word != NULL) {
        __atomic_store_n(word, op->value, __ATOMIC_RELEASE);
    }
    return true;
}

static const struct op_type wait_type = {.run = run_wait};
static const struct op_type write_type = {.run = run_write};

static CUresult submit_value(const struct op_type *type, CUstream handle, CUdeviceptr address,
                             uint32_t value, unsigned flags) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(address % sizeof value == 0 && space_find(address) != NULL, CUDA_ERROR_INVALID_VALUE);
    struct value_op *op = op_create(type, sizeof *op);
    op->address = address;
    op->value = value;
    op->flags = flags;
    sim_spend_us(sim.config.profile->launch_us);
    return stream_submit(stream, &op->op);
}

SIM_STREAM_CALL(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *argument),
                submit_host(stream, function, NULL, argument))
SIM_STREAM_CALL(cuStreamAddCallback, _ptsz,
                (CUstream stream, CUstreamCallback callback, void *argument, unsigned flags),
                flags == 0 ? submit_host(stream, NULL, callback, argument)
                           : CUDA_ERROR_INVALID_VALUE)
SIM_STREAM_CALL(cuStreamWaitValue32_v2, _ptsz,
                (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
                submit_value(&wait_type, stream, address, value, flags))
SIM_STREAM_CALL(cuStreamWriteValue32_v2, _ptsz,
                (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
                submit_value(&write_type, stream, address, value, flags))

/* An invented entry point, which exists with SIMGPU_DRIVER=13990. Tests use it to check how memshim
 * treats a function that a future driver adds and that no header declares. */
__attribute__((visibility("default"))) CUresult
cuStreamFutureFill(CUdeviceptr address, uint32_t value, CUstream stream) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(sim.config.driver_version >= 13990, CUDA_ERROR_NOT_SUPPORTED);
    return submit_value(&write_type, stream, address, value, 0);
}
