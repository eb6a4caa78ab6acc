/* The parameters and the shape of each part of a transformer's layer, from its config. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_LAYER_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_LAYER_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/quantization.h"

struct part {
    double parameters;
    double matrices[MATRIX_GROUPS]; /* the parameters that a quantiser may take */
    struct layer_shape shape;
};

struct part layer_attention(struct reader *reader, size_t layer);
struct part layer_feed_forward(struct reader *reader, size_t layer);

/* In Nemotron-H a layer has only one part: Mamba-2, attention, experts or a dense feed-forward
 * part. This is the number of layers that the config lists so, and 0 for other models. */
size_t layer_count_single_parts(const struct reader *reader);
struct part layer_single_part(struct reader *reader, size_t layer);

#endif
