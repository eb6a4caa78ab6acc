/* Reads the names, types and shapes of tensors from the headers of safetensors files. No tensor's
 * data is read. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_SAFETENSORS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_SAFETENSORS_H

#include "core/base.h"

#define LARGEST_HEADER_BYTES (100 * MIB) /* the limit that the format sets */

enum element {
    ELEMENT_WIDE_FLOAT,  /* of 16 bits or more */
    ELEMENT_SMALL_FLOAT, /* of 8 bits or fewer; the shape counts values, not bytes */
    ELEMENT_SIGNED_BYTE,
    ELEMENT_BYTE,
    ELEMENT_WORD,  /* an integer of 16 or 32 bits */
    ELEMENT_INDEX, /* an integer of 64 bits, or a boolean */
};

struct tensor {
    char *name;
    enum element element;
    size_t dimensions;
    double elements, bytes;
    double edges; /* the sum of the tensor's dimensions, for sizing a LoRA adapter */
};

/* A zero-initialised struct is an empty list. */
struct tensors {
    struct tensor *all;
    size_t count;
};

/* Appends the tensors that the file's header lists. On failure, prints an error and returns
 * false. */
bool safetensors_add(struct tensors *tensors, const char *path);
/* Sorts the tensors by name, which brings each module's tensors together even across files. */
void safetensors_sort(struct tensors *tensors);
/* Searches a sorted list, and returns the index of the first tensor whose name does not sort before
 * `name` (the lower bound). */
size_t safetensors_seek(const struct tensors *tensors, const char *name);
void safetensors_free(struct tensors *tensors);

#endif
