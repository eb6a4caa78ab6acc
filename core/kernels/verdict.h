/* What a reading of a kernel's code shows of the memory that it can reach. */
#ifndef MEMSHIM_CORE_KERNELS_VERDICT_H
#define MEMSHIM_CORE_KERNELS_VERDICT_H

#include "core/base.h"

enum reach {
    REACH_UNBOUNDED,
    /* As bounded, but a value loaded from memory is added too. That is safe if it is an index, and
     * nothing in the code tells it from the distance to another tensor. */
    REACH_INDEXED,
    /* Every address is a pointer parameter, plus values that were not loaded, plus at most a loaded
     * index whose width or mask keeps it within MOST_INDEX_BYTES. */
    REACH_BOUNDED,
};

/* Enough for a 16-bit index into a table of 16-byte entries. */
enum { MOST_INDEX_BYTES = 1 << 20 };

/* In MEMSHIM_VETTED, a kernel's name may be followed by this and its `index_bytes`. */
#define REACH_MARK ":reach="

#define INDEXED_REASON \
    "adds a value that it loads to a pointer, which is safe only if that is an index"
#define WAITING_REASON "polls memory in a loop, so it may wait for the host or another kernel"
#define DISASSEMBLER_ADVICE \
    "It comes with Triton and with the CUDA toolkit; set NVDISASM to its path"
#define NO_DISASSEMBLER_REASON "was not proved, since nvdisasm was not found"
#define NO_PROVER_REASON \
    "was not proved, since memshim's prover is not installed beside its library"
#define PROVED_LATE_REASON "was proved during the run, and let moves overlap it from then on"

struct verdict {
    enum reach reach;
    /* Why the kernel is not bounded, as the rest of a sentence that begins with "it". */
    char reason[160];
    uint32_t index_bytes; /* how far such an index can take an address, either way */
};

#endif
