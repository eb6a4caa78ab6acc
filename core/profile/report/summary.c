#include "core/profile/report/summary.h"
#include "core/kernels/verdict.h"
#include "core/profile/advice/advice.h"
#include "core/profile/analysis/wording.h"
#include "core/text.h"

#include <inttypes.h>

/* One out-of-memory error in PyTorch takes two refusals, since PyTorch retries after emptying its
 * cache. */
enum { REFUSALS_OF_ONE_ERROR = 2 };
/* The advice on the out-of-memory error itself, and three changes. */
enum { MOST_SAID_AFTER_SHORTAGE = 4 };
/* If a job loses more than this share of its speed, its best advice is printed at any priority. */
#define COSTLY_LOST_SHARE 0.2

static void say_spent(const struct run *run, const struct findings *findings) {
    text_say("out of memory: %s", wording_shortage(run).text);
    text_say("%s", wording_holders(run, findings).text);
}

void summary_say_shortage(const struct run *run) {
    say_spent(run, findings_of(run));
    if (run_spent_host_limit(run)) {
        text_say("%s", wording_host_remedy(run).text);
    } else if (wording_blames_jax(run)) {
        text_say(WORDING_JAX_REMEDY);
    }
}

static void say_verification(const struct run *run, const struct pager_statistics *totals) {
    if (run->mismatch.found.end != 0) {
        text_say("%s", run->warnings[WARNING_MISMATCH]);
        return;
    }
    uint64_t moved_bytes =
        totals->moved_bytes[TIER_HOST] + totals->moved_bytes[TIER_DEVICE] + totals->clean_bytes;
    text_say("verified %s of the %s that moved between the GPU and the host, and none was written "
             "during its move; %s "
             "came back from the host as it had left; %s of discarded memory was filled with NaNs",
             text_size(totals->verified.moved_bytes).text, text_size(moved_bytes).text,
             text_size(totals->verified.returned_bytes).text,
             text_size(totals->verified.poisoned_bytes).text);
}

static void say_blockers(const struct run *run, const struct pager_statistics *totals) {
    const struct blocker *first = &run->blockers[0];
    text_say("%" PRIu64 " of %" PRIu64 " launches kept moves from overlapping, most often %s%s%s",
             totals->unbounded_launches, totals->pressured_launches, first->shown.text,
             first->reason != NULL ? ", which " : "", first->reason ?: "");
    for (size_t i = 0; i < RUN_BLOCKERS; i++) {
        if (strcmp(run->blockers[i].reason ?: "", NO_DISASSEMBLER_REASON) == 0) {
            text_say("compiled kernels cannot be vetted without nvdisasm. " DISASSEMBLER_ADVICE);
            return;
        }
    }
}

static void say_item(const struct advice *advice) {
    text_say("advice: %s. %s", advice->title, advice->change);
}

/* A job that ran out of memory may need more than one change, so the best few are printed.
 * Otherwise only the best change is printed, and only if it has high priority or offload is costly.
 * If that change would alter the job's results, the best change that would not is printed too. */
static void say_advice(const struct run *run, const struct findings *findings) {
    const struct advice_list *list = advice_for(run, findings);
    if (run_died_of_shortage(run)) {
        for (size_t i = 0; i < MIN(list->count, MOST_SAID_AFTER_SHORTAGE); i++) {
            say_item(&list->items[i]);
        }
        return;
    }
    if (list->count == 0 || (list->items[0].priority != PRIORITY_HIGH &&
                             findings->cost.step_lost_share <= COSTLY_LOST_SHARE)) {
        return;
    }
    say_item(&list->items[0]);
    for (size_t i = 1; list->items[0].alters_results && i < list->count; i++) {
        if (!list->items[i].alters_results && list->items[i].cards_to_get == 0 &&
            list->items[i].priority != PRIORITY_LOW &&
            (list->items[i].saved_ns > 0 || list->items[i].saved_traffic_bytes > 0)) {
            say_item(&list->items[i]);
            return;
        }
    }
}

void summary_say(const struct run *run, const char *path) {
    const struct findings *findings = findings_of(run);
    const struct pager_statistics totals = findings->totals;
    if (findings->steady.step_ns > 0) {
        text_say("%s", wording_steps(findings).text);
    }
    text_say("peak %s allocated; at most %s on the device and %s on the host%s",
             text_size(run->allocated.peak_bytes).text, text_size(totals.peak_device_bytes).text,
             text_size(totals.host.peak_bytes).text,
             run->simulated_profile != NULL ? " (simulated GPU)" : "");
    if (findings->roles.is_known[ROLE_PARAMETER]) {
        text_say("at the peak: %s", wording_roles(&findings->peak, findings).text);
    }
    if (totals.moved_bytes[TIER_HOST] + totals.moved_bytes[TIER_DEVICE] + totals.skipped_bytes >
        0) {
        text_say("moved %s to the host and %s back; %s more held only freed or new tensors and "
                 "needed no copy",
                 text_size(totals.moved_bytes[TIER_HOST]).text,
                 text_size(totals.moved_bytes[TIER_DEVICE]).text,
                 text_size(totals.skipped_bytes).text);
    }
    if (run->options->verify == VERIFY_ON) {
        say_verification(run, &totals);
    }
    if (findings->cost.is_timed) {
        text_say("%s", wording_cost(findings).text);
    }
    if (run->blockers[0].launches > 0) {
        say_blockers(run, &totals);
    }
    if (totals.deadlines_passed > 0) {
        text_say(
            "%" PRIu64
            " waits for the GPU passed their deadline, so work used pages in host memory instead",
            totals.deadlines_passed);
    }
    if (run->out_of_memory_errors > REFUSALS_OF_ONE_ERROR && !run->shortage.was_survived) {
        say_spent(run, findings);
    }
    say_advice(run, findings);
    if (path != NULL) {
        text_say("to read the report: memshim report %s", path);
    }
}
