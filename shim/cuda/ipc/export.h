/* Implements legacy IPC (cuIpcGetMemHandle) for memshim's allocations, because the driver does not
 * support it for memory that is mapped with cuMemMap. shim/hooks/ipc.c uses both the exporter's and
 * the importer's functions.
 *
 * The IPC handle holds a "ticket", which names a Unix socket of the exporting process. An importer,
 * which must also run under memshim, connects and sends the ticket. A server thread in the exporter
 * replies with one file descriptor for each page of the allocation. The importer connects again to
 * report that it has closed the handle. Each side checks that the other runs as the same user. */
#ifndef MEMSHIM_SHIM_CUDA_IPC_EXPORT_H
#define MEMSHIM_SHIM_CUDA_IPC_EXPORT_H

#include "shim/process/process.h"

#define TICKET_MAGIC "memshim1"

struct ticket {
    /* TICKET_MAGIC, which distinguishes a ticket from a handle that the driver made. */
    char magic[8];
    /* A random number that names the exporter's socket. */
    uint64_t socket_id;
    /* A random number that proves that the ticket came from the exporter. */
    uint64_t secret;
    /* The allocation's address in the exporter. */
    uint64_t start;
    /* Distinguishes the allocation from a later one at the same address. */
    uint64_t allocation_id;
    uint64_t page_bytes;
    uint32_t page_count;
    uint32_t is_returned; /* set by an importer that has unmapped the allocation */
};

_Static_assert(sizeof(struct ticket) <= sizeof(CUipcMemHandle), "a ticket travels as a handle");

/* Fills in a ticket for the allocation, and starts the server thread if it is not running. Returns
 * false if the server cannot be started. The allocation must already be locked on the device by
 * sharing_lend. Call this function without the lock. */
bool export_issue(const struct allocation_facts *allocation, uint64_t page_bytes,
                  struct ticket *ticket);

/* For the importer: connects to the exporter and sends the ticket. Returns the socket, or -1. */
int export_connect(const struct ticket *ticket);
/* For the importer: returns the file descriptor of the allocation's next page, or -1. */
int export_receive_page(int connection);
/* Tells the exporter that the importer has unmapped the allocation. */
void export_return(struct ticket ticket);

#endif
