/* Advice on memshim's own settings, and on an out-of-memory error. */
#include "core/profile/advice/adviser.h"
#include "core/profile/analysis/wording.h"

void advise_on_shortage(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    if (!run_died_of_shortage(run)) {
        return;
    }
    struct advice *advice =
        adviser_add(adviser, "out_of_memory", "The job ran out of memory", PRIORITY_HIGH);
    uint64_t asked_bytes = run->shortage.asked_bytes;
    EVIDENCE(advice, "%s. %s.", wording_shortage(run).text,
             wording_holders(run, adviser->findings).text);
    advice->saved_bytes = asked_bytes;
    const char *smaller = adviser->shapes->batch == 1 ? ""
                          : adviser->shapes->batch > 1
                              ? " Or halve the batch."
                              : " Or halve the batch, if it is more than one.";
    if (run_spent_host_limit(run)) {
        CHANGE(advice, "%s.%s", wording_host_remedy(run).text, smaller);
    } else if (!adviser->findings->totals.has_managed && run->observe_reason == NULL) {
        CHANGE(advice, "Set MEMSHIM_MODE=manage, so that what does not fit is offloaded.");
    } else if (wording_blames_jax(run)) {
        CHANGE(advice, WORDING_JAX_REMEDY);
    } else {
        CHANGE(advice, "Free %s of %s memory that other programs hold.%s", SIZE(asked_bytes),
               run->shortage.spent == SPENT_HOST_MEMORY ? "host" : "GPU", smaller);
    }
}

void advise_on_limit(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    /* The size of JAX's arena says nothing of what the job needs. */
    if (run->has_jax_arena) {
        return;
    }
    uint64_t spare_bytes = saturating_sub(run->largest_limit_bytes, run->limit_bytes);
    if (adviser->usage > 1 && spare_bytes > run->limit_bytes / WORTHWHILE_DIVISOR) {
        struct advice *advice = adviser_add(
            adviser, "device_limit", "Use more of the card",
            findings->need_bytes <= run->largest_limit_bytes ? PRIORITY_HIGH : PRIORITY_MEDIUM);
        advice->saved_bytes = MIN(spare_bytes, findings->need_bytes - run->limit_bytes);
        adviser_save_by_reaching(adviser, advice, findings->need_bytes, run->largest_limit_bytes);
        EVIDENCE(advice, "The device limit is %s, but the card had room for %s.",
                 SIZE(run->limit_bytes), SIZE(run->largest_limit_bytes));
        CHANGE(advice, "Set MEMSHIM_DEVICE_LIMIT=auto, unless another job needs the rest.");
    } else if (adviser->usage > MEDIUM_USAGE && !run_died_of_shortage(run)) {
        uint64_t target_bytes = (uint64_t)(MEDIUM_USAGE * (double)run->limit_bytes);
        bool is_over = adviser->usage > 1;
        struct advice *advice =
            adviser_add(adviser, "usage", is_over ? "Use a larger card" : "Little room is left",
                        is_over                       ? PRIORITY_LOW
                        : adviser->usage > HIGH_USAGE ? PRIORITY_HIGH
                                                      : PRIORITY_MEDIUM);
        advice->cards_to_get = is_over;
        advice->saved_bytes = findings->need_bytes - (is_over ? run->limit_bytes : target_bytes);
        adviser_save_by_reaching(adviser, advice, findings->need_bytes, findings->need_bytes);
        EVIDENCE(advice, "The peak of %s is %d%% of the limit of %s.", SIZE(findings->need_bytes),
                 percent(adviser->usage), SIZE(run->limit_bytes));
        CHANGE(advice,
               is_over ? "Run on a card with %s more, or follow the advice above."
                       : "Free %s before the batch or the sequence grows, or keep "
                         "MEMSHIM_MODE=manage so that memshim offloads whatever no longer fits.",
               SIZE(advice->saved_bytes));
    }
}

void advise_on_policy(const struct adviser *adviser) {
    const struct run *run = adviser->run;
    const struct findings *findings = adviser->findings;
    bool is_blind = run->options->tensors == TENSORS_OFF && run->tensors.peak_bytes > 0;
    uint64_t need_bytes = is_blind ? run->tensors.peak_bytes : findings->need_bytes;
    uint64_t least_bytes = findings_least_traffic(findings, run, need_bytes, run->limit_bytes);
    if (adviser->findings->totals.host.peak_bytes == 0 ||
        (!is_blind && run->options->policy == POLICY_PREDICT)) {
        return;
    }
    struct advice *advice =
        adviser_add(adviser, "policy", "Let memshim plan its moves", PRIORITY_HIGH);
    adviser_save_traffic(adviser, advice,
                         saturating_sub(findings->cost.traffic_bytes, least_bytes));
    if (run->options->policy == POLICY_SPILL) {
        advice->saved_bytes = adviser->findings->totals.host.peak_bytes;
        EVIDENCE(advice, "%s stays on the host, and crosses PCIe at every use.",
                 SIZE(advice->saved_bytes));
    } else {
        EVIDENCE(advice, "%s crosses PCIe in each step. The least possible is %s.",
                 SIZE(findings->cost.traffic_bytes), SIZE(least_bytes));
    }
    CHANGE(advice, "Set MEMSHIM_POLICY=predict and MEMSHIM_TENSORS=on.");
}
