/* Units, arithmetic and the status type that the whole library uses. */
#ifndef MEMSHIM_CORE_BASE_H
#define MEMSHIM_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMSHIM_VERSION "0.1.0"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define MILLISECOND_NS UINT64_C(1000000)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MAX_DEVICES = 16, NO_DEVICE = -1 };

enum status {
    STATUS_OK,
    STATUS_NO_MEMORY,
    /* The operation must move or remap a page, and cannot do so safely now, for example because GPU
     * work did not finish before the timeout or a stream capture is open. */
    STATUS_BLOCKED,
};

/* Returns `from - amount`, or 0 if the difference would be negative. */
static inline uint64_t saturating_sub(uint64_t from, uint64_t amount) {
    return from > amount ? from - amount : 0;
}

/* Returns the hash updated with one more word. The hash is not cryptographic. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

#endif
