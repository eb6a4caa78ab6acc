/* Tests of which simulated cards a process sees, of the NVML stand-in, and of simgpu's tables with
 * very many entries. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct visibility {
    char list[16];
    char buses[4]; /* the last digit of each visible device's PCI bus number, in order */
};

ParameterizedTestParameters(machine, cuda_visible_devices_picks_and_orders_the_cards) {
    static struct visibility cases[] = {{"2,0", "31"}, {"1,7,0", "2"}, {"GPU-02, 1", "32"},
                                        {"", ""},      {"-1", ""},     {"0,0", ""},
                                        {"GPU-0", ""}};
    return cr_make_param_array(struct visibility, cases, COUNT(cases));
}

ParameterizedTest(struct visibility *wanted, machine,
                  cuda_visible_devices_picks_and_orders_the_cards) {
    char buses[4] = "";
    int count = 0;
    gpu_configure("SIMGPU_DEVICES=3");
    setenv("CUDA_VISIBLE_DEVICES", wanted->list, 1);
    EXPECT(cuInit(0), wanted->buses[0] != '\0' ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
    cuDeviceGetCount(&count);
    for (int device = 0; device < count; device++) {
        char bus[16];
        OK(cuDeviceGetPCIBusId(bus, sizeof bus, device));
        buses[device] = bus[6];
    }
    cr_assert_str_eq(buses, wanted->buses, "\"%s\" gave %s", wanted->list, buses);
}

Test(machine, nvml_sees_every_card_and_its_memory) {
    gpu_start("SIMGPU_DEVICES=2 CUDA_VISIBLE_DEVICES=1");
    void *nvml = dlopen(build_path("simgpu/libnvidia-ml.so.1"), RTLD_NOW);
    cr_assert_not_null(nvml, "%s", dlerror());
    int (*find)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*query)(void *, unsigned long long[3]) = dlsym(nvml, "nvmlDeviceGetMemoryInfo");
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    gpu_alloc(GIB);
    OK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    for (unsigned index = 0; index < 2; index++) {
        void *card = NULL;
        unsigned long long memory[3] = {0};
        cr_assert(find(index, &card) == 0 && query(card, memory) == 0);
        cr_assert(memory[0] == total_bytes &&
                  memory[1] == (index == 1 ? free_bytes : total_bytes) &&
                  memory[2] == memory[0] - memory[1]);
    }
    cr_assert_neq(find(2, &(void *){NULL}), 0);
}

/* The count exceeds the 65,530 mappings that Linux allows a process by default. */
Test(machine, it_holds_very_many_allocations) {
    static CUdeviceptr addresses[70000];
    gpu_start("");
    for (size_t i = 0; i < COUNT(addresses); i++) {
        addresses[i] = gpu_alloc(512);
    }
    for (size_t i = 0; i < COUNT(addresses); i++) {
        CUdeviceptr start = 0;
        OK(cuMemGetAddressRange_v2(&start, NULL, addresses[i] + 511));
        OK(start == addresses[i] ? cuMemFree_v2(start) : CUDA_ERROR_NOT_FOUND);
    }
}

Test(machine, stream_ordered_memory_is_on_the_streams_device) {
    CUcontext other = NULL;
    CUdeviceptr address = 0;
    int device = -1;
    gpu_start("SIMGPU_DEVICES=2");
    CUstream stream = gpu_stream();
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSetCurrent(other));
    OK(cuMemAllocAsync(&address, MIB, stream));
    OK(cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address));
    cr_assert_eq(device, 0);
}
