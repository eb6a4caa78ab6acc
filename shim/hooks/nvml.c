#include "shim/hooks/nvml.h"

#include "shim/cuda/context/limits.h"

#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* These definitions repeat NVIDIA's nvml.h, which may be missing from the toolkit's headers. */
enum { NVML_SUCCESS = 0, NVML_ERROR_FUNCTION_NOT_FOUND = 13, NVML_UUID_BYTES = 96 };

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

/* NVML writes a UUID as GPU- or MIG- and then its bytes, with dashes among them. */
static bool is_same_uuid(const char *text, const CUuuid *uuid) {
    text += strcspn(text, "-");
    for (size_t i = 0; i < sizeof uuid->bytes; i++, text += 2) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", (unsigned char)uuid->bytes[i]);
        text += *text == '-';
        if (strncasecmp(text, digits, 2) != 0) {
            return false;
        }
    }
    return true;
}

/* Returns the CUDA ordinal of an NVML device, or NO_DEVICE. Devices are matched by UUID, because
 * NVML numbers the cards differently and also sees cards that are hidden from CUDA. */
static int device_of(void *handle) {
    int (*get_uuid)(void *, char *, unsigned) = driver_find_next("nvmlDeviceGetUUID", NVML_LIBRARY);
    char text[NVML_UUID_BYTES] = "";
    int count = 0;
    if (get_uuid == NULL || get_uuid(handle, text, sizeof text) != NVML_SUCCESS ||
        REAL(cuDeviceGetCount)(&count) != CUDA_SUCCESS) {
        return NO_DEVICE;
    }
    for (int device = 0; device < MIN(count, MAX_DEVICES); device++) {
        CUuuid uuid;
        if (REAL(cuDeviceGetUuid_v2)(&uuid, device) == CUDA_SUCCESS && is_same_uuid(text, &uuid)) {
            return device;
        }
    }
    return NO_DEVICE;
}

/* Stores the figures that the program is to be told in `*card`. Returns false if NVML's own figures
 * should stand. The total is based on CUDA's, which is smaller than NVML's because it leaves out
 * the memory that the driver keeps. */
static bool advertise(void *handle, uint64_t free_bytes, struct card_memory *card) {
    int device = process.driver_version != 0 && process_manages() ? device_of(handle) : NO_DEVICE;
    *card = (struct card_memory){.free_bytes = free_bytes};
    if (device == NO_DEVICE ||
        REAL(cuDeviceTotalMem_v2)(&card->total_bytes, device) != CUDA_SUCCESS) {
        return false;
    }
    process_lock();
    pager_review_device_limit(process.pager, device, 0);
    *card = limits_advertise(device, *card);
    process_unlock();
    return true;
}

/* Returns NVML's own function, cached in `*kept`, or NULL. The driver or a profiler may call NVML
 * from inside one of memshim's driver calls, with the lock held. The loader must not be called
 * under the lock, so such a call gets only what is already cached. */
static void *find_real(const char *symbol, void **kept) {
    void *real = __atomic_load_n(kept, __ATOMIC_RELAXED);
    if (real == NULL && !lock_is_held) {
        real = driver_find_next(symbol, NVML_LIBRARY);
        __atomic_store_n(kept, real, __ATOMIC_RELAXED);
    }
    return real;
}

EXPORTED int nvmlDeviceGetMemoryInfo(void *handle, struct nvml_memory *memory) {
    static void *kept;
    __typeof__(&nvmlDeviceGetMemoryInfo) real = find_real(__func__, &kept);
    int result = real != NULL ? real(handle, memory) : NVML_ERROR_FUNCTION_NOT_FOUND;
    struct card_memory card;
    if (result == NVML_SUCCESS && advertise(handle, memory->free, &card)) {
        *memory = (struct nvml_memory){card.total_bytes, card.free_bytes,
                                       card.total_bytes - card.free_bytes};
    }
    return result;
}

EXPORTED int nvmlDeviceGetMemoryInfo_v2(void *handle, struct nvml_memory_v2 *memory) {
    static void *kept;
    __typeof__(&nvmlDeviceGetMemoryInfo_v2) real = find_real(__func__, &kept);
    int result = real != NULL ? real(handle, memory) : NVML_ERROR_FUNCTION_NOT_FOUND;
    struct card_memory card;
    if (result == NVML_SUCCESS && advertise(handle, memory->free, &card)) {
        *memory = (struct nvml_memory_v2){memory->version, card.total_bytes, 0, card.free_bytes,
                                          card.total_bytes - card.free_bytes};
    }
    return result;
}

void *nvml_find_hook(const char *symbol) {
    return strcmp(symbol, "nvmlDeviceGetMemoryInfo") == 0      ? (void *)nvmlDeviceGetMemoryInfo
           : strcmp(symbol, "nvmlDeviceGetMemoryInfo_v2") == 0 ? (void *)nvmlDeviceGetMemoryInfo_v2
                                                               : NULL;
}
