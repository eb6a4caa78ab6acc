/* A stand-in for NVML (libnvidia-ml.so.1), with the calls that PyTorch and common memory monitors
 * need. The simulated cards have no NVLink and no fabric, and list no processes. A card's handle is
 * its number plus one. */
#include "simgpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, TOO_SHORT, WRONG_VERSION = 25 };

struct memory {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

static bool describe(const void *device, struct simgpu_card *card) {
    return simgpu_describe_card((int)(intptr_t)device - 1, card);
}

EXPORTED int nvmlInit(void) {
    return SUCCESS;
}

EXPORTED int nvmlInit_v2(void) __attribute__((alias("nvmlInit")));
EXPORTED int nvmlInitWithFlags(void) __attribute__((alias("nvmlInit")));
EXPORTED int nvmlShutdown(void) __attribute__((alias("nvmlInit")));

EXPORTED int nvmlDeviceGetCount_v2(unsigned *count) {
    for (*count = 0; simgpu_describe_card((int)*count, &(struct simgpu_card){0}); ++*count) {
    }
    return SUCCESS;
}

EXPORTED int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = (void *)((intptr_t)index + 1);
    return describe(*device, &(struct simgpu_card){0}) ? SUCCESS : INVALID_ARGUMENT;
}

EXPORTED int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device) {
    const char *bus = strchr(bus_id, ':');
    unsigned index = bus != NULL ? (unsigned)strtoul(bus + 1, NULL, 16) - 1 : UINT32_MAX;
    return nvmlDeviceGetHandleByIndex_v2(index, device) == SUCCESS ? SUCCESS : NOT_FOUND;
}

EXPORTED int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    struct simgpu_card card;
    for (int index = 0; simgpu_describe_card(index, &card); index++) {
        if (strcmp(card.uuid, uuid) == 0) {
            return nvmlDeviceGetHandleByIndex_v2((unsigned)index, device);
        }
    }
    return NOT_FOUND;
}

static int give_text(char *out, unsigned size, const char *text) {
    return (unsigned)snprintf(out, size, "%s", text) < size ? SUCCESS : TOO_SHORT;
}

EXPORTED int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size) {
    struct simgpu_card card;
    return describe(device, &card) ? give_text(uuid, size, card.uuid) : INVALID_ARGUMENT;
}

EXPORTED int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    struct simgpu_card card;
    return describe(device, &card) ? give_text(name, size, card.name) : INVALID_ARGUMENT;
}

EXPORTED int nvmlDeviceGetMemoryInfo(void *device, struct memory *memory) {
    struct simgpu_card card;
    if (memory == NULL || !describe(device, &card)) {
        return INVALID_ARGUMENT;
    }
    *memory =
        (struct memory){card.total_bytes, card.total_bytes - card.used_bytes, card.used_bytes};
    return SUCCESS;
}

EXPORTED int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory_v2 *memory) {
    struct memory plain;
    if (memory == NULL || nvmlDeviceGetMemoryInfo(device, &plain) != SUCCESS) {
        return INVALID_ARGUMENT;
    }
    if (memory->version != (2U << 24 | sizeof *memory)) {
        return WRONG_VERSION;
    }
    *memory = (struct memory_v2){memory->version, plain.total, 0, plain.free, plain.used};
    return SUCCESS;
}

/* Leaves the caller's struct unchanged. Callers take their initial values to mean "no fabric". */
EXPORTED int nvmlDeviceGetGpuFabricInfoV(void) {
    return SUCCESS;
}

EXPORTED int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count) {
    (void)device;
    *count = 0;
    return SUCCESS;
}

EXPORTED int nvmlDeviceGetNvLinkRemoteDeviceType(void) {
    return NOT_SUPPORTED;
}

EXPORTED int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) {
    return NOT_SUPPORTED;
}

EXPORTED int nvmlSystemGetCudaDriverVersion_v2(void) {
    return NOT_SUPPORTED;
}
