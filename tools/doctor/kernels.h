/* The parameters of the probe's kernels. */
#ifndef MEMSHIM_DOCTOR_KERNELS_H
#define MEMSHIM_DOCTOR_KERNELS_H

#include <stdint.h>

/* `add` adds to each word. `tally` adds to the first, atomically, once for each. `search` only
 * reads, unless it finds the amount. */
struct words_args {
    uint32_t *words;
    uint32_t count, amount;
};

/* `hold` runs until the flag is set. */
struct hold_args {
    const volatile uint32_t *flag;
};

#endif
