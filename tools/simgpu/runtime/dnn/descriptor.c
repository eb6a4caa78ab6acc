#include "descriptor.h"

static size_t element_bytes(int type) {
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return 8;
    case CUDNN_TYPE_FRACTION:
        return 16;
    default:
        return 4;
    }
}

struct descriptor *descriptor_create(int type) {
    struct descriptor *descriptor = malloc(sizeof *descriptor);
    if (descriptor != NULL) {
        *descriptor = (struct descriptor){.type = type, .references = 1};
    }
    return descriptor;
}

static void remove_attribute(struct attribute **link) {
    struct attribute *attribute = *link;
    *link = attribute->next;
    for (int64_t i = 0; i < attribute_parts(attribute); i++) {
        descriptor_release(attribute_part(attribute, i));
    }
    free(attribute);
}

void descriptor_release(struct descriptor *descriptor) {
    if (descriptor != NULL &&
        __atomic_sub_fetch(&descriptor->references, 1, __ATOMIC_ACQ_REL) == 0) {
        while (descriptor->attributes != NULL) {
            remove_attribute(&descriptor->attributes);
        }
        free(descriptor);
    }
}

int descriptor_set(struct descriptor *descriptor, int name, int type, int64_t count,
                   const void *elements) {
    DNN_REQUIRE(count >= 0 && count <= INT32_MAX && (elements != NULL || count == 0));
    for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++) {
        const struct descriptor *part = ((struct descriptor *const *)elements)[i];
        DNN_REQUIRE(part != NULL && part->is_final);
    }
    size_t size_bytes = (size_t)count * element_bytes(type);
    struct attribute *attribute = malloc(sizeof *attribute + size_bytes);
    if (attribute == NULL) {
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    }
    *attribute = (struct attribute){.name = name, .type = type, .count = count};
    if (size_bytes > 0) {
        memcpy(attribute->elements, elements, size_bytes);
    }
    for (int64_t i = 0; i < attribute_parts(attribute); i++) {
        __atomic_add_fetch(&attribute_part(attribute, i)->references, 1, __ATOMIC_RELAXED);
    }
    struct attribute **link = &descriptor->attributes;
    while (*link != NULL && (*link)->name != name) {
        link = &(*link)->next;
    }
    if (*link != NULL) {
        remove_attribute(link);
    }
    attribute->next = *link;
    *link = attribute;
    return CUDNN_STATUS_SUCCESS;
}

static int fill_in(struct descriptor *to, const struct descriptor *from) {
    DNN_REQUIRE(to != NULL && to != from && to->type == from->type);
    for (const struct attribute *each = from->attributes; each != NULL; each = each->next) {
        DNN_TRY(descriptor_set(to, each->name, each->type, each->count, each->elements));
    }
    to->is_final = true;
    return CUDNN_STATUS_SUCCESS;
}

int descriptor_get(const struct attribute *attribute, int64_t count, void *elements) {
    if (attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        memcpy(elements, attribute->elements, (size_t)count * element_bytes(attribute->type));
        return CUDNN_STATUS_SUCCESS;
    }
    for (int64_t i = 0; i < count; i++) {
        DNN_TRY(fill_in(((struct descriptor **)elements)[i], attribute_part(attribute, i)));
    }
    return CUDNN_STATUS_SUCCESS;
}

const struct attribute *descriptor_find(const struct descriptor *descriptor, int name) {
    const struct attribute *attribute = descriptor != NULL ? descriptor->attributes : NULL;
    while (attribute != NULL && attribute->name != name) {
        attribute = attribute->next;
    }
    return attribute;
}

struct descriptor *descriptor_part(const struct descriptor *descriptor, int name) {
    const struct attribute *attribute = descriptor_find(descriptor, name);
    return attribute_parts(attribute) > 0 ? attribute_part(attribute, 0) : NULL;
}

int64_t descriptor_integer(const struct descriptor *descriptor, int name) {
    const struct attribute *attribute = descriptor_find(descriptor, name);
    if (attribute == NULL || attribute->count == 0) {
        return 0;
    }
    size_t size_bytes = element_bytes(attribute->type);
    return size_bytes == 1   ? attribute->elements[0]
           : size_bytes == 4 ? *(const int32_t *)attribute->elements
                             : *(const int64_t *)attribute->elements;
}

double descriptor_real(const struct descriptor *descriptor, int name) {
    const struct attribute *attribute = descriptor_find(descriptor, name);
    return attribute == NULL || attribute->count == 0 ? 0
           : attribute->type == CUDNN_TYPE_DOUBLE     ? *(const double *)attribute->elements
           : attribute->type == CUDNN_TYPE_FLOAT      ? *(const float *)attribute->elements
                                                      : 0;
}

struct dnn_tensor descriptor_tensor(const struct descriptor *descriptor) {
    const struct attribute *sizes = descriptor_find(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS);
    const struct attribute *strides = descriptor_find(descriptor, CUDNN_ATTR_TENSOR_STRIDES);
    struct dnn_tensor tensor = {(int)descriptor_integer(descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE),
                                .rank = 0};
    if (sizes != NULL && strides != NULL && sizes->type == CUDNN_TYPE_INT64 &&
        strides->type == CUDNN_TYPE_INT64 && sizes->count == strides->count &&
        sizes->count <= DNN_MOST_DIMENSIONS) {
        tensor.rank = (int)sizes->count;
        descriptor_get(sizes, sizes->count, tensor.sizes);
        descriptor_get(strides, strides->count, tensor.strides);
    }
    return tensor;
}
