#include "core/profile/analysis/wording.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { ROLES_NAMED = 4, HOLDERS_NAMED = 3 };
/* The host limit to suggest, in percent of RAM. More would leave the program and the system
 * too little memory. */
enum { ROOMY_PERCENT = 80 };

__attribute__((format(printf, 2, 3))) static void append(struct sentence *sentence,
                                                         const char *format, ...) {
    size_t used = strlen(sentence->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence->text + used, sizeof sentence->text - used, format, arguments);
    va_end(arguments);
}

struct sentence wording_shortage(const struct run *run) {
    struct sentence sentence = {""};
    const struct budget host = pager_host_budget(run->pager);
    append(&sentence, "%s was asked for, and ", text_size(run->shortage.asked_bytes).text);
    if (run->shortage.spent == SPENT_HOST_LIMIT) {
        append(&sentence,
               "the limits of %s on the device and %s on the host (MEMSHIM_HOST_LIMIT) "
               "had no room for it",
               text_size(run->limit_bytes).text, text_size(host.limit_bytes).text);
    } else if (run->shortage.spent == SPENT_HOST_MEMORY) {
        append(&sentence,
               "the system or the cgroup would pin no more host memory after %s, below the limit "
               "of %s",
               text_size(host.peak_bytes).text, text_size(host.limit_bytes).text);
    } else if (run->shortage.spent == SPENT_BY_RANKS) {
        append(&sentence,
               "this rank had pinned %s, and the other ranks on the machine had the rest of the "
               "host memory that they share",
               text_size(host.peak_bytes).text);
    } else if (wording_blames_jax(run)) {
        append(&sentence, "the card had no room for more of JAX's arena, which is not offloaded");
    } else {
        append(&sentence, "the card had no room for it, and it could not be offloaded");
    }
    if (run->elsewhere_bytes > 0) {
        append(&sentence, "; other programs and the driver hold %s of the card",
               text_size(run->elsewhere_bytes).text);
    }
    return sentence;
}

/* The allocation that failed is seldom the job's last, so its size does not show what limit would
 * be enough. ROOMY_PERCENT of RAM is suggested only in place of auto or a smaller percentage, since
 * it might be less than a limit that was given in bytes. */
struct sentence wording_host_remedy(const struct run *run) {
    struct sentence sentence = {""};
    struct size asked = run->options->host_limit;
    uint64_t limit_bytes = pager_host_budget(run->pager).limit_bytes;
    append(&sentence,
           "memshim cannot know how much the rest of the job needs, only that it is more than %s. ",
           text_size(run->shortage.spent == SPENT_BY_RANKS
                         ? pager_host_budget(run->pager).peak_bytes
                         : limit_bytes)
               .text);
    if (asked.kind == SIZE_AUTO || (asked.kind == SIZE_PERCENT && asked.percent < ROOMY_PERCENT &&
                                    run->shortage.spent != SPENT_BY_RANKS)) {
        append(&sentence,
               "Raise the limit as far as RAM allows, as with MEMSHIM_HOST_LIMIT=%d%%, since only "
               "what "
               "is needed gets pinned",
               ROOMY_PERCENT);
    } else if (asked.kind == SIZE_PERCENT || run->shortage.spent == SPENT_BY_RANKS ||
               limit_bytes < asked.bytes) {
        append(&sentence,
               "The job already has most of the RAM that the machine or the cgroup allows, "
               "so it needs more RAM or must be made smaller");
    } else {
        uint64_t unit_bytes = limit_bytes >= GIB ? GIB : MIB;
        append(&sentence,
               "Raise the limit as far as RAM allows, since only what is needed gets pinned. "
               "MEMSHIM_HOST_LIMIT=%" PRIu64 "%s would double the limit",
               ROUND_UP(2 * MAX(limit_bytes, 1), unit_bytes) / unit_bytes,
               unit_bytes == GIB ? "GiB" : "MiB");
    }
    return sentence;
}

struct sentence wording_roles(const struct snapshot *snapshot, const struct findings *findings) {
    struct sentence sentence = {""};
    struct snapshot rest = findings_as_shown(findings, snapshot);
    for (int named = 0; named < ROLES_NAMED; named++) {
        enum role largest = 0;
        for (enum role role = 0; role < ROLES; role++) {
            largest = rest.bytes[role] > rest.bytes[largest] ? role : largest;
        }
        if (rest.bytes[largest] > 0) {
            append(&sentence, "%s%s %s", named > 0 ? ", " : "", role_words[largest],
                   text_size(rest.bytes[largest]).text);
        }
        rest.bytes[largest] = 0;
    }
    return sentence;
}

