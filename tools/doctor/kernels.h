/* The parameters of the kernels in kernels.cu, which the doctor's checks launch. */
#ifndef MEMSHIM_DOCTOR_KERNELS_H
#define MEMSHIM_DOCTOR_KERNELS_H

#include <stdint.h>

/* The parameter of three kernels, which each run over `count` words. `add` adds `amount` to every
 * word. `tally` atomically adds `amount` to the first word, `count` times. `search` reads every
 * word and so measures read bandwidth; it writes only if a word equals `amount`. */
struct words_args {
    uint32_t *words;
    uint32_t count, amount;
};

/* The parameter of `hold`, which spins until `*flag` is nonzero. */
struct hold_args {
    const volatile uint32_t *flag;
};

#endif
