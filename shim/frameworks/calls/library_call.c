#include "shim/frameworks/calls/library_call.h"

#include "shim/cuda/device/devices.h"

/* From Blackwell (compute capability 10.0) on, cuBLAS's kernels and the Tensor Memory Accelerator
 * may read up to OVERREAD_BYTES past the end of an operand. */
enum { BLACKWELL = 100, OVERREAD_BYTES = 128 * KIB };

void library_call_add_footprint(const struct library_call *call, int device,
                                struct footprint *footprint) {
    footprint->bytes_after = devices[device].architecture >= BLACKWELL ? OVERREAD_BYTES : 0;
    for (size_t i = 0; i < call->count; i++) {
        const struct operand *operand = &call->operands[i];
        footprint_add(
            footprint,
            (struct touch){(uint64_t)operand->address, operand->size_bytes,
                           .slot = (uint16_t)(call->first_slot + i), .use = operand->use,
                           .is_inside = true,
                           .trust = operand->use.passes > 0 ? TRUST_TENSOR_START : TRUST_NONE});
    }
}

static bool is_operand(const struct library_call *call, uint64_t address) {
    for (size_t i = 0; i < call->count; i++) {
        if (address - (uint64_t)call->operands[i].address < MAX(call->operands[i].size_bytes, 1)) {
            return true;
        }
    }
    return false;
}

void library_call_drop_known(const struct library_call *call, struct footprint *footprint,
                             size_t first) {
    size_t kept = first;
    for (size_t i = first; i < footprint->count; i++) {
        if (!is_operand(call, footprint->touches[i].start)) {
            footprint->touches[kept++] = footprint->touches[i];
        }
    }
    footprint->count = kept;
}
