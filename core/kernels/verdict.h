/* What a reading of a kernel's code shows of the memory that it can reach. */
#ifndef MEMSHIM_CORE_KERNELS_VERDICT_H
#define MEMSHIM_CORE_KERNELS_VERDICT_H

#include "core/base.h"

enum reach {
    REACH_UNBOUNDED,
    /* As bounded, but a value loaded from memory is added too. That is safe if it is an index, and
     * nothing in the code tells it from the distance to another tensor. */
    REACH_INDEXED,
    REACH_BOUNDED, /* every address is a pointer parameter plus values that were not loaded */
};

/* A set of the 8-byte words of a kernel's parameters. Words 64 apart share a bit. */
#define EVERY_WORD UINT64_MAX

static inline uint64_t word_bit(uint64_t word) {
    return UINT64_C(1) << word % 64;
}

#define INDEXED_REASON \
    "adds a value that it loads to a pointer, which is safe only if that is an index"
#define WAITING_REASON "polls memory in a loop, so it may wait for the host or another kernel"

struct verdict {
    enum reach reach;
    uint64_t written_words; /* the pointers that it may write through */
    char reason[160];       /* unless it is bounded; it can follow "it" */
    /* From machine code only: the pointers that it uses at all, and that some store has as its only
     * possible base. */
    uint64_t used_words, surely_written_words;
};

#endif
