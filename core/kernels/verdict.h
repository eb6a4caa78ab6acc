/* A verdict says which memory a kernel can reach, according to an analysis of its PTX (ptx.h) or of
 * its machine code (tools/memshim/vet). The library lets pages move while a kernel runs only if the
 * kernel is bounded, which means that all the memory that it can touch is known. */
#ifndef MEMSHIM_CORE_KERNELS_VERDICT_H
#define MEMSHIM_CORE_KERNELS_VERDICT_H

#include "core/base.h"

enum reach {
    /* The kernel may touch any page or wait for other work, or the analysis could not show
     * otherwise. */
    REACH_UNBOUNDED,
    /* Like REACH_BOUNDED, except that some address also includes an unrestricted value loaded from
     * memory. That is safe if the value is an index, but the code does not distinguish an index
     * from the distance to another tensor. */
    REACH_INDEXED,
    /* Every address is a pointer parameter, plus values that were not loaded, plus at most a loaded
     * index whose width or mask keeps it within MOST_INDEX_BYTES. */
    REACH_BOUNDED,
};

/* Enough for a 16-bit index into a table of 16-byte entries. */
enum { MOST_INDEX_BYTES = 1 << 20 };

/* In MEMSHIM_VETTED, a kernel's name may be followed by this mark and the kernel's
 * `index_bytes`. */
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
    /* How far a narrow loaded index can move an address, in either direction. */
    uint32_t index_bytes;
};

#endif
