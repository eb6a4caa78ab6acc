/* Sizes as people type them: 8GiB, 8 gib, 8G (all 2^30), 8GB (10^9), 1.5g, 80%. */
#ifndef MEMSHIM_CORE_OPTIONS_SIZE_H
#define MEMSHIM_CORE_OPTIONS_SIZE_H

#include "core/base.h"

struct size {
    enum { SIZE_AUTO, SIZE_BYTES, SIZE_PERCENT } kind;
    uint64_t bytes;
    double percent;
    bool lacks_unit; /* a bare number so small that bytes cannot have been meant */
};

/* Leaves `size` alone if the text is not a size. */
bool size_parse(const char *text, struct size *size);
uint64_t size_resolve(struct size size, uint64_t whole_bytes, uint64_t auto_bytes);

#endif
