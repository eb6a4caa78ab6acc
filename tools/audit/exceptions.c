#include "tools/audit/exceptions.h"

#include "core/kernels/names.h"

#include <string.h>

/* The kinds of rejection that can be excused. Bit i is recognised by finding faults[i] in the
 * verdict's reason, so these phrases must match the messages in tools/memshim/vet. */
enum { NO_BASE = 1, UNSCALED = 2, LOADED = 4, CALL = 8 };
static const char *const faults[] = {"not a pointer parameter", "without scaling",
                                     "pointer that it loads", "calls code"};

static const struct {
    const char *kernels; /* names separated by spaces; a trailing * matches any ending */
    unsigned faults;
    const char *functors; /* the kernel's name must also contain one of these; NULL for any */
    const char *why;      /* documentation only */
} exceptions[] = {
    {"reduce_kernel cunn_SoftMaxForwardReg compute_grad_weight* radixSortKVInPlace "
     "multi_tensor_apply_kernel",
     NO_BASE, NULL,
     "An address is computed under one bounds check or null check, and used under a second check. "
     "The analysis does not see that the two checks are equivalent."},
    {"unrolled_elementwise_kernel vectorized_elementwise_kernel GammaBetaBackward*",
     NO_BASE | UNSCALED, NULL,
     "As in the first entry, for a tensor's last elements. Where the check fails, the register may "
     "hold a loaded "
     "value."},
    {"unrolled_elementwise_kernel vectorized_elementwise_kernel", LOADED,
     "addcdiv_cuda_kernel logical_* masked_fill_kernel",
     "As in the second entry, but the loaded value is as wide as a pointer."},
    {"DeviceRadixSort* DeviceSegmentedRadixSortKernel DeviceSelectSweepKernel",
     NO_BASE | UNSCALED | LOADED, NULL,
     "CUB scatters to offsets that it has counted, within the output. For one-byte keys the "
     "offsets are not scaled, and 64-bit offsets look like pointers."},
    {"sort_postprocess_kernel lpmax_cleanup searchsorted_cuda_kernel", UNSCALED, NULL,
     "These kernels index arrays of single bytes."},
    {"indexing_backward_kernel indexing_backward_kernel_quantized", NO_BASE, NULL,
     "In PyTorch 2.4 these kernels add a 64-bit offset that the compiler keeps among its literals, "
     "in constant bank 2. The analysis mistakes the offset for a base address."},
    {"max_pool_backward_nhwc", LOADED, NULL,
     "The kernel only compares the 64-bit indices that it loads, and reads a gradient where they "
     "match."},
    {"multi_tensor_apply_kernel", UNSCALED | LOADED, "FusedAdamMathFunctor*",
     "The kernel keeps its tensors' pointers in a local array, beside the values that it loads."},
    {"multi_tensor_apply_kernel", LOADED, "FusedSgdMathFunctor",
     "The kernel fetches the pointer to its learning rate under one null check, and uses the "
     "pointer under a second. Where the check fails, the register may hold a loaded value."},
    {"fmha_cutlass* flash_fwd_* flash_bwd_*", NO_BASE | UNSCALED | LOADED | CALL, NULL,
     "Attention adds sequence offsets that it loads, under null checks, and spills its "
     "tiles' pointers to the stack. A build for another card only calls printf."},
};

static bool has_word(const struct kernel_name *name, const char *end, const char *list) {
    struct word word;
    for (const char *rest = name->own; names_next(name, &rest, end, &word);) {
        if (names_list_has(list, word)) {
            return true;
        }
    }
    return false;
}

bool exceptions_excuse(const char *kernel_name, const char *reason) {
    unsigned fault = 0;
    for (size_t i = 0; i < COUNT(faults); i++) {
        fault |= strstr(reason, faults[i]) != NULL ? 1U << i : 0;
    }
    struct kernel_name name = names_open(kernel_name);
    bool is_excused = false;
    for (size_t i = 0; name.text != NULL && i < COUNT(exceptions); i++) {
        is_excused |= (exceptions[i].faults & fault) != 0 &&
                      has_word(&name, name.end, exceptions[i].kernels) &&
                      (exceptions[i].functors == NULL ||
                       has_word(&name, strchr(name.end, '\0'), exceptions[i].functors));
    }
    names_close(&name);
    return is_excused;
}
