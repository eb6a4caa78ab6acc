#include "shim/cuda/device/host_frames.h"
#include "core/text.h"
#include "shim/process/host.h"
#include "shim/process/ledger.h"

#include <poll.h>

/* A host limit that is not a fixed size may grow while the job runs, up to this many times the
 * card's memory. The pager sizes its tables for that maximum. */
enum { GROWTH_CARDS = 4 };

/* The cgroup's free memory is read again each time that this many more bytes have been pinned. */
#define CGROUP_STRIDE_BYTES (64 * MIB)

static uint64_t cgroup_bytes; /* the cgroup's limit; UINT64_MAX if none is enforced */
/* The total that may be pinned before the cgroup is read again. */
static uint64_t cgroup_allows_bytes;

/* A rank that is short of host memory waits this long for the other ranks to unpin some. Each rank
 * checks for such a request once a second. */
#define RANKS_WAIT_NS (3000 * MILLISECOND_NS)
enum { RANKS_POLL_MS = 100 };

static bool has_ranks;            /* other ranks of the job are on this machine */
static bool ranks_refused;        /* the other ranks left too little for the latest claim */
static uint64_t recently_claimed; /* the largest claim since host_frames_share last ran */

static bool gives_frames(int node) {
    for (const struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        for (size_t i = 0; i < device->frame_kind.host_count; i++) {
            CUmemLocation location = device->frame_kind.hosts[i].properties.location;
            if (location.type == CU_MEM_LOCATION_TYPE_HOST || location.id == node) {
                return true;
            }
        }
    }
    return false;
}

/* Returns the memory of the NUMA nodes that host frames can come from. Returns all of RAM before
 * any device has been probed, and if Linux does not report NUMA nodes. */
static uint64_t reachable_bytes(void) {
    int nodes[HOST_MOST_NODES];
    uint64_t bytes = 0;
    for (size_t i = host_nodes(nodes); i-- > 0;) {
        bytes += gives_frames(nodes[i]) ? host_node_bytes(nodes[i]) : 0;
    }
    uint64_t ram_bytes = host_ram_bytes();
    return bytes != 0 ? MIN(bytes, ram_bytes) : ram_bytes;
}

/* Returns MEMSHIM_HOST_LIMIT in bytes, before the cgroup's limit is applied. */
static uint64_t asked_bytes(void) {
    uint64_t reachable = reachable_bytes();
    uint64_t ram_bytes = host_ram_bytes();
    return size_resolve(process.options.host_limit, MIN(ram_bytes, cgroup_bytes),
                        host_default_limit_bytes(MIN(reachable, cgroup_bytes)));
}

uint64_t host_frames_limit_bytes(void) {
    ASSERT_LOCKED();
    uint64_t bytes = asked_bytes();
    return MIN(bytes, cgroup_bytes);
}

void host_frames_start(void) {
    ASSERT_LOCKED();
    cgroup_bytes =
        process.options.cgroup == CGROUP_KEEP ? host_own_cgroup().limit_bytes : UINT64_MAX;
    uint64_t ram_bytes = host_ram_bytes();
    uint64_t default_bytes = host_default_limit_bytes(MIN(ram_bytes, cgroup_bytes));
    uint64_t limit_bytes = host_frames_limit_bytes();
    if (limit_bytes < asked_bytes() && limit_bytes == cgroup_bytes) {
        text_say("MEMSHIM_HOST_LIMIT of %s is more than the cgroup allows this process; keeping to "
                 "%s, unless MEMSHIM_CGROUP=ignore",
                 text_size(asked_bytes()).text, text_size(limit_bytes).text);
    } else if (limit_bytes > default_bytes && process.options.host_limit.kind != SIZE_AUTO) {
        text_say("MEMSHIM_HOST_LIMIT of %s is above the default of %s, and this process can use "
                 "only %s of RAM in total. Lower the limit if the machine runs short of RAM",
                 text_size(limit_bytes).text, text_size(default_bytes).text,
                 text_size(MIN(ram_bytes, cgroup_bytes)).text);
    }
    pager_set_host_limit(process.pager, limit_bytes, 0);
    has_ranks = host_local_ranks() > 1;
    if (has_ranks) {
        ledger_open();
    }
}

/* The host memory that the ranks may pin in total. A limit that the user has set applies to each
 * rank, and the total then leaves a tenth of RAM to the system. A limit above the machine's RAM is
 * taken to mean that the reported RAM is wrong, so only the cgroup then limits the total. */
