#include "shim/frameworks/kernels/uploads.h"

enum { KEPT_WORDS = 4096, KEPT_UPLOADS = 4 };

/* In both kernels the first parameter points to the start of the pointer table, and the third
 * parameter points just past the table's last pointer. */
enum { TABLE_START = 0, TABLE_END = 2 };

/* A ring of the latest copies from pinned memory to the device, from all threads. */
static struct upload {
    const struct thread *thread;
    uint64_t work; /* the thread's work_count, including this copy */
    CUstream stream;
    uint64_t address; /* the copy's destination on the device */
    size_t count;
    uint64_t words[KEPT_WORDS];
} uploads[KEPT_UPLOADS];

static size_t upload_count;
static bool is_wanted; /* one of the two kernels has been launched */

/* Returns whether the address is in pinned host memory. The driver also accepts a device address as
 * the source of a host-to-device copy, and the CPU could not read from such an address. */
static bool is_pinned(const void *address) {
    unsigned type = 0;
    return REAL(cuPointerGetAttributes)(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                        (void *[]){&type}, (CUdeviceptr)address) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST;
}

void uploads_note(const struct transfer *transfer, CUstream stream) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    if (!thread.is_under_pressure || !__atomic_load_n(&is_wanted, __ATOMIC_RELAXED) ||
        !process_manages() || box->srcMemoryType != CU_MEMORYTYPE_HOST ||
        box->dstMemoryType != CU_MEMORYTYPE_DEVICE || box->Height * box->Depth != 1 ||
        transfer->fill_bytes != 0) {
        return;
    }
    uint64_t from = 0;
    uint64_t to = 0;
    box_extent(transfer, SIDE_READ, &from, &(uint64_t){0});
    box_extent(transfer, SIDE_WRITTEN, &to, &(uint64_t){0});
    if (!is_pinned((const void *)from)) {
        return;
    }
    process_lock();
    if (pager_device_at(process.pager, from) == NO_DEVICE) {
        struct upload *upload = &uploads[upload_count++ % KEPT_UPLOADS];
        upload->thread = &thread;
        upload->work = thread.work_count + 1;
        upload->stream = stream;
        upload->address = to;
        upload->count = MIN(box->WidthInBytes / sizeof(uint64_t), KEPT_WORDS);
        memcpy(upload->words, (const void *)from, upload->count * sizeof(uint64_t));
    }
    process_unlock();
}

struct uploaded_pointers uploads_find(const struct kernel_call *launch, CUstream stream) {
    ASSERT_LOCKED();
    if (launch->parameters == NULL) {
        return (struct uploaded_pointers){0};
    }
    __atomic_store_n(&is_wanted, true, __ATOMIC_RELAXED);
    uint64_t start = 0;
    uint64_t end = 0;
    memcpy(&start, launch->parameters[TABLE_START], sizeof start);
    memcpy(&end, launch->parameters[TABLE_END], sizeof end);
    for (size_t age = 1; age <= MIN(upload_count, KEPT_UPLOADS); age++) {
        const struct upload *upload = &uploads[(upload_count - age) % KEPT_UPLOADS];
        if (upload->thread == &thread) {
            bool is_table = upload->work == thread.work_count && upload->stream == stream &&
                            upload->address == start &&
                            end - start <= upload->count * sizeof(uint64_t);
            return (struct uploaded_pointers){upload->words,
                                              is_table ? (end - start) / sizeof(uint64_t) : 0};
        }
    }
    return (struct uploaded_pointers){0};
}
