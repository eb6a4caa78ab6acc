#include "core/profile/advice/adviser.h"
#include "core/checks.h"

struct advice *adviser_add(const struct adviser *adviser, const char *id, const char *title,
                           enum priority priority) {
    ASSERT(adviser->list->count < MOST_ADVICE);
    struct advice *advice = &adviser->list->items[adviser->list->count++];
    *advice = (struct advice){.id = id, .title = title, .priority = priority};
    return advice;
}

/* Returns 0 without a steady step. The only figure then is a mean loss that includes warm-up, and
 * that mean may be longer than a whole step. */
double adviser_lost_ns(const struct adviser *adviser) {
    const struct offload_cost *cost = &adviser->findings->cost;
    return MIN(cost->step_lost_ns, cost->step_lost_share * adviser->findings->steady.step_ns);
}

void adviser_save_traffic(const struct adviser *adviser, struct advice *advice, uint64_t bytes) {
    const struct offload_cost *cost = &adviser->findings->cost;
    bytes = MIN(bytes, cost->traffic_bytes);
    advice->saved_traffic_bytes = bytes;
    if (cost->is_timed && cost->traffic_bytes > 0) {
        advice->saved_ns = adviser_lost_ns(adviser) * (double)bytes / (double)cost->traffic_bytes;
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

/* For a job that is over its limit, a change that makes the job fit has the highest priority. */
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

struct advice *adviser_word_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                   struct advice *advice) {
    if (advice != NULL) {
        advice->alters_results = remedy->alters_results;
        CHANGE(advice, "%s", adviser_for_trainer(adviser, remedy->changes));
    }
    return advice;
}

struct advice *adviser_add_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                  uint64_t need_after_bytes) {
    return adviser_word_remedy(
        adviser, remedy, adviser_add_saving(adviser, remedy->id, remedy->title, need_after_bytes));
}

const struct census *adviser_census(const struct adviser *adviser) {
    const struct roles *roles = &adviser->run->profile->roles;
    return roles_go_by_census(roles) && adviser->findings->roles.is_known[ROLE_TEMPORARY]
               ? &roles->census
               : NULL;
}

uint64_t adviser_need_without(const struct adviser *adviser, const double shares[ROLES]) {
    double most_bytes = 0;
    for (enum moment moment = 0; moment <= MOMENT_LAST_BACKWARD; moment++) {
        struct snapshot shown =
            findings_as_shown(adviser->findings, &adviser->run->profile->buffers.moments[moment]);
        double bytes = (double)(shown.buffer_bytes + shown.bytes[ROLE_UNMANAGED]);
        for (enum role role = 0; role < ROLES; role++) {
            bytes -= MIN(shares[role], 1) * (double)shown.bytes[role];
        }
        most_bytes = MAX(most_bytes, bytes);
    }
    return (uint64_t)most_bytes;
}

const char *adviser_for_trainer(const struct adviser *adviser, const char *const texts[TRAINERS]) {
    return texts[adviser->run->profile->trainer] ?: texts[TRAINER_NONE];
}

/* MOMENT_FULLEST_UPDATE can be any instant at which one of the optimizer's temporaries is alive. If
 * the program keeps such a tensor, like the gradients' norm, that instant may lie in a forward
 * pass, and the snapshot is then ignored. The snapshot also misses the temporaries if all of them
 * are allocated before any launch shows what they are for. */
uint64_t adviser_need_in_update(const struct adviser *adviser) {
    const struct profile *profile = adviser->run->profile;
    const struct snapshot *update = &profile->buffers.moments[MOMENT_FULLEST_UPDATE];
    uint64_t bytes = profile->buffers.moments[MOMENT_LAST_BACKWARD].buffer_bytes +
                     profile->roles.update_temporaries.most_bytes;
    if (update->bytes[ROLE_ACTIVATION] < adviser->findings->roles.bytes[ROLE_ACTIVATION] / 2) {
        bytes = MAX(bytes, update->buffer_bytes);
    }
    return MIN(bytes + adviser->findings->peak.bytes[ROLE_UNMANAGED],
               adviser->findings->need_bytes);
}

uint64_t adviser_need_when_fused(const struct adviser *adviser) {
    const struct profile *profile = adviser->run->profile;
    const struct snapshot *moments = profile->buffers.moments;
    return MAX(
        saturating_sub(adviser->findings->need_bytes, profile->roles.update_temporaries.most_bytes),
        moments[MOMENT_FULLEST_BACKWARD].buffer_bytes +
            adviser->findings->peak.bytes[ROLE_UNMANAGED]);
}
