/* The descriptors of cuDNN's backend API. Every type of descriptor is stored as a list of
 * attributes, which the program cannot change once the descriptor is finalized.
 *
 * An attribute may hold other descriptors, which are called its "parts". A descriptor keeps a
 * reference to each part, because programs destroy the parts while the descriptor is still in
 * use. */
#ifndef SIMGPU_DNN_DESCRIPTOR_H
#define SIMGPU_DNN_DESCRIPTOR_H

#include "dnn.h"

struct attribute {
    struct attribute *next;
    int name, type; /* a CUDNN_ATTR_ and a CUDNN_TYPE_ constant */
    int64_t count;
    _Alignas(8) char elements[];
};

struct descriptor {
    int type;
    bool is_final;
    unsigned references;
    struct attribute *attributes;
};

/* Returns an empty descriptor with one reference, or NULL if there is no memory. */
struct descriptor *descriptor_create(int type);
/* Drops a reference, and frees the descriptor if it was the last. Accepts NULL. */
void descriptor_release(struct descriptor *descriptor);
/* Sets an attribute to a copy of `elements`, and returns a cuDNN status. Any parts must already be
 * finalized. */
int descriptor_set(struct descriptor *descriptor, int name, int type, int64_t count,
                   const void *elements);
/* Copies the attribute's first `count` elements out, and returns a cuDNN status. For parts,
 * `elements` must hold the caller's own descriptors of the same type, which are filled in. */
int descriptor_get(const struct attribute *attribute, int64_t count, void *elements);

/* The next four functions accept a NULL descriptor, and return NULL or 0 for an attribute that was
 * not set. descriptor_part returns the attribute's first part, without a new reference. */
const struct attribute *descriptor_find(const struct descriptor *descriptor, int name);
struct descriptor *descriptor_part(const struct descriptor *descriptor, int name);
/* Returns the first element of an integer, enumeration, boolean or pointer attribute. */
int64_t descriptor_integer(const struct descriptor *descriptor, int name);
/* Returns the first element of a float or double attribute. */
double descriptor_real(const struct descriptor *descriptor, int name);
/* Returns the shape in a tensor descriptor. The rank is 0 unless the descriptor has sizes and
 * strides that match. */
struct dnn_tensor descriptor_tensor(const struct descriptor *descriptor);

static inline struct descriptor *attribute_part(const struct attribute *attribute, int64_t index) {
    return ((struct descriptor *const *)attribute->elements)[index];
}

/* Returns the number of descriptors in the attribute, which may be NULL. */
static inline int64_t attribute_parts(const struct attribute *attribute) {
    return attribute != NULL && attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? attribute->count
                                                                                 : 0;
}

#endif
