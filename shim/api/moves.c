/* The functions of memshim.h that move memory, or say how it should move. */
#include "core/pager/migrate/explicit.h"
#include "shim/api/errors.h"

#include <stdio.h>
#include <string.h>

struct range {
    struct space *space;
    uint64_t start, end;
};

enum operation { OFFLOAD, PREFETCH, PIN, UNPIN, SET_IMPORTANCE };

static memshim_status check_mode(void) {
    REQUIRE_ACTIVE();
    if (!process_manages()) {
        return errors_fail(MEMSHIM_INACTIVE, "memshim is only observing, so nothing moves");
    }
    return process.options.policy != POLICY_SPILL
               ? MEMSHIM_OK
               : errors_fail(MEMSHIM_INACTIVE, "nothing moves under MEMSHIM_POLICY=spill");
}

static memshim_status find(memshim_buffer buffer, struct range *range) {
    uint64_t start = (uint64_t)buffer.address;
    const struct allocation *allocation = pager_allocation_at(&process.pager, start);
    if (allocation == NULL) {
        return errors_fail(MEMSHIM_NOT_MANAGED, "%p is not in device memory that memshim manages",
                           buffer.address);
    }
    REQUIRE(buffer.size_bytes <= allocation->end - start,
            "%zu bytes from %p reach past the end of its allocation", buffer.size_bytes,
            buffer.address);
    *range =
        (struct range){pager_space_at(&process.pager, start), start, start + buffer.size_bytes};
    return MEMSHIM_OK;
}

static enum status perform(enum operation operation, struct range range, float importance) {
    struct pager *pager = &process.pager;
    switch (operation) {
    case OFFLOAD:
        return explicit_offload(pager, range.space, range.start, range.end);
    case PREFETCH:
        return explicit_prefetch(pager, range.space, range.start, range.end);
    case PIN:
        return explicit_pin(pager, range.space, range.start, range.end);
    case UNPIN:
        hints_remove_pins(&range.space->hints, range.start, range.end);
        return STATUS_OK;
    default:
        return hints_add_importance(&range.space->hints, range.start, range.end, importance)
                   ? STATUS_OK
                   : STATUS_NO_MEMORY;
    }
}

/* Needs the lock. An empty buffer has no address to check. */
static memshim_status apply(enum operation operation, memshim_buffer buffer, float importance) {
    struct range range = {0};
    memshim_status found = buffer.size_bytes > 0 ? find(buffer, &range) : MEMSHIM_OK;
    enum status status = range.space != NULL ? perform(operation, range, importance) : STATUS_OK;
    if (status == STATUS_NO_MEMORY) {
        return errors_fail(MEMSHIM_NO_MEMORY, "there is no room within %s",
                           operation == OFFLOAD ? "MEMSHIM_HOST_LIMIT" : "MEMSHIM_DEVICE_LIMIT");
    }
    if (status == STATUS_BLOCKED) {
        return errors_fail(MEMSHIM_BUSY,
                           "a capture is open, or work on the GPU did not finish in time");
    }
    return found;
}

static memshim_status apply_locked(enum operation operation, const void *address, size_t size_bytes,
                                   float importance) {
    memshim_status status = check_mode();
    if (status == MEMSHIM_OK) {
        process_lock();
        status = apply(operation, (memshim_buffer){address, size_bytes}, importance);
        process_unlock();
    }
    return status;
}

/* Every buffer is checked before any moves. The first takes the name. */
static memshim_status park(const memshim_buffer *buffers, size_t count, const char *name,
                           uint64_t *calls) {
    memshim_status status = check_mode();
    if (status != MEMSHIM_OK) {
        return status;
    }
    process_lock();
    for (size_t i = 0; i < count && status == MEMSHIM_OK; i++) {
        status = buffers[i].size_bytes > 0 ? find(buffers[i], &(struct range){0}) : MEMSHIM_OK;
    }
    for (size_t i = 0; i < count && status == MEMSHIM_OK; i++) {
        status = apply(OFFLOAD, buffers[i], 0);
    }
    if (status == MEMSHIM_OK && count > 0) {
        struct run *run = &process.run;
        profile_name(run->profile, (uint64_t)buffers[0].address, name);
        run->parked_bytes = MAX(run->parked_bytes, run_meters(run).live_bytes[TIER_HOST]);
        ++*calls;
    }
    process_unlock();
    return status;
}

memshim_status memshim_create_checkpoint(uint32_t layer, const memshim_buffer *activations,
                                         size_t count) {
    REQUIRE(activations != NULL && count > 0, "a checkpoint needs at least one buffer");
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "checkpoint of layer %u", layer);
    return park(activations, count, name, &process.run.checkpoints_asked);
}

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
    return park(&(memshim_buffer){address, size_bytes}, 1, name, &process.run.offloads_asked);
}

memshim_status memshim_prefetch(const void *address, size_t size_bytes) {
    return apply_locked(PREFETCH, address, size_bytes, 0);
}

memshim_status memshim_pin(const void *address, size_t size_bytes) {
    return apply_locked(PIN, address, size_bytes, 0);
}

memshim_status memshim_unpin(const void *address, size_t size_bytes) {
    return apply_locked(UNPIN, address, size_bytes, 0);
}

memshim_status memshim_set_importance(const void *address, size_t size_bytes, double importance) {
    REQUIRE(importance >= 0 && importance <= 1, "the importance must be from 0 to 1");
    return apply_locked(SET_IMPORTANCE, address, size_bytes, (float)importance);
}

memshim_status memshim_optimize(uint64_t *released_bytes) {
    REQUIRE_ACTIVE();
    process_lock();
    uint64_t bytes = trim_release_all(&process.run.trim, &process.pager,
                                      process.run.profile->buffers.now.launch);
    process_unlock();
    if (released_bytes != NULL) {
        *released_bytes = bytes;
    }
    return MEMSHIM_OK;
}
