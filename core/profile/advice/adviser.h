/* The internal interface of the advice. Each advise_on_ function covers one *topic*: it checks
 * whether its advice applies, and appends at most a few items to the list. advice.c calls the
 * topics and then ranks the list.
 *
 * A job's *need* is its peak memory without the allocator's unused cache (findings.need_bytes).
 * Most topics estimate the need after their change, and the helpers here derive the priority and
 * the savings from that estimate. */
#ifndef MEMSHIM_CORE_PROFILE_ADVICE_ADVISER_H
#define MEMSHIM_CORE_PROFILE_ADVICE_ADVISER_H

#include "core/profile/advice/advice.h"
#include "core/profile/analysis/shapes.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A job that needs at most this share of its limit gets no advice from adviser_add_saving. */
#define MEDIUM_USAGE 0.75

/* A saving or a loss of less than 1/20 of the whole is not worth mentioning. */
enum { WORTHWHILE_DIVISOR = 20 };

#define EVIDENCE(advice, ...) snprintf((advice)->evidence, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define CHANGE(advice, ...) snprintf((advice)->change, ADVICE_TEXT_BYTES, __VA_ARGS__)
#define SIZE(bytes) text_size(bytes).text

struct adviser {
    const struct run *run;
    const struct findings *findings;
    struct advice_list *list;
    double usage; /* the need divided by the device limit; above 1 if the job does not fit */
    const struct shapes *shapes;
};

/* A change that several kinds of advice may suggest, with a wording for each training framework. */
struct remedy {
    const char *id, *title;
    bool alters_results;
    const char *changes[TRAINERS];
};

extern const struct remedy remedy_checkpointing, remedy_chunked_loss, remedy_lora;

/* Returns the share as a whole percentage, rounded down. */
static inline int percent(double share) {
    return (int)(100 * MIN(share, 1e6));
}

/* Appends an item and returns it, for the caller to fill in the texts and the savings. */
struct advice *adviser_add(const struct adviser *adviser, const char *id, const char *title,
                           enum priority priority);
/* Appends an item that lowers the need to `need_after_bytes`, with its priority and savings set.
 * Returns NULL and appends nothing if the job has enough room, or if the change saves too little
 * and does not make the job fit. */
struct advice *adviser_add_saving(const struct adviser *adviser, const char *id, const char *title,
                                  uint64_t need_after_bytes);
/* Like adviser_add_saving, but takes the id, the title and the `change` text from a remedy. */
struct advice *adviser_add_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                  uint64_t need_after_bytes);
/* Fills in the advice's `change` and `alters_results` from the remedy, unless `advice` is NULL.
 * Returns `advice`. */
struct advice *adviser_word_remedy(const struct adviser *adviser, const struct remedy *remedy,
                                   struct advice *advice);
/* Returns the census if the roles are taken from it, and otherwise NULL. */
const struct census *adviser_census(const struct adviser *adviser);
/* Returns what the need would be if the given share of each role's bytes were removed. */
uint64_t adviser_need_without(const struct adviser *adviser, const double shares[ROLES]);
/* Returns the most memory that the job needs during the optimizer's step. */
uint64_t adviser_need_in_update(const struct adviser *adviser);
/* Returns what the need would be if the optimizer made no temporaries. */
uint64_t adviser_need_when_fused(const struct adviser *adviser);
/* Returns the text for the job's training framework, or the text for TRAINER_NONE if that framework
 * has none. */
const char *adviser_for_trainer(const struct adviser *adviser, const char *const texts[TRAINERS]);
/* Returns the time that offload adds to a step, which is the most that any advice can save, or 0 if
 * that time is not known. */
double adviser_lost_ns(const struct adviser *adviser);
/* Records that the advice saves `bytes` of traffic per step, and a proportional share of the lost
 * time. */
void adviser_save_traffic(const struct adviser *adviser, struct advice *advice, uint64_t bytes);
/* Records the traffic and the time that would be saved if the job had this need and this limit. */
void adviser_save_by_reaching(const struct adviser *adviser, struct advice *advice,
                              uint64_t need_bytes, uint64_t limit_bytes);

/* on_model.c */
void advise_on_batch(const struct adviser *adviser);
void advise_on_checkpoints(const struct adviser *adviser);
void advise_on_sharding(const struct adviser *adviser);
void advise_on_update(const struct adviser *adviser);
/* on_lora.c */
void advise_on_lora(const struct adviser *adviser);
/* Returns whether enough of the trained weights are Linear matrices for LoRA to help. */
bool adviser_can_use_lora(const struct adviser *adviser);
/* on_companions.c */
void advise_on_companions(const struct adviser *adviser);
/* on_pipeline.c */
void advise_on_tiling(const struct adviser *adviser);
/* Returns whether some tensor was allocated by a Python file whose path contains `folder`. */
bool adviser_allocates_in(const struct adviser *adviser, const char *folder);
/* on_loss.c */
void advise_on_loss(const struct adviser *adviser);
/* on_first_pass.c */
/* Returns whether a training job ran out of memory before its first backward pass was over. */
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
