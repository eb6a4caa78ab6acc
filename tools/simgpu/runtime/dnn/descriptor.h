/* A descriptor of the backend API is a list of attributes, which cannot change once it is final.
 * It holds a reference to each descriptor that it names, since programs destroy those early. */
#ifndef SIMGPU_DNN_DESCRIPTOR_H
#define SIMGPU_DNN_DESCRIPTOR_H

#include "dnn.h"

struct attribute {
    struct attribute *next;
    int name, type;
    int64_t count;
    _Alignas(8) char elements[];
};

struct descriptor {
    int type;
    bool is_final;
    unsigned references;
    struct attribute *attributes;
};

/* NULL if there is no memory. */
struct descriptor *descriptor_create(int type);
void descriptor_release(struct descriptor *descriptor);
int descriptor_set(struct descriptor *descriptor, int name, int type, int64_t count,
                   const void *elements);
/* Descriptors are given out by filling in the caller's own, which must be of the same type. */
int descriptor_get(const struct attribute *attribute, int64_t count, void *elements);

/* These take NULL, and give NULL or 0 for an attribute that was not set. */
const struct attribute *descriptor_find(const struct descriptor *descriptor, int name);
struct descriptor *descriptor_part(const struct descriptor *descriptor, int name);
/* The first element of an integer, enumeration, boolean or pointer. */
int64_t descriptor_integer(const struct descriptor *descriptor, int name);
double descriptor_real(const struct descriptor *descriptor, int name);
/* Its rank is 0 unless the descriptor has sizes and strides that match. */
struct dnn_tensor descriptor_tensor(const struct descriptor *descriptor);

static inline struct descriptor *attribute_part(const struct attribute *attribute, int64_t index) {
    return ((struct descriptor *const *)attribute->elements)[index];
}

static inline int64_t attribute_parts(const struct attribute *attribute) {
    return attribute != NULL && attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? attribute->count
                                                                                 : 0;
}

#endif