static uint64_t allowance_bytes(void) {
    uint64_t limit_bytes = pager_host_budget(process.pager).limit_bytes;
    uint64_t ram_bytes = host_ram_bytes();
    uint64_t bytes = process.options.host_limit.kind == SIZE_AUTO ? limit_bytes
                     : limit_bytes <= ram_bytes ? MAX(limit_bytes, ram_bytes / 10 * 9)
                                                : UINT64_MAX / 2;
    return cgroup_bytes != UINT64_MAX ? MIN(bytes, host_own_cgroup().room_bytes) : bytes;
}

void host_frames_settle(uint64_t card_bytes) {
    ASSERT_LOCKED();
    pager_set_host_limit(process.pager, host_frames_limit_bytes(),
                         process.options.host_limit.kind == SIZE_BYTES ? 0
                                                                       : GROWTH_CARDS * card_bytes);
    if (has_ranks) {
        pager_set_host_part(process.pager, allowance_bytes() / (uint64_t)host_local_ranks());
    }
}

bool host_frames_claim(uint64_t size_bytes) {
    ASSERT_LOCKED();
    if (!has_ranks) {
        return true;
    }
    ranks_refused = size_bytes > ledger_own_bytes() && !ledger_raise(size_bytes, allowance_bytes());
    recently_claimed = ranks_refused ? recently_claimed : MAX(recently_claimed, size_bytes);
    return !ranks_refused;
}

uint64_t host_frames_equal_part(uint64_t limit_bytes) {
    return process.options.host_limit.kind == SIZE_AUTO ? limit_bytes / (uint64_t)host_local_ranks()
                                                        : limit_bytes;
}

bool host_frames_are_other_ranks(void) {
    ASSERT_LOCKED();
    return ranks_refused;
}

bool host_frames_await_ranks_unlocking(uint64_t *since_ns, bool is_short) {
    ASSERT_LOCKED();
    uint64_t now_ns = is_short && ranks_refused ? process_now_ns() : 0;
    bool waits = now_ns != 0 && (*since_ns == 0 || now_ns - *since_ns < RANKS_WAIT_NS);
    if (waits || *since_ns != 0) {
        ledger_set_short(waits);
    }
    if (waits) {
        *since_ns = *since_ns ?: now_ns;
        process_unlock();
        poll(NULL, 0, RANKS_POLL_MS);
        process_lock();
    }
    return waits;
}

/* A claim that was made in the last second is kept, since it may be for memory that is about to be
 * mapped. */
void host_frames_share(uint64_t unmapped_bytes) {
    ASSERT_LOCKED();
    if (!has_ranks) {
        return;
    }
    if (ledger_is_other_short()) {
        pager_release_unused_host(process.pager);
    }
    struct budget budget = pager_host_budget(process.pager);
    ledger_lower(MAX(budget.used_bytes + budget.reserved_bytes + unmapped_bytes, recently_claimed));
    recently_claimed = 0;
}

/* With several ranks this check is skipped, because the shared allowance keeps
 * within the cgroup. */
static bool fits_in_cgroup(uint64_t size_bytes) {
    uint64_t wanted_bytes = pager_host_budget(process.pager).used_bytes + size_bytes;
    bool is_enforced = cgroup_bytes != UINT64_MAX && !has_ranks;
    if (is_enforced && wanted_bytes > cgroup_allows_bytes) {
        uint64_t room_bytes = host_own_cgroup().room_bytes;
        cgroup_allows_bytes = MIN(room_bytes, wanted_bytes + CGROUP_STRIDE_BYTES);
    }
    return !is_enforced || wanted_bytes <= cgroup_allows_bytes;
}

/* The search starts at the place that gave the last frame, because asking a full node is slow. */
CUresult host_frames_create(struct device *device, uint64_t size_bytes,
                            struct frame_handle *handle) {
    ASSERT_LOCKED();
    const struct frame_kind *kind = &device->frame_kind;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t tries = fits_in_cgroup(size_bytes) ? kind->host_count : 0; tries > 0; tries--) {
        const struct frame_place *place = &kind->hosts[device->host_place];
        CUmemGenericAllocationHandle id = 0;
        result = REAL(cuMemCreate)(&id, size_bytes, &place->properties, 0);
        if (result == CUDA_SUCCESS) {
            *handle = (struct frame_handle){id, place};
            break;
        }
        device->host_place = (device->host_place + 1) % kind->host_count;
    }
    return result;
}

void host_frames_retry_places(void) {
    ASSERT_LOCKED();
    cgroup_allows_bytes = 0;
    for (struct device *device = devices; device < devices + MAX_DEVICES; device++) {
        device->host_place = 0;
    }
}
