/* Finds lost writes, even where no contents are kept.
 *
 * Every write to a tensor gives the bytes a new version. The version is recorded twice: under the
 * address, and as a stamp in the physical memory that the address reached. Copies carry stamps
 * along. So if a page is later backed by memory that missed a write, or by another page's memory,
 * the stamp differs from the address's version.
 *
 * A stamp also says whether the bytes are made up, which means that they stand in for a result of
 * GPU code that simgpu did not execute. */
#ifndef SIMGPU_VERSIONS_H
#define SIMGPU_VERSIONS_H

#include "memory/space.h"

/* A version is an even number, and a stamp is a version with or without this bit. */
enum { STAMP_MADE_UP = 1 };

static inline uint64_t stamp_version(uint64_t stamp) {
    return stamp & ~(uint64_t)STAMP_MADE_UP;
}

/* The latest version at the address, or 0. `end` is lowered to where that version ends. */
uint64_t versions_get(uint64_t address, uint64_t *end);
/* The version of the latest write anywhere. Versions only grow. */
uint64_t versions_newest(void);
/* For addresses that are given back. */
void versions_forget(uint64_t start, uint64_t end);

/* Faults unless the range holds its latest versions, and none of those is after `newest_allowed`.
 * Returns whether any of it is made up. */
bool versions_check(struct toucher *toucher, uint64_t start, uint64_t end, uint64_t newest_allowed);

enum provenance {
    WAS_COMPUTED,
    WAS_MADE_UP,
    WAS_ZEROED, /* made up too, and the bytes are set to zero here */
    WAS_KEPT,   /* as made up as the stamps that are there now, such as those that a copy brought */
};

void versions_renew(struct toucher *toucher, uint64_t start, uint64_t end,
                    enum provenance provenance);

/* The first made-up byte of the range in the store, or `end` if there is none. */
uint64_t versions_find_made_up(const struct store *store, uint64_t offset, uint64_t end);

#endif
