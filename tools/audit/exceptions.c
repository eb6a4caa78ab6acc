#include "tools/audit/exceptions.h"

#include "core/kernels/names.h"

#include <string.h>

/* The faults that can be excused, by words from their reasons. */
enum { NO_BASE = 1, UNSCALED = 2, LOADED = 4, CALL = 8, WRITES_INPUT = 16 };
static const char *const faults[] = {"not a pointer parameter", "without scaling",
                                     "pointer that it loads", "calls code", "writes an input"};

static const struct {
    const char *kernels;
    unsigned faults;
    const char *why;
} exceptions[] = {
    {"unrolled_elementwise_kernel reduce_kernel cunn_SoftMaxForwardReg compute_grad_weight* "
     "DeviceSelectSweepKernel radixSortKVInPlace flash_bwd_*",
     NO_BASE,
     "An address is worked out under one test of a bound or a null pointer, and used under a "
     "second. The analysis does not see that the two agree."},
    {"DeviceRadixSort* DeviceSegmentedRadixSortKernel", NO_BASE | UNSCALED | LOADED,
     "CUB scatters keys to offsets that it has counted, within the output. For one-byte keys those "
     "are not scaled, and with 64-bit offsets they look like pointers."},
    {"sort_postprocess_kernel lpmax_cleanup", UNSCALED, "They index arrays of single bytes."},
    {"GammaBetaBackward*", UNSCALED,
     "Its loads are guarded by tests of the row and the column, and their address registers "
     "otherwise "
     "hold values that it loaded."},
    {"multi_tensor_apply_kernel", UNSCALED,
     "Fused optimizers keep their tensors' pointers in a local array, beside the values that they "
     "load, and index both in loops."},
    {"fmha_cutlass*", NO_BASE | UNSCALED | LOADED | CALL,
     "Its tile iterators are spilled to the stack with the sequence offsets that it loads. A build "
     "for another card only calls printf."},
};

bool exceptions_excuse(const char *kernel_name, const char *reason) {
    unsigned fault = 0;
    for (size_t i = 0; i < COUNT(faults); i++) {
        fault |= strstr(reason, faults[i]) != NULL ? 1U << i : 0;
    }
    struct kernel_name name = names_open(kernel_name);
    bool is_excused = false;
    struct word word;
    for (const char *rest = name.own;
         name.text != NULL && names_next(&name, &rest, name.end, &word);) {
        for (size_t i = 0; i < COUNT(exceptions); i++) {
            is_excused |=
                (exceptions[i].faults & fault) != 0 && names_list_has(exceptions[i].kernels, word);
        }
    }
    names_close(&name);
    return is_excused;
}
