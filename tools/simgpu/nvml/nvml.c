/* libnvidia-ml.so.1, as far as PyTorch needs it: its expandable allocator crashes without one.
 * The cards have no NVLink and no fabric, and no other processes. Every call returns 0 on success.
 */
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

enum { NOT_SUPPORTED = 3 };

EXPORTED int nvmlInit(void) {
    return 0;
}

EXPORTED int nvmlInit_v2(void) {
    return 0;
}

EXPORTED int nvmlDeviceGetCount_v2(unsigned *count) {
    const char *devices = getenv("SIMGPU_DEVICES");
    *count = devices != NULL && *devices != '\0' ? (unsigned)strtoul(devices, NULL, 10) : 1;
    return 0;
}

EXPORTED int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device) {
    static char card;
    (void)bus_id;
    *device = &card;
    return 0;
}

/* The caller's record stays as it was given, which says that there is no fabric. */
EXPORTED int nvmlDeviceGetGpuFabricInfoV(void) {
    return 0;
}

EXPORTED int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count) {
    (void)device;
    *count = 0;
    return 0;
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
