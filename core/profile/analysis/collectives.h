/* Totals of the NCCL calls through which this rank exchanged data with other ranks, by kind of
 * call. The report compares them with the traffic that ZeRO's formula predicts. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_COLLECTIVES_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_COLLECTIVES_H

#include "core/base.h"

enum collective_kind {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_POINT_TO_POINT, /* sends, receives, gathers and scatters */
    COLLECTIVE_KINDS,
};

struct collectives {
    uint64_t calls[COLLECTIVE_KINDS];
    uint64_t bytes[COLLECTIVE_KINDS]; /* each call counts the larger of its two buffers */
};

/* Returns the total bytes as ZeRO's formula counts them. An all-reduce counts twice, as a
 * reduce-scatter and an all-gather. */
static inline uint64_t collectives_volume_bytes(const struct collectives *collectives) {
    uint64_t bytes = collectives->bytes[COLLECTIVE_ALL_REDUCE];
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        bytes += collectives->bytes[kind];
    }
    return bytes;
}

#endif
