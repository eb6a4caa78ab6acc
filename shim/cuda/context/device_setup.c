#include "shim/cuda/context/device_setup.h"
#include "core/text.h"
#include "shim/cuda/context/backend.h"
#include "shim/cuda/context/limits.h"
#include "shim/cuda/device/host_frames.h"
#include "shim/profiler/profiler.h"

#define SMALLEST_PAGE_BYTES (2 * MIB)
#define LARGEST_PAGE_BYTES (32 * MIB)

enum { PAGES_WANTED = 1024, REMAPS_A_COPY = 4 };

/* Chooses the page size. Small pages move fewer unneeded bytes, so the size doubles only while the
 * limit would still hold PAGES_WANTED pages. Half as many pages are enough if a remap would
 * otherwise take more than 1 / REMAPS_A_COPY of the time to copy a page. `remap_bytes` is what PCIe
 * copies during one remap. MEMSHIM_PAGE_SIZE overrides the choice, but no page is smaller than the
 * driver's allocation granularity. */
static uint64_t page_bytes_for(uint64_t limit_bytes, uint64_t granule_bytes, uint64_t remap_bytes) {
    uint64_t page_bytes = SMALLEST_PAGE_BYTES;
    while (page_bytes < LARGEST_PAGE_BYTES &&
           (page_bytes < REMAPS_A_COPY * remap_bytes ? 1 : 2) * page_bytes * PAGES_WANTED <=
               limit_bytes) {
        page_bytes *= 2;
    }
    return MAX(size_resolve(process.options.page_size, 0, page_bytes), granule_bytes);
}

static bool any_device_is_managed(void) {
    for (int device = 0; device < MAX_DEVICES; device++) {
        if (pager_manages(process.pager, device)) {
            return true;
        }
    }
    return false;
}

/* Adds the device to the pager. Returns NULL on success, or else why the device cannot be managed.
 * A context of the device must be current. */
static const char *open_device(int device, const struct probe_verdict *verdict) {
    if (verdict->failure[0] != '\0') {
        return verdict->failure;
    }
    devices[device].frame_kind = verdict->frames;
    devices[device].remaps_overlap = verdict->remaps_overlap;
    uint64_t granule_bytes = frame_kind_granule_bytes(&verdict->frames);
    struct card_memory card;
    if (granule_bytes == 0 ||
        REAL(cuMemGetInfo_v2)(&card.free_bytes, &card.total_bytes) != CUDA_SUCCESS) {
        return "the driver did not report its free memory or its allocation granularity";
    }
    if (!any_device_is_managed()) {
        host_frames_settle(card.total_bytes);
    }
    struct budget limits = limits_first(card);
    uint64_t limit_bytes = limits.limit_bytes;
    /* The page size never changes, so allow for the limit growing when another program exits. */
    uint64_t page_bytes = page_bytes_for(MAX(limit_bytes, limits.most_bytes / 2), granule_bytes,
                                         verdict->remap_bytes);
    if (page_bytes > budget_most_bytes(&limits)) {
        text_say("a page of %s does not fit in the device limit of %s, so every page will be in "
                 "host memory. Raise MEMSHIM_DEVICE_LIMIT or lower MEMSHIM_PAGE_SIZE",
                 text_size(page_bytes).text, text_size(limit_bytes).text);
    }
    DEBUG("device %d: limit %s, pages of %s, remaps %s running kernels", device,
          text_size(limit_bytes).text, text_size(page_bytes).text,
          verdict->remaps_overlap ? "do not wait for" : "may wait for");
    if (!verdict->can_digest && process.options.verify == VERIFY_ON) {
        text_say("the driver cannot run memshim's digest kernel on device %d, so MEMSHIM_VERIFY=on "
                 "checks nothing on that device. Try a newer driver",
                 device);
    }
    return pager_add_device(
               process.pager, device, limits, page_bytes, policies[process.options.policy],
               (struct card_traits){verdict->can_digest, verdict->in_place_ns_per_byte})
               ? NULL
               : "there is no memory or address space for the page table";
}

static void manage_device(int device, const struct probe_verdict *verdict) {
    const char *failure = open_device(device, verdict);
    if (failure != NULL && any_device_is_managed()) {
        text_say("%s; only observing device %d", failure, device);
    } else if (failure != NULL) {
        profiler_observe_only(failure);
    }
}

void device_setup_run(int device, const struct probe_verdict *verdict) {
    ASSERT_LOCKED();
    devices[device].is_set_up = true;
    devices[device].architecture = driver_architecture(device);
    profiler_note_card(device);
    pager_connect(process.pager, &backend, profiler_listeners());
    if (process_is_managing()) {
        manage_device(device, verdict);
    }
    struct card_memory card = {0};
    REAL(cuMemGetInfo_v2)(&card.free_bytes, &card.total_bytes);
    limits_plan(device, card);
}
