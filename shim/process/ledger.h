/* The *ledger* lets the ranks (processes) of a job on one machine share one *allowance* of pinned
 * host memory according to need. Each rank publishes a *claim*, which is the amount that it may
 * pin, and reads the claims of the others. shim/cuda/device/host_frames.c keeps the claim up to
 * date. Every function needs the lock, unless its comment says otherwise.
 *
 * A claim is an fcntl read lock on a byte range of the directory /dev/shm, and the length of the
 * range encodes the amount. So no file is created, no rank ever waits for another's lock, and Linux
 * drops the claim of a rank that is killed. A rank that is not in the ledger, because it starts
 * late or has a different /dev/shm, is assumed to have claimed an equal share of the allowance. */
#ifndef MEMSHIM_SHIM_PROCESS_LEDGER_H
#define MEMSHIM_SHIM_PROCESS_LEDGER_H

#include "core/base.h"

/* Adds this process to the ledger, with an empty claim. */
void ledger_open(void);
/* Closes the ledger's file descriptor. The child of a fork calls this, because the inherited
 * descriptor would keep the parent's claim alive. This function does not need the lock. */
void ledger_close(void);

/* Returns this process's claim, which is a whole number of MiB. */
uint64_t ledger_own_bytes(void);
/* Raises the claim to at least `size_bytes`, and returns true. If all the claims together would
 * then exceed the allowance, leaves the claim unchanged and returns false. */
bool ledger_raise(uint64_t size_bytes, uint64_t allowance_bytes);
/* Lowers the claim to `size_bytes`, rounded up to a MiB. A smaller claim is left unchanged. */
void ledger_lower(uint64_t size_bytes);

/* Sets or clears a flag that says that this rank is waiting for host memory. The other ranks
 * respond by unpinning the memory that they do not use. */
void ledger_set_short(bool is_short);
/* Returns whether another rank of the job has set that flag. */
bool ledger_is_other_short(void);

#endif
