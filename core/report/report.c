#include "core/report/report.h"
#include "core/text.h"

#include <inttypes.h>
#include <utlist.h>

/* Sums over the devices. */
struct totals {
    const struct cache *busiest; /* NULL if nothing was managed */
    uint64_t limit_bytes, held_bytes, peak_device_bytes, live_bytes;
    uint64_t moved_bytes[TIERS], skipped_bytes, in_place_bytes;
    uint64_t remaps, failed_remaps, given_up, hits, misses;
    uint64_t allocations_made, allocations_reusing, live_allocations;
    double age_seconds;
};

static void add_cache(struct totals *totals, const struct manager *manager,
                      const struct cache *cache) {
    const struct pages *pages = &cache->pages;
    const struct budget *budget = pages->frames.tiers[TIER_DEVICE].budget;
    if (totals->busiest == NULL || pages->view.now > totals->busiest->pages.view.now) {
        totals->busiest = cache;
    }
    totals->limit_bytes += budget->limit_bytes;
    totals->peak_device_bytes += budget->peak_bytes;
    totals->held_bytes += pages->frames.tiers[TIER_DEVICE].count * pages->view.page_bytes;
    for (const struct page *page = pages->table; page < pages->table + pages->high_water; page++) {
        totals->live_bytes +=
            page_is_on(page, TIER_DEVICE) ? MIN(page->live_bytes, pages->view.page_bytes) : 0;
    }
    for (enum tier tier = 0; tier < TIERS; tier++) {
        totals->moved_bytes[tier] += cache->mover.toward[tier].moved_bytes;
    }
    totals->skipped_bytes += cache->mover.skipped_bytes;
    totals->in_place_bytes += cache->in_place_bytes;
    totals->remaps += pages->remaps;
    totals->failed_remaps += pages->failed_remaps;
    totals->given_up += cache->mover.given_up;
    totals->hits += cache->hits;
    totals->misses += cache->misses;
    totals->allocations_made += cache->allocations_made;
    totals->allocations_reusing += cache->allocations_reusing;
    uint64_t now_ns = manager->timeline.gpu->now_ns();
    const struct allocation *allocation = NULL;
    DL_FOREACH (cache->allocations, allocation) {
        totals->live_allocations++;
        totals->age_seconds += (double)(now_ns - allocation->born_ns) / 1e9;
    }
}

static struct totals sum(const struct run *run, const struct manager *manager) {
    struct totals totals = {0};
    FOR_EACH_CACHE (cache, manager) {
        add_cache(&totals, manager, cache);
    }
    if (totals.busiest == NULL) {
        totals.peak_device_bytes = run->allocated.peak_bytes;
    }
    return totals;
}

static void write_choice(struct json *json, const char *key, const struct run *run,
                         const char *option) {
    char name[32];
    options_choice_name(run->options, option, name, sizeof name);
    json_text(json, key, name);
}

static void write_config(struct json *json, const struct run *run, const struct manager *manager,
                         const struct totals *totals) {
    const struct pages *pages = totals->busiest != NULL ? &totals->busiest->pages : NULL;
    json_open(json, "config", '{');
    write_choice(json, "mode", run, "MODE");
    json_text(json, "observe_reason", run->observe_reason);
    write_choice(json, "policy", run, "POLICY");
    write_choice(json, "tensors", run, "TENSORS");
    write_choice(json, "overlap", run, "OVERLAP");
    write_choice(json, "advertise", run, "ADVERTISE");
    json_number_if(json, "device_limit_bytes",
                   pages != NULL ? pages->frames.tiers[TIER_DEVICE].budget->limit_bytes : 0,
                   pages != NULL);
    json_number_if(json, "host_limit_bytes", manager->host_budget.limit_bytes, pages != NULL);
    json_number_if(json, "page_size_bytes", pages != NULL ? pages->view.page_bytes : 0,
                   pages != NULL);
    json_number(json, "deadline_ms", run->options->deadline_ms);
    json_text(json, "card", run->card[0] != '\0' ? run->card : NULL);
    json_number(json, "driver_version", (uint64_t)run->driver_version);
    json_number(json, "pid", (uint64_t)run->pid);
    json_number(json, "rank", (uint64_t)run->rank);
    json_close(json, '}');
}

