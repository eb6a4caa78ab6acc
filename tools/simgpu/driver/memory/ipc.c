/* Legacy IPC (cuIpcGetMemHandle and related calls). As on hardware, it works only on memory from
 * cuMemAlloc. A handle names a memfd of the exporter, which the importer opens through /proc. */
#include "memory/space.h"
#include "work/queue.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct ticket {
    char magic[8];
    pid_t pid;
    int fd;
};

static const char MAGIC[8] = "simgpu";

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT);
    struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL && mapping->kind == MAPPING_PLAIN, CUDA_ERROR_INVALID_VALUE);
    TRY(store_share(mapping->store));
    struct ticket ticket = {.pid = getpid(), .fd = mapping->store->shared_fd};
    memcpy(ticket.magic, MAGIC, sizeof MAGIC);
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    (void)flags;
    struct ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(memcmp(ticket.magic, MAGIC, sizeof MAGIC) == 0, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(ticket.pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket.pid, ticket.fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(fd >= 0, CUDA_ERROR_INVALID_HANDLE);
    struct store *store = NULL;
    CUresult result = store_import(&store, fd);
    close(fd);
    TRY(result);
    *address = space_reserve(store->size_bytes, GRANULE_BYTES);
    space_map(*address, store->size_bytes, MAPPING_IPC, store);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT);
    queue_wait_context(context_current());
    struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL && mapping->kind == MAPPING_IPC && mapping->start == address,
            CUDA_ERROR_INVALID_VALUE);
    space_unmap(mapping);
    return CUDA_SUCCESS;
}
