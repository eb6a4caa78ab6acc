/* Records the tensor pointers in each of cuDNN's variant packs, the descriptors that tell
 * cudnnBackendExecute where its tensors are. cuDNN does not let the pointers be read back, so the
 * hook on cudnnBackendSetAttribute (cudnn.c) records them as they are set. Every function needs the
 * lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_PACKS_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_PACKS_H

#include "shim/frameworks/calls/library_call.h"

/* One of a library call's operands is left for the workspace. */
enum { MOST_PACK_TENSORS = MOST_OPERANDS - 1 };

struct cudnn_pack {
    int64_t id_count, pointer_count; /* the length of each list; 0 until that list is set */
    const void *pointers[MOST_PACK_TENSORS];
};

/* Records an attribute that cuDNN has accepted. The descriptor may be of any type: attributes that
 * do not list a variant pack's tensors are ignored. */
void cudnn_packs_note(const void *descriptor, int name, int64_t count, const void *elements);
void cudnn_packs_forget(const void *descriptor);
/* Returns the descriptor's pack, or NULL unless all of the pack's pointers are known. */
const struct cudnn_pack *cudnn_packs_find(const void *descriptor);

#endif
