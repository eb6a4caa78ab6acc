#include "shim/cuda/devices.h"
#include "core/text.h"
#include "shim/cuda/bounce.h"
#include "shim/cuda/copy_kernel.h"
#include "shim/cuda/host_frames.h"
#include "shim/cuda/probe/probe.h"

#include <stdlib.h>
#include <utlist.h>

#define SMALLEST_PAGE_BYTES (2 * MIB)
#define LARGEST_PAGE_BYTES (32 * MIB)

enum { PAGES_WANTED = 512 };

struct device devices[MAX_DEVICES];

static struct context *contexts;

enum entry devices_enter(CUcontext handle) {
    CUcontext current = NULL;
    if (REAL(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current == handle) {
        return ENTRY_WAS_CURRENT;
    }
    return REAL(cuCtxPushCurrent_v2)(handle) == CUDA_SUCCESS ? ENTRY_PUSHED : ENTRY_FAILED;
}

void devices_leave(enum entry entry) {
    CUcontext popped = NULL;
    if (entry == ENTRY_PUSHED) {
        INSIST(REAL(cuCtxPopCurrent_v2)(&popped));
    }
}

static uint64_t automatic_limit(uint64_t free_bytes, uint64_t card_bytes) {
    return saturating_sub(
        free_bytes, size_resolve(process.options.headroom, card_bytes, MIN(GIB, card_bytes / 10)));
}

static uint64_t limit_for(uint64_t free_bytes, uint64_t card_bytes) {
    return size_resolve(process.options.device_limit, card_bytes,
                        automatic_limit(free_bytes, card_bytes));
}

uint64_t devices_advertised_bytes(int device, uint64_t card_bytes) {
    if (devices[device].advertised_bytes == 0) {
        uint64_t limit_bytes = devices[device].can_manage
                                   ? process.pager.device_budgets[device].limit_bytes
                                   : MIN(limit_for(card_bytes, card_bytes), card_bytes);
        devices[device].advertised_bytes =
            limit_bytes + (process.advertises_host ? process.pager.host_budget.limit_bytes : 0);
    }
    return devices[device].advertised_bytes;
}

static uint64_t page_bytes_for(uint64_t limit_bytes, uint64_t granule_bytes) {
    uint64_t page_bytes = SMALLEST_PAGE_BYTES;
    while (page_bytes < LARGEST_PAGE_BYTES && 2 * page_bytes * PAGES_WANTED <= limit_bytes) {
        page_bytes *= 2;
    }
    return MAX(size_resolve(process.options.page_size, 0, page_bytes), granule_bytes);
}

/* Loading a kernel may wait for the context's work, so it is done before there is any. What fails
 * here is tried again when it is needed. */
static void equip(struct context *context) {
    copy_kernel_load(&context->copy_kernel);
    bounce_prepare(context);
}

/* Returns why the device cannot be managed, or NULL. Its context is current. */
static const char *open_device(struct context *context) {
    static const struct policy *const policies[] = {[POLICY_PREDICT] = &policy_predict,
                                                    [POLICY_LRU] = &policy_lru,
                                                    [POLICY_IMPORTANCE] = &policy_importance,
                                                    [POLICY_SPILL] = &policy_spill};
    int device = context->device;
    const struct probe_verdict *verdict = probe_device(device);
    if (verdict->failure[0] != '\0') {
        return verdict->failure;
    }
    devices[device].frame_kind = verdict->frames;
    equip(context);
    uint64_t granule_bytes = frame_kind_granule_bytes(&verdict->frames);
    size_t free_bytes = 0;
    size_t card_bytes = 0;
    if (granule_bytes == 0 || REAL(cuMemGetInfo_v2)(&free_bytes, &card_bytes) != CUDA_SUCCESS) {
        return "the driver does not say how much memory is free, or in what units";
    }
    host_frames_settle(card_bytes);
    uint64_t limit_bytes = limit_for(free_bytes, card_bytes);
    if (limit_bytes > card_bytes) {
        text_say("MEMSHIM_DEVICE_LIMIT of %s is more than the card has; using what is free",
                 text_size(limit_bytes).text);
        process.options.device_limit.kind = SIZE_AUTO;
        limit_bytes = limit_for(free_bytes, card_bytes);
    }
    uint64_t page_bytes = page_bytes_for(limit_bytes, granule_bytes);
    if (page_bytes > limit_bytes) {
        text_say(
            "a page of %s does not fit in the device limit of %s; everything will be on the host",
            text_size(page_bytes).text, text_size(limit_bytes).text);
    }
    process.pager.device_budgets[device].limit_bytes = limit_bytes;
    DEBUG("device %d: limit %s, pages of %s", device, text_size(limit_bytes).text,
          text_size(page_bytes).text);
    return pager_add_space(&process.pager, device, page_bytes, policies[process.options.policy]) !=
                   NULL
               ? NULL
               : "there is no memory or address space for the page table";
}

static bool any_device_is_managed(void) {
    for (int device = 0; device < MAX_DEVICES; device++) {
        if (devices[device].can_manage) {
            return true;
        }
    }
    return false;
}

static void manage_device(struct context *context) {
    int device = context->device;
    const char *failure = open_device(context);
    devices[device].can_manage = failure == NULL;
    if (failure != NULL && any_device_is_managed()) {
        text_say("%s; only observing device %d", failure, device);
    } else if (failure != NULL) {
        process_observe_only(failure);
    }
}

static void meet_device(struct context *context) {
    int device = context->device;
    devices[device].probed = true;
    if (process.run.card[0] == '\0') {
        REAL(cuDeviceGetName)(process.run.card, sizeof process.run.card - 1, device);
    }
    if (process_is_managing()) {
        manage_device(context);
    }
    size_t free_bytes = 0;
    size_t card_bytes = 0;
    if (REAL(cuMemGetInfo_v2)(&free_bytes, &card_bytes) == CUDA_SUCCESS) {
        devices[device].automatic_limit_bytes = automatic_limit(free_bytes, card_bytes);
    }
    devices[device].planning_limit_bytes = devices[device].can_manage
                                               ? process.pager.device_budgets[device].limit_bytes
                                               : limit_for(free_bytes, card_bytes);
}

void devices_count_in(int device) {
    process.run.limit_bytes += devices[device].planning_limit_bytes;
    process.run.largest_limit_bytes += devices[device].automatic_limit_bytes;
    devices[device].planning_limit_bytes = devices[device].automatic_limit_bytes = 0;
}

struct context *devices_known_context(CUcontext handle) {
    struct context *context = NULL;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    return context;
}

struct context *devices_any_context(int device) {
    struct context *context = NULL;
    LL_SEARCH_SCALAR(contexts, context, device, device);
    return context;
}

struct context *devices_find_context(CUcontext handle) {
    struct context *context = devices_known_context(handle);
    if (context != NULL || handle == NULL) {
        return context;
    }
    enum entry entry = devices_enter(handle);
    CUdevice device = 0;
    if (entry != ENTRY_FAILED && REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS &&
        device < MAX_DEVICES) {
        context = calloc(1, sizeof *context);
    }
    if (context != NULL) {
        context->handle = handle;
        context->device = device;
        LL_APPEND(contexts, context);
    }
    if (context != NULL && !devices[device].probed) {
        meet_device(context);
    } else if (context != NULL && devices[device].can_manage) {
        equip(context);
    }
    devices_leave(entry);
    return context;
}

struct context *devices_current_context(void) {
    CUcontext handle = NULL;
    return INSIST(REAL(cuCtxGetCurrent)(&handle)) == CUDA_SUCCESS ? devices_find_context(handle)
                                                                  : NULL;
}

void devices_remove_context(struct context *context) {
    LL_DELETE(contexts, context);
    free(context);
}

bool devices_grant_peer(int device, int peer) {
    if (peer == device || (devices[device].peers >> peer & 1) != 0) {
        return true;
    }
    devices[device].peers |= 1U << peer;
    const struct space *space = process.pager.spaces[device];
    for (uint32_t i = 0; space != NULL && i < space->pages.high_water; i++) {
        const struct page *page = &space->pages.table[i];
        if (page->mapped && frame_grant(NULL, 1U << peer, pages_address(&space->pages, page),
                                        space->pages.view.page_bytes) != CUDA_SUCCESS) {
            devices[device].peers &= ~(1U << peer);
            return false;
        }
    }
    return true;
}

CUresult devices_grant_all(int device, const CUmemAccessDesc *grants, size_t count) {
    for (size_t i = 0; grants != NULL && i < count; i++) {
        const CUmemLocation *location = &grants[i].location;
        if (location->type == CU_MEM_LOCATION_TYPE_DEVICE && (unsigned)location->id < MAX_DEVICES &&
            grants[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE &&
            !devices_grant_peer(device, location->id)) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}
