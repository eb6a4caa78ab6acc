/* What the topics share. Each topic adds at most a few items to the list, unranked. */
#ifndef MEMSHIM_CORE_PROFILE_ADVICE_ADVISER_H
#define MEMSHIM_CORE_PROFILE_ADVICE_ADVISER_H

#include "core/profile/advice/advice.h"
#include "core/profile/analysis/shapes.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MEDIUM_USAGE 0.75

enum { WORTHWHILE_DIVISOR = 20 };

#define EVIDENCE(advice, ...) snprintf((advice)->evidence, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define CHANGE(advice, ...) snprintf((advice)->change, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define SIZE(bytes) text_size(bytes).text

struct adviser {
    const struct run *run;
    const struct findings *findings;
    struct advice_list *list;
    double usage; /* the need over the limit */
    const struct shapes *shapes;
};

/* A change that several kinds of advice may suggest, with a wording for each training framework. */
struct remedy {
    const char *id, *title;
    bool alters_results;
    const char *changes[TRAINERS];
};

extern const struct remedy remedy_checkpointing, remedy_chunked_loss, remedy_lora;

static inline int percent(double share) {
    return (int)(100 * MIN(share, 1e6));
}

struct advice *adviser_add(const struct adviser *adviser, const char *id, const char *title,
                           enum priority priority);
/* Advice that lowers the peak, or NULL if there is room enough or it saves too little. */
struct advice *adviser_add_saving(const struct adviser *adviser, const char *id, const char *title,
                                  uint64_t need_after_bytes);
/* The same for a remedy, with its change filled in. */
struct advice *adviser_add_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                  uint64_t need_after_bytes);
/* Fills in the advice's `change` text from the remedy, unless `advice` is
 * NULL. Returns `advice`. */
struct advice *adviser_word_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                   struct advice *advice);
/* Returns the census if the roles are taken from it, and otherwise NULL. */
const struct census *adviser_census(const struct adviser *adviser);
/* The peak, were these shares of each role's bytes gone. */
uint64_t adviser_need_without(const struct adviser *adviser, const double shares[ROLES]);
/* The most memory that the job needs during the optimizer's step. */
uint64_t adviser_need_in_update(const struct adviser *adviser);
/* The peak, were the optimizer to make no temporaries. */
uint64_t adviser_need_when_fused(const struct adviser *adviser);
/* Of texts for each trainer, the job's own, or else the one for none. */
const char *adviser_for_trainer(const struct adviser *adviser, const char *const texts[TRAINERS]);
/* The time that offload adds to a step, which is the most that any advice can save;
 * 0 if unknown. */
double adviser_lost_ns(const struct adviser *adviser);
/* They set the traffic and the time that are saved. */
void adviser_save_traffic(const struct adviser *adviser, struct advice *advice, uint64_t bytes);
void adviser_save_by_reaching(const struct adviser *adviser, struct advice *advice,
                              uint64_t need_bytes, uint64_t limit_bytes);

/* on_model.c */
void advise_on_batch(const struct adviser *adviser);
void advise_on_checkpoints(const struct adviser *adviser);
void advise_on_sharding(const struct adviser *adviser);
void advise_on_update(const struct adviser *adviser);
/* on_lora.c */
void advise_on_lora(const struct adviser *adviser);
bool adviser_can_use_lora(const struct adviser *adviser);
/* on_companions.c */
void advise_on_companions(const struct adviser *adviser);
/* on_pipeline.c */
void advise_on_tiling(const struct adviser *adviser);
/* Whether some tensor was made by a Python file with this in its path. */
bool adviser_allocates_in(const struct adviser *adviser, const char *folder);
/* on_loss.c */
void advise_on_loss(const struct adviser *adviser);
/* on_first_pass.c */
bool adviser_died_in_first_pass(const struct run *run, const struct shapes *shapes);
void advise_on_first_pass(const struct adviser *adviser);
/* on_launches.c */
void advise_on_graph(const struct adviser *adviser);
void advise_on_overlap(const struct adviser *adviser);
/* on_precision.c */
void advise_on_precision(const struct adviser *adviser);
void advise_on_weights(const struct adviser *adviser);
void advise_on_state(const struct adviser *adviser);
void advise_on_frozen_weights(const struct adviser *adviser);
/* on_settings.c */
void advise_on_shortage(const struct adviser *adviser);
void advise_on_limit(const struct adviser *adviser);
void advise_on_policy(const struct adviser *adviser);
/* on_allocations.c */
void advise_on_fragmentation(const struct adviser *adviser);
void advise_on_allocations(const struct adviser *adviser);

#endif
