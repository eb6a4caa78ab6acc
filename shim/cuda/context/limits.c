#include "shim/cuda/context/limits.h"

#include "core/text.h"
#include "shim/cuda/context/contexts.h"
#include "shim/cuda/device/host_frames.h"
#include "shim/cuda/device/pools.h"
#include "shim/profiler/profiler.h"

enum {
    /* A context alone takes less than the card's size divided by this, so more shows that another
     * program is using the card. */
    NEIGHBOUR_DIVISOR = 8,
    /* A job may use most of an automatic headroom if the job then fits, but the headroom divided by
     * this number always stays free. */
    KEPT_HEADROOM_DIVISOR = 32,
};

static struct {
    /* The program has allocated on the device, so the device's limits count in the report. */
    bool is_counted_in;
    /* The device's limit, and what an automatic limit would be, as far as they have not yet been
     * added to the report's totals. */
    uint64_t planning_bytes, automatic_bytes;
    /* The total memory that is reported to the program, or 0. It never changes once it is set. */
    uint64_t advertised_bytes;
} limits[MAX_DEVICES];

static bool is_automatic(void) {
    return process.options.device_limit.kind == SIZE_AUTO;
}

static uint64_t headroom_of(uint64_t card_bytes) {
    return size_resolve(process.options.headroom, card_bytes, MIN(GIB, card_bytes / 10));
}

static uint64_t automatic_limit(struct card_memory card) {
    return saturating_sub(card.free_bytes, headroom_of(card.total_bytes));
}

static uint64_t limit_for(struct card_memory card) {
    return size_resolve(process.options.device_limit, card.total_bytes, automatic_limit(card));
}

struct budget limits_first(struct card_memory card) {
    ASSERT_LOCKED();
    if (limit_for(card) > card.total_bytes) {
        text_say("MEMSHIM_DEVICE_LIMIT of %s is more than the card has; using the automatic limit, "
                 "which follows the card's free memory",
                 text_size(limit_for(card)).text);
        process.options.device_limit.kind = SIZE_AUTO;
    }
    return (struct budget){limit_for(card), .most_bytes = is_automatic() ? card.total_bytes : 0};
}

void limits_plan(int device, struct card_memory card) {
    ASSERT_LOCKED();
    limits[device].automatic_bytes = automatic_limit(card);
    limits[device].planning_bytes =
        pager_manages(process.pager, device)
            ? pager_device_facts(process.pager, device).budget.limit_bytes
            : limit_for(card);
}

void limits_count_in(int device) {
    ASSERT_LOCKED();
    profiler_count_limits(limits[device].planning_bytes, limits[device].automatic_bytes);
    limits[device].planning_bytes = limits[device].automatic_bytes = 0;
    limits[device].is_counted_in = true;
}

/* Passes a change in the limit on to the report. A decrease wraps around, modulo 2^64. */
static void change_reported_limits(int device, uint64_t change_bytes) {
    limits[device].planning_bytes += change_bytes;
    limits[device].automatic_bytes += change_bytes;
    if (limits[device].is_counted_in) {
        limits_count_in(device);
    }
}

/* Asks the driver for the card's free and total memory. Returns false if the device has no usable
 * context, or if the call fails or could invalidate a capture. */
static bool measure(int device, struct card_memory *card) {
    const struct context *context = contexts_oldest(device);
    enum entry entry = context != NULL && context->ending_thread == NULL
                           ? contexts_enter(context->handle)
                           : ENTRY_FAILED;
    bool is_measured = entry != ENTRY_FAILED && !process_may_ruin_capture() &&
                       REAL(cuMemGetInfo_v2)(&card->free_bytes, &card->total_bytes) == CUDA_SUCCESS;
    contexts_leave(entry);
    return is_measured;
}

/* Returns the memory that other programs and the driver hold, or 0 if that amount is too small to
 * show that another program is using the card. */
static uint64_t neighbours_bytes(struct card_memory card, uint64_t own_bytes) {
    uint64_t bytes = saturating_sub(card.total_bytes, card.free_bytes + own_bytes);
    return bytes > card.total_bytes / NEIGHBOUR_DIVISOR ? bytes : 0;
}

static void report_neighbours(int device, uint64_t elsewhere_bytes, uint64_t left_bytes) {
    profiler_note_neighbours(elsewhere_bytes);
    if (elsewhere_bytes > 0) {
        profiler_warn(WARNING_SHARED_CARD,
                      "other programs and the driver hold %s of device %d, which leaves this job "
                      "%s. Until they release memory, the rest of the job stays in host memory, "
                      "which is slow. Run nvidia-smi to see the programs",
                      text_size(elsewhere_bytes).text, device, text_size(left_bytes).text);
    }
}

/* The limit rises as soon as the card has more room. The headroom exists to absorb the driver's own
 * growth, so the limit falls only once more than half of the headroom has been used up. */
