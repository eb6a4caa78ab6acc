/* Parses sizes as people type them in options and flags: 8GiB, 8 gib and 8G (all 8 x 2^30 bytes),
 * 8GB (8 x 10^9), 1.5g, 80% and auto. A percentage or auto becomes bytes only in size_resolve,
 * since the size of the card or of RAM is not known when options are parsed. */
#ifndef MEMSHIM_CORE_OPTIONS_SIZE_H
#define MEMSHIM_CORE_OPTIONS_SIZE_H

#include "core/base.h"

struct size {
    enum { SIZE_AUTO, SIZE_BYTES, SIZE_PERCENT } kind;
    uint64_t bytes;
    double percent;
    bool lacks_unit; /* a bare number above 0 and under 1 MiB, so the unit was probably forgotten */
};

/* Returns false, and leaves `size` unchanged, if the text is not a size. */
bool size_parse(const char *text, struct size *size);
/* Returns the size in bytes. A percentage is taken of `whole_bytes`, and auto gives
 * `auto_bytes`. */
uint64_t size_resolve(struct size size, uint64_t whole_bytes, uint64_t auto_bytes);

#endif
