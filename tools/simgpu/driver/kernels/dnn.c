#include "kernels/dnn.h"

bool dnn_is_kernel(const char *name) {
    return strcmp(name, SIMGPU_DNN_KERNEL) == 0;
}

void dnn_find_uses(struct uses *uses, const void *arguments) {
    const struct simgpu_dnn *work = arguments;
    for (size_t i = 0; i < MIN(work->count, SIMGPU_DNN_OPERANDS); i++) {
        const struct simgpu_operand *operand = &work->operands[i];
        uint64_t start = ~operand->hidden_address;
        enum effect effect = operand->access == SIMGPU_READS     ? EFFECT_READS
                             : operand->access == SIMGPU_UPDATES ? EFFECT_MAY_WRITE
                                                                 : EFFECT_REPLACES;
        struct tensor *tensor = tensor_find_for_kernel(start);
        uint64_t end = tensor != NULL && operand->size_bytes == SIMGPU_REST_OF_TENSOR
                           ? tensor->end
                           : start + operand->size_bytes;
        uses_add(uses, (struct use){tensor, start, end, operand->crossings, effect});
    }
}

double dnn_flops(const void *arguments) {
    return ((const struct simgpu_dnn *)arguments)->flops;
}