uint64_t limits_follow_card(int device, uint64_t wanted_bytes) {
    ASSERT_LOCKED();
    const struct device_facts facts = pager_device_facts(process.pager, device);
    uint64_t limit_bytes = facts.budget.limit_bytes;
    struct card_memory card;
    if (!measure(device, &card)) {
        return limit_bytes;
    }
    uint64_t room_bytes = MIN(facts.budget.used_bytes + card.free_bytes, card.total_bytes);
    uint64_t headroom_bytes = headroom_of(card.total_bytes);
    if (limit_bytes + headroom_bytes < room_bytes ||
        limit_bytes + headroom_bytes / 2 > room_bytes) {
        limit_bytes = saturating_sub(room_bytes, headroom_bytes);
    }
    if (facts.overflows) {
        report_neighbours(device, neighbours_bytes(card, facts.budget.used_bytes), limit_bytes);
    } else {
        bool may_borrow = process.options.headroom.kind == SIZE_AUTO &&
                          wanted_bytes + headroom_bytes / KEPT_HEADROOM_DIVISOR <= room_bytes;
        uint64_t fitting_bytes =
            may_borrow ? MAX(wanted_bytes, facts.budget.used_bytes) : facts.budget.used_bytes;
        limit_bytes = MAX(limit_bytes, MIN(fitting_bytes, card.total_bytes));
        profiler_note_neighbours(neighbours_bytes(card, facts.budget.used_bytes));
    }
    change_reported_limits(device, limit_bytes - facts.budget.limit_bytes);
    return limit_bytes;
}

bool limits_blame_neighbours(int device) {
    ASSERT_LOCKED();
    const struct device_facts facts = pager_device_facts(process.pager, device);
    struct card_memory card;
    uint64_t bytes = measure(device, &card) && card.free_bytes < 2 * facts.page_bytes
                         ? neighbours_bytes(card, facts.budget.used_bytes)
                         : 0;
    report_neighbours(device, bytes, facts.budget.used_bytes);
    return bytes > 0;
}

/* The free and total memory to report if the user has set a device limit, a headroom, or a value of
 * MEMSHIM_ADVERTISE other than auto. */
static struct card_memory figures_of_limits(int device, struct card_memory card) {
    bool is_managed = pager_manages(process.pager, device);
    bool is_combined = process.options.advertise == ADVERTISE_COMBINED;
    uint64_t host_bytes =
        is_combined ? host_frames_equal_part(pager_host_budget(process.pager).limit_bytes) : 0;
    if (limits[device].advertised_bytes == 0) {
        struct card_memory empty = {card.total_bytes, card.total_bytes};
        limits[device].advertised_bytes = MIN(limit_for(empty), card.total_bytes) + host_bytes;
    }
    struct card_memory told = {MIN(limit_for(card), card.free_bytes) + host_bytes,
                               limits[device].advertised_bytes};
    struct device_facts facts = pager_device_facts(process.pager, device);
    if (is_managed) {
        uint64_t charged_bytes = facts.budget.used_bytes - facts.held_bytes;
        told.free_bytes = MIN(saturating_sub(facts.budget.limit_bytes, charged_bytes),
                              facts.held_bytes + card.free_bytes) +
                          (is_combined ? MIN(facts.host_capacity_bytes, host_bytes) : 0);
    }
    told.free_bytes = saturating_sub(MIN(told.free_bytes, told.total_bytes), facts.allocated_bytes);
    return told;
}

/* Returns the figures that the driver would report if it had served the program's allocations. */
static struct card_memory figures_of_card(int device, struct card_memory card) {
    struct device_facts facts = pager_device_facts(process.pager, device);
    uint64_t room_bytes = MIN(card.free_bytes + facts.held_bytes, card.total_bytes);
    return (struct card_memory){saturating_sub(room_bytes, facts.allocated_bytes),
                                card.total_bytes};
}

/* PyTorch's stream-ordered allocator asserts that the memory it holds plus the free memory is
 * within the total. So once the stream-ordered pools hold more than the total, the total is raised
 * to match. Programs that use no such pools are not affected. */
struct card_memory limits_advertise(int device, struct card_memory card) {
    ASSERT_LOCKED();
    if (!pager_manages(process.pager, device) && devices[device].is_set_up) {
        return card;
    }
    bool is_default = process.options.advertise == ADVERTISE_AUTO && is_automatic() &&
                      process.options.headroom.kind == SIZE_AUTO;
    struct card_memory told =
        is_default ? figures_of_card(device, card) : figures_of_limits(device, card);
    if (process.options.advertise == ADVERTISE_AUTO) {
        told.total_bytes = MAX(told.total_bytes, pools_used_bytes(device));
    }
    return told;
}

/* A kernel needs its workspace on the device beside its operands, which are seldom smaller. So a
 * workspace of more than half of the limit would be used over PCIe, and is not worth trying. The
 * total rises too, for the assertion in PyTorch's stream-ordered allocator. */
struct card_memory limits_advertise_workspace(int device, struct card_memory told,
                                              uint64_t size_bytes) {
    ASSERT_LOCKED();
    const struct device_facts facts = pager_device_facts(process.pager, device);
    uint64_t granted_bytes = MIN(size_bytes, MIN(facts.budget.limit_bytes / 2, facts.unused_bytes));
    uint64_t added_bytes = facts.overflows ? saturating_sub(granted_bytes, told.free_bytes) : 0;
    return (struct card_memory){told.free_bytes + added_bytes, told.total_bytes + added_bytes};
}

uint64_t limits_room_beside_tensors(int device) {
    ASSERT_LOCKED();
    const struct device_facts facts = pager_device_facts(process.pager, device);
    struct card_memory card;
    if (facts.tensor_bytes == 0 || facts.overflows || !measure(device, &card)) {
        return UINT64_MAX;
    }
    uint64_t cached_bytes = saturating_sub(facts.allocated_bytes, facts.tensor_bytes);
    return limits_advertise(device, card).free_bytes + cached_bytes;
}
