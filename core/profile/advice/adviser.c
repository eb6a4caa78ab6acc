#include "core/profile/advice/adviser.h"

struct advice *adviser_add(const struct adviser *adviser, const char *id, const char *title,
                           enum priority priority) {
    struct advice *advice = &adviser->list->items[adviser->list->count++];
    *advice = (struct advice){.id = id, .title = title, .priority = priority};
    return advice;
}

void adviser_save_traffic(const struct adviser *adviser, struct advice *advice, uint64_t bytes) {
    const struct offload_cost *cost = &adviser->findings->cost;
    advice->saved_traffic_bytes = bytes;
    if (cost->is_timed && cost->traffic_bytes > 0) {
        advice->saved_ns = (cost->stalled_ns + cost->in_place_ns) /
                           (double)adviser->findings->steps * (double)bytes /
                           (double)cost->traffic_bytes;
    }
}

void adviser_save_by_reaching(const struct adviser *adviser, struct advice *advice,
                              uint64_t need_bytes, uint64_t limit_bytes) {
    uint64_t left_bytes = 0;
    if (findings_expected_traffic(adviser->findings, adviser->run, need_bytes, limit_bytes,
                                  &left_bytes)) {
        adviser_save_traffic(adviser, advice,
                             saturating_sub(adviser->findings->cost.traffic_bytes, left_bytes));
    }
}

/* Once the job is over the limit, what brings it under is the most urgent. */
struct advice *adviser_add_saving(const struct adviser *adviser, const char *id, const char *title,
                                  uint64_t need_after_bytes) {
    uint64_t need_bytes = adviser->findings->need_bytes;
    uint64_t saved_bytes = saturating_sub(need_bytes, need_after_bytes);
    bool makes_it_fit = adviser->usage > 1 && need_after_bytes <= adviser->run->limit_bytes;
    if (!makes_it_fit &&
        (adviser->usage <= MEDIUM_USAGE || saved_bytes < need_bytes / WORTHWHILE_DIVISOR)) {
        return NULL;
    }
    struct advice *advice = adviser_add(adviser, id, title,
                                        makes_it_fit         ? PRIORITY_HIGH
                                        : adviser->usage > 1 ? PRIORITY_MEDIUM
                                                             : PRIORITY_LOW);
    advice->saved_bytes = saved_bytes;
    adviser_save_by_reaching(adviser, advice, need_after_bytes, adviser->run->limit_bytes);
    return advice;
}
