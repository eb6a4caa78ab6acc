/* The kernels that kernels.h describes. The macros of simgpu_kernel.h let this source be built both
 * as host code for simgpu and as PTX for a real GPU. */
#include "simgpu_kernel.h"
#include "tests/support/kernels.h"

#define MIX_BODY(mix)                                                     \
    FOR_EACH (i, ((mix).words + (mix).stride - 1) / (mix).stride) {       \
        size_t at = i * (mix).stride;                                     \
        uint32_t old = (mix).keep != 0 ? GLOBAL((mix).to[at]) : 0;        \
        uint32_t other = (mix).from != NULL ? GLOBAL((mix).from[at]) : 0; \
        GLOBAL((mix).to[at]) = old * (mix).keep + other + (mix).add;      \
    }

KERNEL(mix, struct mix_args) {
    MIX_BODY(args);
}

KERNEL(_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIjEEEEviT0_,
       struct mix_args) {
    MIX_BODY(args);
}

KERNEL(chase, struct chase_args) {
    struct mix_args hidden = GLOBAL(*args.mix);
    MIX_BODY(hidden);
}

KERNEL(_ZN2at6native29vectorized_elementwise_kernelILi4EN6my_ext5ChaseEEEviT0_, struct chase_args) {
    struct mix_args hidden = GLOBAL(*args.mix);
    MIX_BODY(hidden);
}

KERNEL(spin, struct spin_args) {
    WAIT_UNTIL_SET(*args.flag);
}
