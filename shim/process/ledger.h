/* The *ledger* tells the ranks of a job on one machine how much host memory each has claimed, so
 * that they can share one allowance by need. Every function needs the lock.
 *
 * A claim is a read lock on a range of /dev/shm, and the length of the range is the amount. No file
 * is made, no rank ever waits for another's lock, and Linux drops a killed rank's claim. A rank
 * that has not been seen, because it starts late or has another /dev/shm, counts as having claimed
 * an equal part. */
#ifndef MEMSHIM_SHIM_PROCESS_LEDGER_H
#define MEMSHIM_SHIM_PROCESS_LEDGER_H

#include "core/base.h"

/* Adds this process to the ledger, with an empty claim. */
void ledger_open(void);
/* For the child of a fork, which would otherwise keep its parent's claim alive. Needs no lock. */
void ledger_close(void);

uint64_t ledger_own_bytes(void);
/* Raises the claim to `size_bytes`, if all the claims then fit in the allowance. */
bool ledger_raise(uint64_t size_bytes, uint64_t allowance_bytes);
void ledger_lower(uint64_t size_bytes);

/* A rank that is short of memory says so, and the others then unpin what they can do without. */
void ledger_set_short(bool is_short);
bool ledger_is_other_short(void);

#endif
