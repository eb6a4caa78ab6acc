/* The hooks on legacy IPC. shim/hooks/ipc.h describes how they work. */
#include "shim/hooks/ipc.h"
#include "shim/cuda/context/backend.h"
#include "shim/cuda/device/devices.h"
#include "shim/cuda/ipc/export.h"
#include "shim/hooks/sharing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* Another process's allocation, which one context of this process has opened. */
struct import {
    struct import *next;
    struct ticket ticket;
    CUcontext context;
    uint64_t base; /* the start of the address range that the pages are mapped in, or 0 */
    uint32_t mapped_pages;
    unsigned opens; /* how many opens have not been closed yet */
};

static struct import *imports;

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    if (handle == NULL || !process_manages()) {
        return REAL(cuIpcGetMemHandle)(handle, address);
    }
    process_lock();
    struct allocation_facts allocation;
    bool ours = pager_find_allocation(process.pager, address, &allocation);
    uint64_t page_bytes = pager_device_facts(process.pager, allocation.device).page_bytes;
    bool can_export = frame_kind_exports_fds(&devices[allocation.device].frame_kind);
    process_unlock();
    if (!ours) {
        return REAL(cuIpcGetMemHandle)(handle, address);
    }
    CUresult result = allocation.owner.context == NULL ? CUDA_ERROR_INVALID_VALUE
                      : !can_export                    ? CUDA_ERROR_NOT_SUPPORTED
                                                       : sharing_lend(&allocation);
    struct ticket ticket;
    if (result == CUDA_SUCCESS && !export_issue(&allocation, page_bytes, &ticket)) {
        result = CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (result == CUDA_SUCCESS) {
        memset(handle, 0, sizeof *handle);
        memcpy(handle, &ticket, sizeof ticket);
    }
    return result;
}

static uint64_t address_of(const struct import *import) {
    return import->base + import->ticket.start % import->ticket.page_bytes;
}

static void unmap_import(struct import *import) {
    uint64_t page_bytes = import->ticket.page_bytes;
    for (uint64_t i = 0; i < import->mapped_pages; i++) {
        backend.unmap(import->base + i * page_bytes, page_bytes);
    }
    if (import->base != 0) {
        backend.unreserve(import->base, import->ticket.page_count * page_bytes);
    }
    free(import);
}

void ipc_forget_context(CUcontext context) {
    ASSERT_LOCKED();
    for (struct import **link = &imports; *link != NULL;) {
        struct import *import = *link;
        if (import->context == context) {
            *link = import->next;
            unmap_import(import);
        } else {
            link = &import->next;
        }
    }
}

static bool map_next_page(struct import *import, int connection, int device) {
    int fd = export_receive_page(connection);
    CUmemGenericAllocationHandle frame = 0;
    bool imported = fd >= 0 && REAL(cuMemImportFromShareableHandle)(
                                   &frame, (void *)(intptr_t)fd,
                                   CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == CUDA_SUCCESS;
    uint64_t page_bytes = import->ticket.page_bytes;
    bool mapped = imported && backend.map(device, import->base + import->mapped_pages * page_bytes,
                                          page_bytes, (struct frame_handle){frame, NULL});
    import->mapped_pages += mapped;
    if (imported) {
        backend.release_frame((struct frame_handle){frame, NULL});
    }
    if (fd >= 0) {
        close(fd);
    }
    return mapped;
}

/* Maps all the pages of the exporter's allocation. This function runs without the lock, since the
 * exporter may be slow to answer. */
static CUresult map_import(struct import *import) {
    CUdevice device = 0;
    CUresult result = REAL(cuCtxGetDevice)(&device);
    int connection =
        result == CUDA_SUCCESS && device < MAX_DEVICES ? export_connect(&import->ticket) : -1;
    if (connection < 0) {
        return result != CUDA_SUCCESS ? result : CUDA_ERROR_INVALID_HANDLE;
    }
    const struct ticket *ticket = &import->ticket;
    if (backend.reserve(ticket->page_count * ticket->page_bytes, ticket->page_bytes,
                        &import->base)) {
        while (import->mapped_pages < ticket->page_count &&
               map_next_page(import, connection, device)) {
        }
    }
    close(connection);
    return import->base != 0 && import->mapped_pages == ticket->page_count ? CUDA_SUCCESS
                                                                           : CUDA_ERROR_MAP_FAILED;
}

/* As with the driver, a context that opens the same handle again gets the same address, and must
 * close the handle once for each open. */
static CUresult open_ticket(CUdeviceptr *address, const CUipcMemHandle *handle) {
    struct import wanted = {.opens = 1};
    memcpy(&wanted.ticket, handle, sizeof wanted.ticket);
    REAL(cuCtxGetCurrent)(&wanted.context);
    struct import *import = NULL;
    process_lock();
    LL_FOREACH (imports, import) {
        if (import->context == wanted.context &&
            import->ticket.socket_id == wanted.ticket.socket_id &&
            import->ticket.start == wanted.ticket.start &&
            import->ticket.allocation_id == wanted.ticket.allocation_id) {
            import->opens++;
            *address = address_of(import);
            break;
        }
    }
    process_unlock();
    if (import != NULL) {
        return CUDA_SUCCESS;
    }
    if ((import = malloc(sizeof *import)) == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *import = wanted;
    CUresult result = map_import(import);
    if (result != CUDA_SUCCESS) {
        bool was_lent = import->mapped_pages > 0;
        unmap_import(import);
        if (was_lent) {
            export_return(wanted.ticket);
        }
        return result;
    }
    *address = address_of(import);
    process_lock();
    LL_PREPEND(imports, import);
    process_unlock();
    return CUDA_SUCCESS;
}

static bool is_ticket(const CUdeviceptr *address, const CUipcMemHandle *handle) {
    return address != NULL && process_mode() != MODE_OFF &&
           memcmp(handle, TICKET_MAGIC, strlen(TICKET_MAGIC)) == 0;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    return is_ticket(address, &handle) ? open_ticket(address, &handle)
                                       : REAL(cuIpcOpenMemHandle)(address, handle, flags);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    return is_ticket(address, &handle) ? open_ticket(address, &handle)
                                       : REAL(cuIpcOpenMemHandle_v2)(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    struct import *import = NULL;
    bool is_last = false;
    if (process_mode() != MODE_OFF) {
        process_lock();
        for (import = imports; import != NULL && address_of(import) != address;
             import = import->next) {
        }
        is_last = import != NULL && --import->opens == 0;
        if (is_last) {
            LL_DELETE(imports, import);
        }
        process_unlock();
    }
    if (!is_last) {
        return import != NULL ? CUDA_SUCCESS : REAL(cuIpcCloseMemHandle)(address);
    }
    /* cuMemUnmap does not wait for the work that uses the memory, so the hook waits first. */
    CUresult result = REAL(cuCtxSynchronize)();
    struct ticket ticket = import->ticket;
    unmap_import(import);
    if (result == CUDA_SUCCESS) {
        export_return(ticket);
    }
    return result;
}
