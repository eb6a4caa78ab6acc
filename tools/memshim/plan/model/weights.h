/* Chooses the files that hold one copy of a model's weights, and reads their headers. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_WEIGHTS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_WEIGHTS_H

#include "tools/memshim/plan/model/safetensors.h"

/* The totals that an index states for the weights. A total of 0 was not given. */
struct totals {
    double parameters, bytes;
    bool is_file_size;     /* the bytes are a pickled checkpoint's size, and there is no index */
    size_t absent_tensors; /* tensors that the index lists but its files do not hold */
};

struct weights {
    struct tensors tensors; /* sorted; empty unless every file is there */
    struct totals totals;
};

/* Returns whether the path has the name of a safetensors file or of an index. */
bool weights_is_file(const char *path);
/* `file` is the safetensors file or the index that the user named in the folder, or NULL. A folder
 * without weights is no error. On failure, prints an error and returns false. */
bool weights_read(struct weights *weights, const char *folder, const char *file);

#endif
