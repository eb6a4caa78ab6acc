/* The tensors of each of cuDNN's variant packs. cuDNN will not give them back, so they are noted as
 * they are set. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_PACKS_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_PACKS_H

#include "shim/frameworks/calls/library_call.h"

/* One operand is left for the workspace. */
enum { MOST_PACK_TENSORS = MOST_OPERANDS - 1 };

struct cudnn_pack {
    int64_t id_count, pointer_count; /* 0 until they are set */
    const void *pointers[MOST_PACK_TENSORS];
};

/* After cuDNN has accepted an attribute, of any descriptor. */
void cudnn_packs_note(const void *descriptor, int name, int64_t count, const void *elements);
void cudnn_packs_forget(const void *descriptor);
/* NULL unless every one of its pointers is known. */
const struct cudnn_pack *cudnn_packs_find(const void *descriptor);

#endif
