/* Work is timed when something first waits for it or polls it, which is not the order in which the
 * work would start. Each engine therefore keeps the spans in which it is busy, and work that is
 * timed later fills the idle time between them. */
#include "work/engine.h"
#include "memory/ranges.h"

enum { KEPT_SPANS = 8192, KERNEL_OVERHEAD_NS = 3000 };

static struct ranges cores[MAX_DEVICES];
static struct ranges pcie[MAX_DEVICES][DIRECTIONS];

/* Advances `*start_ns` to the first idle moment at or after it. Returns the end of that idle
 * span. */
static uint64_t find_gap(const struct ranges *spans, uint64_t *start_ns) {
    uint64_t end_ns = UINT64_MAX;
    while (ranges_get(spans, *start_ns, &end_ns) != 0) {
        *start_ns = end_ns;
        end_ns = UINT64_MAX;
    }
    return end_ns;
}

/* To bound the number of spans, the oldest half are merged into one when there are too many. */
static void mark_busy(struct ranges *spans, uint64_t start_ns, uint64_t end_ns) {
    ranges_set(spans, start_ns, end_ns, 1);
    if (spans->count > KEPT_SPANS) {
        uint64_t until_ns = 0;
        for (int i = 0; i < KEPT_SPANS / 2; i++) {
            until_ns = ranges_after(spans, until_ns)->end;
        }
        ranges_set(spans, 0, until_ns, 1);
    }
}

/* Takes `duration_ns` of idle time from `start_ns` on, in pieces if need be. Returns the end
 * time. */
static uint64_t occupy(struct ranges *spans, uint64_t start_ns, uint64_t duration_ns) {
    uint64_t time_ns = start_ns;
    while (duration_ns > 0) {
        uint64_t gap_end_ns = find_gap(spans, &time_ns);
        uint64_t taken_ns = MIN(gap_end_ns - time_ns, duration_ns);
        time_ns += taken_ns;
        duration_ns -= taken_ns;
    }
    mark_busy(spans, start_ns, time_ns);
    return time_ns;
}

static double duplex_share(enum direction direction) {
    const struct simgpu_profile *card = sim.config.profile;
    return direction == TO_HOST ? card->duplex_share_to_host : card->duplex_share_to_device;
}

/* While both directions are busy, each runs at its duplex share of the full rate. A transfer that
 * has already been timed in the other direction cannot be slowed afterwards. The time that it
 * should have lost is added after its end, and delays the next transfer in that direction. */
uint64_t engine_carry(int device, enum direction direction, uint64_t start_ns, uint64_t bytes) {
    const struct simgpu_profile *card = sim.config.profile;
    struct ranges *own = &pcie[device][direction];
    struct ranges *other = &pcie[device][!direction];
    uint64_t time_ns = start_ns;
    for (double left_ns = (double)bytes / card->copy_gbps; left_ns >= 1;) {
        uint64_t end_ns = find_gap(own, &time_ns);
        bool is_duplex = ranges_get(other, time_ns, &end_ns) != 0;
        double share = is_duplex ? duplex_share(direction) : 1;
        uint64_t taken_ns = MIN(end_ns - time_ns, (uint64_t)(left_ns / share));
        double other_loss = is_duplex ? 1 - duplex_share(!direction) : 0;
        occupy(other, time_ns, (uint64_t)((double)taken_ns * other_loss));
        time_ns += taken_ns;
        left_ns -= (double)taken_ns * share;
    }
    mark_busy(own, start_ns, time_ns);
    return time_ns;
}

double engine_compute_ns(struct kernel_cost cost) {
    const struct simgpu_profile *card = sim.config.profile;
    double arithmetic_ns = cost.flops / (card->tflops * 1000);
    double memory_ns = (double)cost.device_bytes / card->memory_gbps;
    return MAX(arithmetic_ns, memory_ns) + KERNEL_OVERHEAD_NS;
}

/* In-place accesses to host memory compete with copies for PCIe, and the cores stay busy until
 * those accesses finish. */
uint64_t engine_run_kernel(int device, uint64_t start_ns, struct kernel_cost cost) {
    const struct simgpu_profile *card = sim.config.profile;
    uint64_t host_bytes = cost.host_bytes[TO_HOST] + cost.host_bytes[TO_DEVICE];
    double pcie_ns = (double)host_bytes / card->in_place_gbps;
    find_gap(&cores[device], &start_ns);
    for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
        uint64_t end_ns = engine_carry(device, direction, start_ns, cost.host_bytes[direction]);
        pcie_ns = MAX(pcie_ns, (double)(end_ns - start_ns));
    }
    sim.stats.bytes_in_place += host_bytes;
    return occupy(&cores[device], start_ns, (uint64_t)(engine_compute_ns(cost) + pcie_ns));
}
