/* Reads from a checkpoint's config which modules are quantised, and in what format. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_QUANTIZATION_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_QUANTIZATION_H

#include "tools/memshim/plan/model/patterns.h"

/* The groups of matrices within a layer, and the head. Each group is assumed to be quantised either
 * entirely or not at all. */
enum matrices {
    MATRICES_ATTENTION,
    MATRICES_RECURRENT,
    MATRICES_DENSE,
    MATRICES_EXPERTS,
    MATRICES_SHARED_EXPERTS,
    MATRICES_HEAD,
    MATRIX_GROUPS
};

/* The storage size of a quantised format. Both fields are 0 for a module that is not quantised. */
struct width {
    double bits;  /* of one value */
    double bytes; /* for each parameter, with its share of the scales and zero points */
};

struct quantization {
    char format[32];         /* the quant_method; empty if the config names no quantisation */
    bool is_understood;      /* every width and every list of modules could be read */
    struct width widths[16]; /* widths[0] is for the modules that are not quantised */
    int width_count;
    int usual;                /* the index in `widths` for a layer's matrix that no list names */
    struct patterns patterns; /* each pattern's value is an index in `widths` */
};

/* Reads the config's quantization_config, or else the file that some quantisers write beside the
 * config. The config and the folder may be NULL. On failure, prints an error and returns false. */
bool quantization_read(struct quantization *quantization, json_t *config, const char *folder);
void quantization_free(struct quantization *quantization);

/* Returns the bits per value in a module that is known to be quantised, or 0 if the config does not
 * say. */
double quantization_bits(const struct quantization *quantization, const char *module);
/* Returns the bytes per parameter in one group of a layer's matrices, or 0 if the group is not
 * quantised. */
double quantization_bytes(const struct quantization *quantization, enum matrices group,
                          size_t layer);

#endif
