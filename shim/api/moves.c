/* The functions of memshim.h that move buffers between the device and the host, or that constrain
 * how the pager may move them. They check their arguments, call the pager (core/pager/pager.h), and
 * translate its status. */
#include "shim/api/errors.h"

#include <stdio.h>
#include <string.h>

enum operation { OFFLOAD, PREFETCH, PIN, UNPIN, SET_IMPORTANCE };

/* Fails unless the mode and the policy allow pages to move. */
static memshim_status check_mode(void) {
    REQUIRE_ACTIVE();
    if (!process_manages()) {
        return errors_fail(MEMSHIM_INACTIVE, "memshim is only observing, so it moves no memory");
    }
    return process.options.policy != POLICY_SPILL
               ? MEMSHIM_OK
               : errors_fail(MEMSHIM_INACTIVE,
                             "memshim moves no memory under MEMSHIM_POLICY=spill");
}

/* Fails unless the buffer lies within one managed allocation. An empty buffer passes, whatever its
 * address. The caller must hold the lock. */
static memshim_status check_buffer(memshim_buffer buffer) {
    uint64_t start = (uint64_t)buffer.address;
    struct allocation_facts allocation;
    if (buffer.size_bytes == 0) {
        return MEMSHIM_OK;
    }
    if (!pager_find_allocation(process.pager, start, &allocation)) {
        return errors_fail(MEMSHIM_NOT_MANAGED, "%p is not in device memory that memshim manages",
                           buffer.address);
    }
    REQUIRE(buffer.size_bytes <= allocation.end - start,
            "the buffer of %zu bytes at %p extends past the end of its allocation",
            buffer.size_bytes, buffer.address);
    return MEMSHIM_OK;
}

static enum status perform_unlocking(enum operation operation, uint64_t start, uint64_t end,
                                     float importance) {
    switch (operation) {
    case OFFLOAD:
        return pager_offload_unlocking(process.pager, start, end);
    case PREFETCH:
        return pager_prefetch_unlocking(process.pager, start, end);
    case PIN:
        return pager_pin_unlocking(process.pager, start, end);
    case UNPIN:
        pager_unpin(process.pager, start, end);
        return STATUS_OK;
    default:
        return pager_set_importance(process.pager, start, end, importance);
    }
}

static memshim_status apply_unlocking(enum operation operation, memshim_buffer buffer,
                                      float importance) {
    uint64_t start = (uint64_t)buffer.address;
    memshim_status found = check_buffer(buffer);
    enum status status =
        found == MEMSHIM_OK && buffer.size_bytes > 0
            ? perform_unlocking(operation, start, start + buffer.size_bytes, importance)
            : STATUS_OK;
    if (status == STATUS_NO_MEMORY) {
        return errors_fail(MEMSHIM_NO_MEMORY, "there is no room for the buffer within %s",
                           operation == OFFLOAD ? "MEMSHIM_HOST_LIMIT" : "MEMSHIM_DEVICE_LIMIT");
    }
    if (status == STATUS_BLOCKED) {
        return errors_fail(
            MEMSHIM_BUSY,
            "a stream capture is open, or work on the GPU did not finish in time; try again later");
    }
    return found;
}

/* Takes the lock and applies one operation to one buffer. */
static memshim_status steer(enum operation operation, const void *address, size_t size_bytes,
                            float importance) {
    memshim_status status = check_mode();
    if (status == MEMSHIM_OK) {
        process_lock();
        status = apply_unlocking(operation, (memshim_buffer){address, size_bytes}, importance);
        process_unlock();
    }
    return status;
}

/* Offloads the buffers, and counts one checkpoint or one offloaded parameter for the report. Every
 * buffer is checked before any buffer moves. Only the first buffer is listed under `name`. */
static memshim_status park(const memshim_buffer *buffers, size_t count, const char *name,
                           bool is_checkpoint) {
    memshim_status status = check_mode();
    if (status != MEMSHIM_OK) {
        return status;
    }
    process_lock();
    for (size_t i = 0; i < count && status == MEMSHIM_OK; i++) {
        status = check_buffer(buffers[i]);
    }
    for (size_t i = 0; i < count && status == MEMSHIM_OK; i++) {
        status = apply_unlocking(OFFLOAD, buffers[i], 0);
    }
    if (status == MEMSHIM_OK && count > 0) {
        struct run *run = record_run();
        profile_name(run->profile, (uint64_t)buffers[0].address, name);
        run->parked_bytes = MAX(run->parked_bytes, run_meters(run).live_bytes[TIER_HOST]);
        ++*(is_checkpoint ? &run->checkpoints_asked : &run->offloads_asked);
    }
    process_unlock();
    return status;
}

memshim_status memshim_create_checkpoint(uint32_t layer, const memshim_buffer *activations,
                                         size_t count) {
    REQUIRE(activations != NULL && count > 0, "a checkpoint needs at least one buffer");
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "checkpoint of layer %u", layer);
    return park(activations, count, name, true);
}

/* Returns the size of one element, or 0 for an unknown dtype. The types in names[i] take 2^i
 * bytes. */
static size_t element_bytes_of(const char *dtype) {
    static const char *const names[] = {
        "bool, int8, uint8, float8_e4m3fn, float8_e5m2", "float16, bfloat16, int16, uint16",
        "float32, int32, uint32", "float64, int64, uint64, complex64", "complex128"};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (options_find_choice(names[i], dtype) >= 0) {
            return (size_t)1 << i;
        }
    }
    return 0;
}

memshim_status memshim_offload_parameter(const char *name, const void *address,
                                         const int64_t *shape, size_t dimensions,
                                         const char *dtype) {
    REQUIRE(name != NULL && dtype != NULL && (shape != NULL || dimensions == 0),
            "the name, the shape and the dtype must not be NULL");
    size_t size_bytes = element_bytes_of(dtype);
    REQUIRE(size_bytes > 0, "%.40s is not a dtype; expected a name such as float32 or bfloat16",
            dtype);
    for (size_t i = 0; i < dimensions; i++) {
        REQUIRE(shape[i] >= 0 && !__builtin_mul_overflow(size_bytes, shape[i], &size_bytes),
                "dimension %zu of the shape is negative or too large", i);
    }
    return park(&(memshim_buffer){address, size_bytes}, 1, name, false);
}

memshim_status memshim_prefetch(const void *address, size_t size_bytes) {
    return steer(PREFETCH, address, size_bytes, 0);
}

memshim_status memshim_pin(const void *address, size_t size_bytes) {
    return steer(PIN, address, size_bytes, 0);
}

memshim_status memshim_unpin(const void *address, size_t size_bytes) {
    return steer(UNPIN, address, size_bytes, 0);
}

memshim_status memshim_set_importance(const void *address, size_t size_bytes, double importance) {
    REQUIRE(importance >= 0 && importance <= 1, "the importance must be from 0 to 1");
    return steer(SET_IMPORTANCE, address, size_bytes, (float)importance);
}

memshim_status memshim_optimize(uint64_t *released_bytes) {
    REQUIRE_ACTIVE();
    process_lock();
    uint64_t bytes = pager_trim_unlocking(process.pager, record_run()->profile->buffers.now.launch);
    process_unlock();
    if (released_bytes != NULL) {
        *released_bytes = bytes;
    }
    return MEMSHIM_OK;
}
