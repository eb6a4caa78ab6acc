#include "core/pager/measure/pace.h"

#include <stdlib.h>

/* A move makes two remaps, and only one is timed. The untimed remap takes the frame from another
 * page, or gives that page a frame. */
enum { REMAPS_PER_MOVE = 2 };

static int compare_times(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void add_sample(struct samples *samples, float page_ns) {
    samples->page_ns[samples->count++ % PACE_SAMPLES] = page_ns;
}

/* Returns the samples' quantile at `share` (0 for the minimum, 0.5 for the median), or `otherwise`
 * if there are no samples. */
static float quantile(struct samples samples, float share, float otherwise) {
    size_t count = MIN(samples.count, PACE_SAMPLES);
    qsort(samples.page_ns, count, sizeof *samples.page_ns, compare_times);
    return count > 0 ? samples.page_ns[(size_t)(share * (float)(count - 1))] : otherwise;
}

/* Other traffic can only lengthen a copy, so the cost of a copy alone is its shortest sample. The
 * other costs are medians. A cost that has no samples yet takes the value of a related cost. */
static void update_costs(struct pace *pace) {
    struct page_costs *costs = &pace->view->costs;
    float alone_ns[TIERS];
    float duplex_ns[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        duplex_ns[tier] = quantile(pace->duplex_copies[tier], 0.5F, 0);
        alone_ns[tier] = quantile(pace->copies[tier], 0, duplex_ns[tier]);
    }
    costs->fetch_ns = alone_ns[TIER_DEVICE] > 0 ? alone_ns[TIER_DEVICE] : alone_ns[TIER_HOST];
    costs->evict_ns = alone_ns[TIER_HOST] > 0 ? alone_ns[TIER_HOST] : costs->fetch_ns;
    costs->duplex_fetch_ns = MAX(duplex_ns[TIER_DEVICE], costs->fetch_ns);
    costs->duplex_evict_ns = MAX(duplex_ns[TIER_HOST], costs->evict_ns);
    costs->in_place_ns = quantile(pace->in_place, 0.5F, costs->fetch_ns);
}

static void share_among_launches(struct pace *pace, uint64_t last, float busy_ns) {
    uint64_t first = pace->timed_launch + 1;
    if (last - first >= LONGEST_STRETCH_LAUNCHES || history_launch(pace->history, first) == NULL) {
        return;
    }
    for (uint64_t time = first; time <= last; time++) {
        busy_ns -=
            history_launch(pace->history, time)->pages_in_place * pace->view->costs.in_place_ns;
    }
    busy_ns = MAX(busy_ns, 0);
    pace->compute_ns += busy_ns;
    for (uint64_t time = first; time <= last; time++) {
        history_launch(pace->history, time)->past.compute_ns = busy_ns / (float)(last - first + 1);
    }
}

void pace_see_span(struct pace *pace, const struct timed_span *span, uint64_t start_ns,
                   uint64_t duration_ns) {
    uint64_t page_bytes = pace->view->page_bytes;
    bool is_copy = span->kind == SPAN_COPY_TO_DEVICE || span->kind == SPAN_COPY_TO_HOST;
    if (span->kind == SPAN_STALL || span->kind == SPAN_UNBOUNDED_STALL) {
        uint64_t launch = span->notes[PACE_NOTE_LAUNCH];
        if (launch > pace->timed_launch && pace->timed_ns != 0) {
            share_among_launches(pace, launch, (float)saturating_sub(start_ns, pace->timed_ns));
        }
        pace->timed_launch = MAX(pace->timed_launch, launch);
        pace->timed_ns = MAX(pace->timed_ns, start_ns + duration_ns);
    } else if (span->kind == SPAN_REMAP) {
        float *mean_ns = &pace->view->costs.remap_ns;
        pace->remaps += pace->remaps < MEAN_REMAPS;
        *mean_ns += (REMAPS_PER_MOVE * (float)duration_ns - *mean_ns) / (float)pace->remaps;
    } else if ((is_copy || span->kind == SPAN_LAUNCH) && span->bytes >= page_bytes &&
               duration_ns > 0) {
        add_sample(!is_copy                           ? &pace->in_place
                   : span->notes[PACE_NOTE_IS_DUPLEX] ? &pace->duplex_copies[span->kind]
                                                      : &pace->copies[span->kind],
                   (float)duration_ns * (float)page_bytes / (float)span->bytes);
        update_costs(pace);
    }
}

void pace_follow_load(struct pace *pace, uint64_t fetched_bytes, float *load) {
    const struct policy_view *view = pace->view;
    if (view->period == 0 || view->now - pace->load_since.launch < view->period) {
        return;
    }
    double compute_ns = pace->compute_ns - pace->load_since.compute_ns;
    if (pace->load_since.launch != 0 && compute_ns > 0) {
        uint64_t fetches = (fetched_bytes - pace->load_since.fetched_bytes) / view->page_bytes;
        *load = (float)((double)fetches * view->costs.fetch_ns / compute_ns);
    }
    pace->load_since.launch = view->now;
    pace->load_since.fetched_bytes = fetched_bytes;
    pace->load_since.compute_ns = pace->compute_ns;
}

uint32_t pace_lead(struct pace *pace) {
    const struct policy_view *view = pace->view;
    float launch_ns = history_launch(pace->history, view->now)->past.compute_ns;
    pace->mean_launch_ns += (launch_ns - pace->mean_launch_ns) / SHORTEST_LEAD_LAUNCHES;
    if (view->period == 0) {
        return SHORTEST_LEAD_LAUNCHES;
    }
    float lead = LEAD_COPIES * view->costs.fetch_ns / (pace->mean_launch_ns + 1);
    return (uint32_t)MIN(MAX(lead, SHORTEST_LEAD_LAUNCHES), LONGEST_LEAD_LAUNCHES);
}
