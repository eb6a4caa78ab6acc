/* Legacy IPC, which the driver cannot do for mapped memory.
 *
 * The handle names a socket of the exporting process. An importer, which must also run under the
 * shim, connects and is sent one file descriptor for each page of the allocation. It connects again
 * to say that it has closed the handle. Each end checks that the other is the same user. */
#ifndef MEMSHIM_SHIM_CUDA_IPC_EXPORT_H
#define MEMSHIM_SHIM_CUDA_IPC_EXPORT_H

#include "shim/process/process.h"

#define TICKET_MAGIC "memshim1"

struct ticket {
    char magic[8];
    uint64_t socket_id;
    uint64_t secret;
    uint64_t start;
    uint64_t allocation_id;
    uint64_t page_bytes;
    uint32_t page_count;
    uint32_t is_returned; /* set by an importer that has unmapped the allocation */
};

_Static_assert(sizeof(struct ticket) <= sizeof(CUipcMemHandle), "a ticket travels as a handle");

/* Makes a ticket, and starts the thread that answers importers. The allocation must already be
 * locked on the device by sharing_lend. Call it without the lock. */
bool export_issue(const struct allocation_facts *allocation, uint64_t page_bytes,
                  struct ticket *ticket);

/* For the importer. Each returns a descriptor, or -1. */
int export_connect(const struct ticket *ticket);
int export_receive_page(int connection);
/* Tells the exporter that the importer has unmapped the allocation. */
void export_return(struct ticket ticket);

#endif
