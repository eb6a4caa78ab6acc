/* Computes from a config the parameter count and the activation sizes of each *part* of a
 * transformer layer. A layer usually has two parts: attention and feed-forward. config.c sums the
 * parts over the layers. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_LAYER_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_LAYER_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/quantization.h"

struct part {
    double parameters;
    double matrices[MATRIX_GROUPS]; /* the parameters that may be quantised, by group */
    struct layer_shape shape;
};

struct part layer_attention(struct reader *reader, size_t layer);
struct part layer_feed_forward(struct reader *reader, size_t layer);

/* In Nemotron-H a layer has only one part: Mamba-2, attention, experts or a dense feed-forward
 * part. Returns the number of such layers that the config lists, which is 0 for other models. */
size_t layer_count_single_parts(const struct reader *reader);
/* Returns the only part of a layer in such a model. */
struct part layer_single_part(struct reader *reader, size_t layer);

#endif