struct sentence wording_holders(const struct run *run, const struct findings *findings) {
    const struct snapshot *then = &run->profile->buffers.moments[MOMENT_OUT_OF_MEMORY];
    struct sentence roles = wording_roles(then, findings);
    struct sentence sentence = {""};
    append(
        &sentence, "%s was held",
        text_size(then->buffer_bytes + then->bytes[ROLE_IDLE_CACHE] + then->bytes[ROLE_UNMANAGED])
            .text);
    append(&sentence, "%s%s", roles.text[0] != '\0' ? ": " : "", roles.text);
    for (size_t i = 0; i < MIN(run->shortage.holder_count, HOLDERS_NAMED); i++) {
        const struct source_line *line = &run->shortage.holders[i]->place.line;
        if (line->file[0] != '\0') {
            append(&sentence, "; %s from %.60s:%u", text_size(run->shortage.held_bytes[i]).text,
                   basename(line->file), line->line);
        }
    }
    return sentence;
}

struct sentence wording_cost(const struct findings *findings) {
    const struct offload_cost *cost = &findings->cost;
    struct sentence sentence = {""};
    int link_percent = (int)(100 * cost->step_link_share);
    append(&sentence, "offload took %d%% of %s", (int)(100 * cost->step_lost_share + 0.5),
           cost->is_steady ? "a steady step" : "the time, warm-up included");
    if (cost->bottleneck == BOUND_BY_LINK) {
        append(&sentence,
               "; the job is bound by PCIe, which is busy for %d%% of that time: the job computes "
               "too little to hide the transfer of the bytes over the limit",
               link_percent);
    } else if (cost->bottleneck == BOUND_BY_BURSTS) {
        append(&sentence,
               "; the job is bound by PCIe in bursts: PCIe is busy for only %d%% of that time, but "
               "near the peak tensors are needed faster than they can move",
               link_percent);
    } else if (cost->bottleneck == BOUND_BY_NO_OVERLAP) {
        append(&sentence,
               "; the job is bound by PCIe, since tensors cannot move while its kernels run");
    }
    return sentence;
}

struct sentence wording_steps(const struct findings *findings) {
    const struct steady_step *steady = &findings->steady;
    struct sentence sentence = {""};
    append(&sentence, "a steady step takes %s", text_time(steady->step_ns).text);
    if (findings_steady_speed(findings) > 0) {
        append(&sentence, ", %d%% of the speed on a large card",
               (int)(100 * findings_steady_speed(findings) + 0.5));
    }
    if (steady->warm_up_steps > 0) {
        append(&sentence, "; warm-up took %s, to step %ju of %ju",
               text_time((double)steady->warm_up_ns).text, (uintmax_t)steady->warm_up_steps,
               (uintmax_t)findings->steps);
    }
    return sentence;
}

struct sentence wording_mismatch(const struct explained_mismatch *mismatch) {
    struct sentence sentence = {""};
    append(&sentence, "verification failed: memory at %#" PRIx64 " %s", mismatch->found.start,
           mismatch->found.kind == MISMATCH_WRITTEN_IN_MOVE
               ? "was written while its page was moving"
               : "came back from the host with different contents");
    if (mismatch->tensor_bytes > 0) {
        append(&sentence, ". It is in the %s tensor or buffer at %#" PRIx64 " (%s",
               text_size(mismatch->tensor_bytes).text, mismatch->tensor_start,
               role_words[mismatch->role]);
        const struct source_line *line =
            mismatch->site != NULL ? &mismatch->site->place.line : NULL;
        if (line != NULL && line->file[0] != '\0') {
            append(&sentence, ", from %.60s:%u", basename(line->file), line->line);
        }
        append(&sentence, ")");
    }
    append(&sentence, ". Kernels that ran meanwhile: %s", mismatch->names[0] == NULL ? "none" : "");
    for (size_t i = 0; i < MISMATCH_KERNELS && mismatch->names[i] != NULL; i++) {
        append(&sentence, "%s%.60s", i > 0 ? ", " : "", mismatch->shown[i].text);
    }
    return sentence;
}
