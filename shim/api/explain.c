/* The functions of memshim.h that annotate the allocation profile (names, roles and steps), or that
 * read its results (statistics, advice and the report). */
#include "core/profile/advice/advice.h"
#include "core/profile/report/report.h"
#include "shim/api/errors.h"
#include "shim/profiler/blockers.h"
#include "shim/profiler/exit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

const char *memshim_version(void) {
    return MEMSHIM_VERSION;
}

memshim_status memshim_name(const void *address, const char *name, memshim_role role) {
    static const enum role roles[] = {[MEMSHIM_ROLE_PARAMETER] = ROLE_PARAMETER,
                                      [MEMSHIM_ROLE_GRADIENT] = ROLE_GRADIENT,
                                      [MEMSHIM_ROLE_OPTIMIZER] = ROLE_OPTIMIZER,
                                      [MEMSHIM_ROLE_ACTIVATION] = ROLE_ACTIVATION};
    REQUIRE(name != NULL, "the name must not be NULL");
    REQUIRE((size_t)role < COUNT(roles), "%d is not a memshim_role", role);
    REQUIRE_ACTIVE();
    process_lock();
    bool found = profile_name(record_run()->profile, (uint64_t)address, name);
    if (role != MEMSHIM_ROLE_INFERRED) {
        profile_declare(record_run()->profile, (uint64_t)address, roles[role]);
    }
    process_unlock();
    return found ? MEMSHIM_OK
                 : errors_fail(MEMSHIM_NOT_MANAGED, "%p is in no tensor or allocation on a GPU",
                               address);
}

memshim_status memshim_mark_step(void) {
    REQUIRE_ACTIVE();
    process_lock();
    profile_mark_step(record_run()->profile);
    run_end_step(record_run());
    process_unlock();
    return MEMSHIM_OK;
}

static uint64_t role_bytes(const struct findings *findings, enum role role) {
    return findings->roles.is_known[role] ? findings->roles.bytes[role] : MEMSHIM_UNKNOWN;
}

static uint64_t unless_zero(uint64_t value) {
    return value != 0 ? value : MEMSHIM_UNKNOWN;
}

memshim_status memshim_get_statistics(memshim_statistics *statistics) {
    REQUIRE(statistics != NULL, "the statistics must not be NULL");
    REQUIRE_ACTIVE();
    process_lock();
    const struct run *run = record_run();
    const struct findings *findings = findings_of(run);
    const struct pager_statistics *totals = &findings->totals;
    struct savings savings = report_savings(run, findings);
    *statistics = (memshim_statistics){
        .allocated_bytes = run->allocated.used_bytes,
        .device_bytes = totals->held_bytes + run->unmanaged.used_bytes,
        .host_bytes = run_meters(run).live_bytes[TIER_HOST],
        .device_limit_bytes = unless_zero(run->limit_bytes),
        .peak_allocated_bytes = run->allocated.peak_bytes,
        .peak_tensor_bytes = unless_zero(run->tensors.peak_bytes),
        .peak_device_bytes = totals->peak_device_bytes,
        .peak_host_bytes = totals->host.peak_bytes,
        .bytes_to_host = totals->moved_bytes[TIER_HOST],
        .bytes_to_device = totals->moved_bytes[TIER_DEVICE],
        .cache_hits = totals->hits,
        .cache_misses = totals->misses,
        .parameter_bytes = role_bytes(findings, ROLE_PARAMETER),
        .gradient_bytes = role_bytes(findings, ROLE_GRADIENT),
        .optimizer_bytes = role_bytes(findings, ROLE_OPTIMIZER),
        .activation_bytes = role_bytes(findings, ROLE_ACTIVATION),
        .steps = unless_zero(findings->steps),
        .checkpoint_count = savings.checkpoints,
        .offloaded_parameters_count = savings.offloaded_parameters,
        .saved_bytes = savings.bytes,
    };
    process_unlock();
    return MEMSHIM_OK;
}

memshim_status memshim_get_advice(memshim_advice *advice, size_t capacity, size_t *count) {
    REQUIRE(count != NULL && (advice != NULL || capacity == 0),
            "the advice and the count must not be NULL");
    REQUIRE_ACTIVE();
    process_lock();
    blockers_list(record_run()->blockers);
    const struct advice_list *list = advice_for(record_run(), findings_of(record_run()));
    *count = list->count;
    for (size_t i = 0; i < MIN(list->count, capacity); i++) {
        const struct advice *item = &list->items[i];
        advice[i] = (memshim_advice){.priority = (memshim_priority)item->priority,
                                     .saved_bytes = item->saved_bytes,
                                     .saved_traffic_bytes = item->saved_traffic_bytes,
                                     .saved_seconds = item->saved_ns / 1e9};
        snprintf(advice[i].id, sizeof advice->id, "%s", item->id);
        snprintf(advice[i].title, sizeof advice->title, "%s", item->title);
        snprintf(advice[i].evidence, sizeof advice->evidence, "%s", item->evidence);
        snprintf(advice[i].change, sizeof advice->change, "%s", item->change);
    }
    process_unlock();
    return MEMSHIM_OK;
}

memshim_status memshim_write_report(const char *path) {
    REQUIRE_ACTIVE();
    path = path != NULL ? path : exit_report_path();
    REQUIRE(
        path != NULL,
        "the report needs an explicit path, because MEMSHIM_REPORT is off or CUDA has not started");
    return exit_write_report(path) ? MEMSHIM_OK
                                   : errors_fail(MEMSHIM_CANNOT_WRITE, "cannot write %.150s: %s",
                                                 path, strerror(errno));
}
