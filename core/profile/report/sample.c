#include "core/profile/report/sample.h"
#include "core/profile/analysis/wording.h"

#define SECOND_NS 1e9

struct offloaded {
    const struct buffers *buffers;
    struct snapshot bytes;
};

static void add_page(uint64_t start, uint64_t end, void *context) {
    struct offloaded *offloaded = context;
    for (struct buffer *buffer = buffers_from(offloaded->buffers, start);
         buffer != NULL && buffer->start < end; buffer = buffers_next(buffer)) {
        offloaded->bytes.bytes[buffer->role] += saturating_sub(
            MIN(end, buffer->start + buffer_own_bytes(buffer)), MAX(start, buffer->start));
    }
}

/* Writes the memory on one tier. Temporaries are counted as activations, since the role of a buffer
 * from the running step becomes known only later. */
static void write_side(struct json *json, const char *key, const struct findings *findings,
                       const struct snapshot *snapshot, uint64_t held_bytes, uint64_t limit_bytes) {
    struct snapshot shown = findings_as_shown(findings, snapshot);
    shown.bytes[ROLE_ACTIVATION] += shown.bytes[ROLE_TEMPORARY];
    json_open(json, key, '{');
    json_number(json, "held_bytes", held_bytes);
    json_number_if(json, "limit_bytes", limit_bytes, limit_bytes > 0);
    for (enum role role = 0; role < ROLES; role++) {
        if (role != ROLE_TEMPORARY && role != ROLE_IDLE_CACHE) {
            json_number_if(json, role_field(role).text, shown.bytes[role],
                           findings->roles.is_known[role]);
        }
    }
    json_close(json, '}');
}

static void write_memory(struct json *json, const struct run *run,
                         const struct findings *findings) {
    const struct pager_statistics *totals = &findings->totals;
    struct offloaded offloaded = {.buffers = &run->profile->buffers};
    struct snapshot on_card = profile_now(run->profile);
    pager_visit_offloaded(run->pager, add_page, &offloaded);
    for (enum role role = 0; role < ROLES; role++) {
        on_card.bytes[role] = saturating_sub(on_card.bytes[role], offloaded.bytes.bytes[role]);
    }
    on_card.bytes[ROLE_IDLE_CACHE] = 0;
    write_side(json, "device", findings, &on_card,
               totals->has_managed ? totals->held_bytes + run->unmanaged.used_bytes
                                   : run->allocated.used_bytes,
               totals->has_managed ? totals->limit_bytes : run->limit_bytes);
    write_side(json, "host", findings, &offloaded.bytes, totals->host.used_bytes,
               totals->has_managed ? totals->host.limit_bytes : 0);
}

/* The rates use the GPU's clock, which is read only while pages move. */
static void write_traffic(struct json *json, const struct run *run,
                          const struct pager_meters *before) {
    struct pager_meters now = pager_meters(run->pager);
    double span_ns = (double)saturating_sub(now.span_ns, before->span_ns);
    double per_second = span_ns > 0 ? SECOND_NS / span_ns : 0;
    json_open(json, "pcie", '{');
    json_number(json, "bytes_to_device", now.moved_bytes[TIER_DEVICE]);
    json_number(json, "bytes_to_host", now.moved_bytes[TIER_HOST]);
    json_number(json, "to_device_bytes_per_second",
                (uint64_t)(per_second * (double)(now.moved_bytes[TIER_DEVICE] -
                                                 before->moved_bytes[TIER_DEVICE])));
    json_number(json, "to_host_bytes_per_second",
                (uint64_t)(per_second *
                           (double)(now.moved_bytes[TIER_HOST] - before->moved_bytes[TIER_HOST])));
    json_close(json, '}');
}

static void write_steps(struct json *json, const struct run *run, const struct findings *findings) {
    double speed = findings_steady_speed(findings);
    json_open(json, "steps", '{');
    json_number(json, "count", profile_step_count(run->profile).steps);
    json_seconds(json, "steady_seconds", findings->steady.step_ns);
    json_ratio(json, "steady_speed", speed, speed > 0);
    json_open(json, "latest_seconds", '[');
    for (uint64_t ago = SAMPLE_STEPS; ago-- > 0;) {
        if (step_times_ago(&run->step_times, ago) > 0) {
            json_seconds(json, NULL, step_times_ago(&run->step_times, ago));
        }
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_stall(struct json *json, const struct run *run, const struct findings *findings) {
    if (!findings->cost.is_timed) {
        json_text(json, "stall", NULL);
        return;
    }
    bool is_blocked =
        findings->cost.bottleneck == BOUND_BY_NO_OVERLAP && run->blockers[0].launches > 0;
    json_open(json, "stall", '{');
    json_ratio(json, "share", findings->cost.step_lost_share, 1);
    json_text(json, "cause", bottleneck_keys[findings->cost.bottleneck]);
    json_text(json, "explanation", wording_cost(findings).text);
    json_text(json, "kernel", is_blocked ? run->blockers[0].shown.text : NULL);
    json_close(json, '}');
}

void sample_write(struct json *json, const struct run *run, const struct pager_meters *before,
                  uint64_t unix_ns) {
    const struct findings *findings = findings_in_brief(run);
    json_open(json, NULL, '{');
    json_number(json, "pid", (uint64_t)run->pid);
    json_number(json, "rank", (uint64_t)run->rank);
    json_text(json, "card", run->card[0] != '\0' ? run->card : NULL);
    json_bool(json, "simulated", run->simulated_profile != NULL);
    json_seconds(json, "sampled_at", (double)unix_ns);
    write_memory(json, run, findings);
    write_traffic(json, run, before);
    write_steps(json, run, findings);
    write_stall(json, run, findings);
    json_close(json, '}');
}
