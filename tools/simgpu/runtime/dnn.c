/* cuDNN's backend API, as far as forward float convolutions with a 1x1 filter go. Those are matmuls
 * over channels, whose kernel shows no address in its parameters. A descriptor is a list of
 * attributes. PyTorch needs much more of cuDNN, so it is still told not to use it. */
#include "blas.h"

#include <stdlib.h>
#include <string.h>

enum { SUCCESS, BAD_PARAM = 2000, NOT_SUPPORTED = 3000, EXECUTION_FAILED = 5000 };
enum { TYPE_BACKEND_DESCRIPTOR = 15 };
enum {
    CONFIG_ENGINE = 300,
    PLAN_CONFIG = 401,
    FORWARD_W = 703,
    FORWARD_X = 704,
    FORWARD_Y = 705,
    GRAPH_OPERATIONS = 801,
    TENSOR_DIMENSIONS = 902,
    TENSOR_STRIDES = 903,
    TENSOR_ID = 906,
    PACK_IDS = 1000,
    PACK_POINTERS = 1001,
    PACK_WORKSPACE = 1003,
    ENGINE_GRAPH = 1300,
};
enum { MOST_ATTRIBUTES = 12, MOST_ELEMENTS = 80, WORKSPACE_BYTES = 4096 };

/* Only those with elements of 8 bytes are kept. */
struct attribute {
    int name;
    int64_t count, elements[MOST_ELEMENTS];
};

struct descriptor {
    bool is_final;
    struct attribute attributes[MOST_ATTRIBUTES];
};

static const struct attribute *find(const struct descriptor *descriptor, int name) {
    static const struct attribute none;
    for (int i = 0; descriptor != NULL && i < MOST_ATTRIBUTES; i++) {
        if (descriptor->attributes[i].name == name) {
            return &descriptor->attributes[i];
        }
    }
    return &none;
}

static const struct descriptor *part(const struct descriptor *descriptor, int name) {
    return (const struct descriptor *)find(descriptor, name)->elements[0];
}

EXPORTED int cudnnBackendCreateDescriptor(int type, struct descriptor **descriptor) {
    (void)type;
    *descriptor = calloc(1, sizeof **descriptor);
    return *descriptor != NULL ? SUCCESS : BAD_PARAM;
}

EXPORTED int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    free(descriptor);
    return SUCCESS;
}

EXPORTED int cudnnBackendFinalize(struct descriptor *descriptor) {
    descriptor->is_final = true;
    return SUCCESS;
}

EXPORTED int cudnnBackendSetAttribute(struct descriptor *descriptor, int name, int type,
                                      int64_t count, const void *elements) {
    enum { TYPE_INT64 = 3, TYPE_VOID_PTR = 6 };
    struct attribute *attribute = descriptor->attributes;
    while (attribute < descriptor->attributes + MOST_ATTRIBUTES - 1 && attribute->name != 0 &&
           attribute->name != name) {
        attribute++;
    }
    if (descriptor->is_final || count < 0 || count > MOST_ELEMENTS) {
        return BAD_PARAM;
    }
    if (type == TYPE_INT64 || type == TYPE_VOID_PTR || type == TYPE_BACKEND_DESCRIPTOR) {
        *attribute = (struct attribute){.name = name, .count = count};
        memcpy(attribute->elements, elements, (size_t)count * sizeof *attribute->elements);
    }
    return SUCCESS;
}

EXPORTED int cudnnBackendGetAttribute(const struct descriptor *descriptor, int name, int type,
                                      int64_t most, int64_t *count, void *elements) {
    const struct attribute *attribute = find(descriptor, name);
    if (!descriptor->is_final || count == NULL || most < 1 || type == TYPE_BACKEND_DESCRIPTOR) {
        return BAD_PARAM;
    }
    /* As in NVIDIA's version 9. */
    if (name == PACK_IDS || name == PACK_POINTERS) {
        return NOT_SUPPORTED;
    }
    *count = attribute->count < most ? attribute->count : most;
    memcpy(elements, attribute->elements, (size_t)*count * sizeof *attribute->elements);
    return SUCCESS;
}

/* Its second dimension is the channels, and the others are taken as one, with the last one's
 * stride. */
static struct simgpu_matrix matrix_of(const struct descriptor *pack,
                                      const struct descriptor *tensor, int across) {
    const struct attribute *ids = find(pack, PACK_IDS);
    const int64_t *strides = find(tensor, TENSOR_STRIDES)->elements;
    int64_t address = 0;
    for (int64_t i = 0; i < ids->count; i++) {
        address = ids->elements[i] == find(tensor, TENSOR_ID)->elements[0]
                      ? find(pack, PACK_POINTERS)->elements[i]
                      : address;
    }
    return (struct simgpu_matrix){~(uint64_t)address, strides[1], strides[across], 0, CUDA_R_32F};
}

/* Images have their channels last. The handle is not made here, so all runs on the default stream.
 */
EXPORTED int cudnnBackendExecute(void *handle, const struct descriptor *plan,
                                 const struct descriptor *pack) {
    (void)handle;
    const struct descriptor *config = part(plan, PLAN_CONFIG);
    const struct descriptor *graph = part(part(config, CONFIG_ENGINE), ENGINE_GRAPH);
    const struct descriptor *operation = part(graph, GRAPH_OPERATIONS);
    const struct descriptor *filter = part(operation, FORWARD_W);
    const struct descriptor *from = part(operation, FORWARD_X);
    const struct descriptor *to = part(operation, FORWARD_Y);
    const int64_t *shape = find(filter, TENSOR_DIMENSIONS)->elements;
    const int64_t *image = find(from, TENSOR_DIMENSIONS)->elements;
    if (!pack->is_final || find(graph, GRAPH_OPERATIONS)->count != 1 || shape[2] * shape[3] != 1) {
        return NOT_SUPPORTED;
    }
    struct simgpu_matrix weights = matrix_of(pack, filter, 0);
    int64_t workspace = find(pack, PACK_WORKSPACE)->elements[0];
    struct simgpu_gemm gemm = {
        .a = (struct simgpu_matrix){weights.hidden_address, weights.column_stride,
                                    weights.row_stride, 0, CUDA_R_32F},
        .b = matrix_of(pack, from, 3),
        .c = matrix_of(pack, to, 3),
        .d = matrix_of(pack, to, 3),
        .bias = blas_matrix(NULL, CUDA_R_32F, CUBLAS_OP_N, 0, 0),
        .hidden_workspace = ~(uint64_t)workspace,
        .workspace_bytes = workspace != 0 ? WORKSPACE_BYTES : 0,
        .m = shape[0],
        .n = image[0] * image[2] * image[3],
        .k = shape[1],
        .batches = 1,
    };
    return blas_launch(gemm, &(float){1}, &(float){0}, CUDA_R_32F, NULL) == CUBLAS_STATUS_SUCCESS
               ? SUCCESS
               : EXECUTION_FAILED;
}
