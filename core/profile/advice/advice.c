#include "core/profile/advice/adviser.h"

/* Returns whether `a` ranks before `b`. Advice that needs no other card comes first, and then
 * priority and savings decide. High-priority changes are not ranked by the memory that they save,
 * since each makes the job fit. Ties among them keep the order of `topics`, which puts the easiest
 * and most harmless change first. */
static bool outranks(const struct advice *a, const struct advice *b) {
    if (a->cards_to_get != b->cards_to_get) {
        return a->cards_to_get < b->cards_to_get;
    }
    if (a->priority != b->priority) {
        return a->priority > b->priority;
    }
    if (a->saved_ns != b->saved_ns) {
        return a->saved_ns > b->saved_ns;
    }
    return a->saved_traffic_bytes != b->saved_traffic_bytes
               ? a->saved_traffic_bytes > b->saved_traffic_bytes
               : a->priority != PRIORITY_HIGH && a->saved_bytes > b->saved_bytes;
}

static void gather(const struct adviser *adviser) {
    static void (*const topics[])(const struct adviser *) = {
        advise_on_policy,     advise_on_graph,       advise_on_update,    advise_on_loss,
        advise_on_companions, advise_on_checkpoints, advise_on_batch,     advise_on_tiling,
        advise_on_state,      advise_on_weights,     advise_on_precision, advise_on_frozen_weights,
        advise_on_lora,       advise_on_sharding,    advise_on_overlap,   advise_on_fragmentation,
        advise_on_allocations};
    advise_on_shortage(adviser);
    advise_on_limit(adviser);
    if (adviser_died_in_first_pass(adviser->run, adviser->shapes)) {
        advise_on_first_pass(adviser);
        return;
    }
    for (size_t i = 0; i < COUNT(topics); i++) {
        topics[i](adviser);
    }
}

const struct advice_list *advice_for(const struct run *run, const struct findings *findings) {
    static struct advice_list list;
    list.count = 0;
    gather(&(struct adviser){
        run, findings, &list,
        run->limit_bytes > 0 ? (double)findings->need_bytes / (double)run->limit_bytes : 0,
        &run->shapes});
    /* An insertion sort, which is stable. The advice on an out-of-memory error stays first. */
    size_t first = run_died_of_shortage(run);
    for (size_t i = first + 1; i < list.count; i++) {
        for (size_t at = i; at > first && outranks(&list.items[at], &list.items[at - 1]); at--) {
            struct advice higher = list.items[at];
            list.items[at] = list.items[at - 1];
            list.items[at - 1] = higher;
        }
    }
    return &list;
}
