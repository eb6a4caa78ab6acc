/* The names and parameters of the test kernels, which kernels.cu defines. Each kernel has one
 * parameter, a struct.
 *
 * The kernels differ in what memshim can know about them. A launch of a "vetted" kernel is bounded:
 * memshim knows that the kernel touches only the buffers that its parameters point to. Any other
 * launch is unbounded, and may touch any page. VETTED_MIX is the only kernel here that is vetted by
 * default, because its name is that of a PyTorch kernel on memshim's list. */
#ifndef MEMSHIM_TESTS_KERNELS_H
#define MEMSHIM_TESTS_KERNELS_H

#include <stdint.h>

#define MIX "mix"
#define CHASE "chase"
#define SPIN "spin"
/* MIX's code under the name of at::native::vectorized_elementwise_kernel<4,
 * at::native::CUDAFunctor_add<unsigned>>. */
#define VETTED_MIX \
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIjEEEEviT0_"
/* CHASE's code under the name of the same template with an extension's functor, my_ext::Chase.
 * memshim must not treat this kernel as vetted. */
#define DISGUISED_CHASE "_ZN2at6native29vectorized_elementwise_kernelILi4EN6my_ext5ChaseEEEviT0_"

/* The parameters of MIX. For every `stride`th word below `words`, the kernel computes to = to *
 * keep + from + add. If `from` is NULL, its words count as 0. */
struct mix_args {
    uint32_t *to;
    const uint32_t *from;
    uint32_t words, stride, keep, add;
};

/* The parameters of CHASE, which does the same as MIX but loads its mix_args from memory. The tests
 * call the pointers in those mix_args "hidden", because no scan of the parameters can find them. */
struct chase_args {
    const struct mix_args *mix;
};

/* The parameters of SPIN, which runs until the flag is set. */
struct spin_args {
    const volatile uint32_t *flag;
};

/* A parameter block as large as PyTorch's largest, for the benchmark of launch overhead. */
struct wide_args {
    uint64_t words[448];
};

#endif
