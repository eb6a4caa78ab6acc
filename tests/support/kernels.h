/* The tests' kernels. */
#ifndef MEMSHIM_TESTS_KERNELS_H
#define MEMSHIM_TESTS_KERNELS_H

#include <stdint.h>

#define MIX "mix"
#define CHASE "chase"
#define SPIN "spin"
/* at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<unsigned>> */
#define VETTED_MIX \
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIjEEEEviT0_"
/* The same template with an extension's functor, my_ext::Chase. */
#define DISGUISED_CHASE "_ZN2at6native29vectorized_elementwise_kernelILi4EN6my_ext5ChaseEEEviT0_"

/* For every `stride`th word below `words`: to = to * keep + from + add. `from` may be NULL. */
struct mix_args {
    uint32_t *to;
    const uint32_t *from;
    uint32_t words, stride, keep, add;
};

/* A mix whose arguments are in device memory, where no scan of the parameters sees them. */
struct chase_args {
    const struct mix_args *mix;
};

/* Runs until the flag is set. */
struct spin_args {
    const volatile uint32_t *flag;
};

/* As large as PyTorch's parameter blocks get, for the benchmark. */
struct wide_args {
    uint64_t words[448];
};

#endif
