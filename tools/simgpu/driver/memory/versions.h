/* Detects lost writes, even when simgpu does not store the contents of memory.
 *
 * Every write to a tensor gives the bytes a new version number. The version is recorded twice:
 * under the virtual address, and as a "stamp" on the physical memory that was mapped there. Copies
 * carry stamps to their destination. If a pager later maps memory that missed a write, or another
 * page's memory, the stamp differs from the address's version and the next access faults.
 *
 * A stamp also says whether the bytes are "made up", which means that they are a placeholder for
 * the result of GPU code that simgpu did not execute. */
#ifndef SIMGPU_VERSIONS_H
#define SIMGPU_VERSIONS_H

#include "memory/space.h"

/* A version is an even number, and a stamp is a version with or without this bit. */
enum { STAMP_MADE_UP = 1 };

static inline uint64_t stamp_version(uint64_t stamp) {
    return stamp & ~(uint64_t)STAMP_MADE_UP;
}

/* Returns the latest version at the address, or 0 if it has none. `end` is lowered as in
 * ranges_get. */
uint64_t versions_get(uint64_t address, uint64_t *end);
/* Returns the version of the latest write to any address. Versions only increase. */
uint64_t versions_newest(void);
/* Erases the versions of an address range that is being given back to the system. */
void versions_forget(uint64_t start, uint64_t end);

/* Faults unless every stamp in the range matches its address's version and no version is newer than
 * `newest_allowed`. Returns whether any of the bytes are made up. */
bool versions_check(struct toucher *toucher, uint64_t start, uint64_t end, uint64_t newest_allowed);

/* Where the bytes of a write came from, which decides whether they are stamped as made up. */
enum provenance {
    WAS_COMPUTED, /* real values */
    WAS_MADE_UP,  /* placeholders */
    WAS_ZEROED,   /* placeholders, which versions_renew also sets to zero */
    /* Made up only where the present stamps say so, such as stamps from a copy's source. */
    WAS_KEPT,
};

/* Records a write: gives [start, end) a new version, and stamps the memory that is mapped there. */
void versions_renew(struct toucher *toucher, uint64_t start, uint64_t end,
                    enum provenance provenance);

/* Returns the store offset of the first made-up byte in [offset, end), or `end` if there is
 * none. */
uint64_t versions_find_made_up(const struct store *store, uint64_t offset, uint64_t end);

#endif
