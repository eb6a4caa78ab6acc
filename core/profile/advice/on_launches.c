/* Advice on how work is launched, so that pages can move while the work runs. */
#include "core/kernels/verdict.h"
#include "core/profile/advice/adviser.h"

#include <ctype.h>
#include <string.h>

/* Returns how often a graph was launched while the job did not fit. */
static uint64_t graph_launches(const struct run *run) {
    for (size_t i = 0; i < RUN_BLOCKERS && run->blockers[i].launches > 0; i++) {
        if (strcmp(run->blockers[i].name, "cuGraphLaunch") == 0) {
            return run->blockers[i].launches;
        }
    }
    return 0;
}

/* Unbounded work that is not a kernel is listed under the name of its driver function, such as
 * cuGraphLaunch, and has no code to vet. */
static bool is_kernel(const struct blocker *blocker) {
    return !(strncmp(blocker->name, "cu", 2) == 0 && isupper((unsigned char)blocker->name[2])) &&
           strchr(blocker->name, ' ') == NULL;
}

static enum priority priority_of(const struct adviser *adviser) {
    return adviser->findings->cost.bottleneck != BOUND_BY_NOTHING ? PRIORITY_HIGH : PRIORITY_MEDIUM;
}

/* The estimate assumes that without the graph the job would wait only for the minimum bytes that
 * must be fetched to the device. In training those are half of the minimum traffic. The other half
 * is evictions, which overlap the fetches. */
void advise_on_graph(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    const struct offload_cost *cost = &findings->cost;
    if (graph_launches(run) == 0 || adviser->usage <= 1 || !cost->is_timed ||
        cost->step_lost_share * WORTHWHILE_DIVISOR < 1) {
        return;
    }
    uint64_t least_bytes =
        findings_least_traffic(findings, run, findings->need_bytes, run->limit_bytes);
    double left_ns = (double)least_bytes / (findings->roles.kind == JOB_INFERENCE ? 1 : 2) /
                     cost->link_bytes_per_ns;
    /* A graph that reads each host byte only once loses no more time than moving those bytes
     * would. */
    if (cost->step_lost_ns < 1.5 * left_ns) {
        return;
    }
    struct advice *advice =
        adviser_add(adviser, "graph", "Run without the CUDA graph", priority_of(adviser));
    advice->saved_ns = MAX(adviser_lost_ns(adviser) - left_ns, 0);
    EVIDENCE(advice,
             "A CUDA graph was launched %" PRIu64
             " times with the job %s over its limit. No page can "
             "move while a graph runs, so its kernels cross PCIe at every use of a tensor that "
             "is on the host.",
             graph_launches(run), SIZE(findings->need_bytes - run->limit_bytes));
    CHANGE(advice, "Call the step's code directly instead of graph.replay(), and do not capture "
                   "the graph. With "
                   "torch.compile, use mode=\"default\" or \"max-autotune-no-cudagraphs\".");
}

/* Stalls before a graph cannot be distinguished from stalls before a kernel. So a job that launches
 * graphs while it does not fit gets only the advice on graphs, and not this advice. */
void advise_on_overlap(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    const struct offload_cost *cost = &findings->cost;
    double stalled_ns = (double)findings->totals.spans[SPAN_UNBOUNDED_STALL].duration_ns;
    const char *reason = run->blockers[0].reason;
    if (run->blockers[0].launches == 0 || !is_kernel(&run->blockers[0]) ||
        graph_launches(run) > 0 || strcmp(reason ?: "", PROVED_LATE_REASON) == 0 ||
        stalled_ns <= (double)findings->totals.span_ns / WORTHWHILE_DIVISOR) {
        return;
    }
    struct advice *advice =
        adviser_add(adviser, "overlap", "Let moves overlap your kernels", priority_of(adviser));
    /* The run's stalls include those of warm-up, so only their share carries over to a step. */
    if (cost->is_timed) {
        advice->saved_ns = adviser_lost_ns(adviser) * stalled_ns /
                           MAX(cost->stalled_ns + cost->in_place_ns, stalled_ns);
    }
    EVIDENCE(advice,
             "No page could move during %" PRIu64 " of %" PRIu64 " launches, and the GPU "
             "waited %s before those launches. Overlap can save at most that time.",
             adviser->findings->totals.unbounded_launches,
             adviser->findings->totals.pressured_launches, text_time(stalled_ns).text);
    if (run->options->overlap == OVERLAP_OFF) {
        CHANGE(advice, "Set MEMSHIM_OVERLAP=vetted.");
    } else if (reason != NULL) {
        CHANGE(advice, "%s %s. Run `memshim vet` on this report to check the other kernels.",
               run->blockers[0].shown.text, reason);
    } else {
        CHANGE(advice,
               "Run `memshim vet` on this report. It reads the code of %s and the other kernels "
               "that block moves, and prints a setting that lists the kernels that it proves safe.",
               run->blockers[0].shown.text);
    }
}
