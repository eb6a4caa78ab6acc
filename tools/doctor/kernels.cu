/* The kernels that the doctor's checks launch; kernels.h describes them. The macros of
 * simgpu_kernel.h let this file compile both to PTX and, for simgpu, to CPU code. */
#include "simgpu_kernel.h"
#include "tools/doctor/kernels.h"

KERNEL(add, struct words_args) {
    FOR_EACH (i, args.count) {
        GLOBAL(args.words[i]) += args.amount;
    }
}

KERNEL(search, struct words_args) {
    FOR_EACH (i, args.count) {
        if (GLOBAL(args.words[i]) == args.amount) {
            GLOBAL(args.words[0]) = 0;
        }
    }
}

KERNEL(tally, struct words_args) {
    FOR_EACH (i, args.count) {
        ATOMIC_ADD(args.words[0], args.amount);
    }
}

KERNEL(hold, struct hold_args) {
    WAIT_UNTIL_SET(*args.flag);
}