static void write_stats(struct json *json, const struct run *run, const struct manager *manager,
                        const struct totals *totals) {
    json_open(json, "stats", '{');
    json_number(json, "peak_allocated_bytes", run->allocated.peak_bytes);
    json_number_if(json, "peak_tensor_bytes", run->tensors.peak_bytes, run->tensors.peak_bytes > 0);
    json_number(json, "peak_device_bytes", totals->peak_device_bytes);
    json_number(json, "peak_host_bytes", manager->host_budget.peak_bytes);
    json_number(json, "peak_unmanaged_bytes", run->unmanaged.peak_bytes);
    json_number(json, "bytes_to_host", totals->moved_bytes[TIER_HOST]);
    json_number(json, "bytes_to_device", totals->moved_bytes[TIER_DEVICE]);
    json_number(json, "bytes_not_copied", totals->skipped_bytes);
    json_number_if(json, "bytes_used_in_place", totals->in_place_bytes,
                   manager->pressured_launches > 0 || manager->host_budget.peak_bytes == 0);
    json_number(json, "remaps", totals->remaps);
    json_number(json, "failed_remaps", totals->failed_remaps);
    json_number(json, "moves_given_up", totals->given_up);
    json_number(json, "deadlines_passed", manager->deadlines_passed);
    json_number(json, "out_of_memory_errors", run->out_of_memory_errors);
    json_close(json, '}');
}

static void write_cache(struct json *json, const struct totals *totals) {
    if (totals->busiest == NULL) {
        json_text(json, "cache", NULL);
        return;
    }
    json_open(json, "cache", '{');
    json_number(json, "current_size_bytes", totals->held_bytes);
    json_number(json, "max_size_bytes", totals->limit_bytes);
    json_ratio(json, "usage", (double)totals->held_bytes, (double)totals->limit_bytes);
    json_ratio(json, "hit_rate", (double)totals->hits, (double)(totals->hits + totals->misses));
    json_ratio(json, "reuse_rate", (double)totals->allocations_reusing,
               (double)totals->allocations_made);
    json_ratio(json, "fragmentation", (double)(totals->held_bytes - totals->live_bytes),
               (double)totals->held_bytes);
    json_ratio(json, "mean_age_seconds", totals->age_seconds, (double)totals->live_allocations);
    json_number(json, "live_allocations", totals->live_allocations);
    json_close(json, '}');
}

static void write_steps(struct json *json, const struct totals *totals) {
    uint64_t count = 0;
    uint32_t launches = 0;
    bool known = totals->busiest != NULL &&
                 steps_summarize(&totals->busiest->history->steps, &count, &launches);
    json_open(json, "steps", '{');
    json_number_if(json, "count", count, known);
    json_number_if(json, "launches_per_step", launches, known);
    json_close(json, '}');
}

static void write_overlap(struct json *json, const struct run *run, const struct manager *manager) {
    json_open(json, "overlap", '{');
    json_number(json, "launches_under_pressure", manager->pressured_launches);
    json_number(json, "unbounded_launches", manager->unbounded_launches);
    json_open(json, "blocked_by", '[');
    for (size_t i = 0; i < REPORT_BLOCKERS && run->blockers[i].launches > 0; i++) {
        json_open(json, NULL, '{');
        json_text(json, "kernel", run->blockers[i].name);
        json_number(json, "launches", run->blockers[i].launches);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void report_write_json(struct json *json, const struct run *run, struct manager *manager) {
    struct totals totals = sum(run, manager);
    json_open(json, NULL, '{');
    json_number(json, "schema_version", REPORT_SCHEMA_VERSION);
    json_text(json, "memshim_version", MEMSHIM_VERSION);
    json_bool(json, "simulated", run->simulated_profile != NULL);
    write_config(json, run, manager, &totals);
    write_stats(json, run, manager, &totals);
    write_cache(json, &totals);
    write_steps(json, &totals);
    write_overlap(json, run, manager);
    json_close(json, '}');
}

void report_say_summary(const struct run *run, struct manager *manager, const char *path) {
    struct totals totals = sum(run, manager);
    text_say("peak %s allocated; at most %s on the device and %s on the host%s",
             text_size(run->allocated.peak_bytes).text, text_size(totals.peak_device_bytes).text,
             text_size(manager->host_budget.peak_bytes).text,
             run->simulated_profile != NULL ? " (simulated GPU)" : "");
    if (totals.moved_bytes[TIER_HOST] + totals.moved_bytes[TIER_DEVICE] + totals.skipped_bytes >
        0) {
        text_say("moved %s to the host and %s back; %s more was dead or new and needed no copy",
                 text_size(totals.moved_bytes[TIER_HOST]).text,
                 text_size(totals.moved_bytes[TIER_DEVICE]).text,
                 text_size(totals.skipped_bytes).text);
    }
    if (run->blockers[0].launches > 0) {
        text_say("%" PRIu64 " of %" PRIu64
                 " launches kept moves from overlapping, most often %.100s",
                 manager->unbounded_launches, manager->pressured_launches, run->blockers[0].name);
    }
    if (manager->deadlines_passed > 0) {
        text_say("%" PRIu64 " waits for the GPU passed their deadline, and work ran from the host",
                 manager->deadlines_passed);
    }
    if (path != NULL) {
        text_say("report in %s", path);
    }
}
