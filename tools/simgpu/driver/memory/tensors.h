/* Tracks the program's tensors, so that simgpu can detect a pager that loses their data.
 *
 * The runtime stand-in reports each tensor's allocation and free through simgpu_note_tensor. Work
 * looks up the tensors that it refers to when it is created, and holds a reference to each. When
 * the work runs, every byte that was ever written to the tensor must still hold its latest version,
 * or the work faults. memory/versions.h defines versions and made-up bytes. */
#ifndef SIMGPU_TENSORS_H
#define SIMGPU_TENSORS_H

#include "memory/versions.h"

struct tensor {
    uint64_t start;
    uint64_t end;
    uint64_t number;         /* identifies the tensor in the trace */
    uint64_t newest_version; /* the version of the latest write through this tensor */
    unsigned references;
    bool is_freed;
    bool was_captured;     /* the tensor was allocated or referred to during a stream capture */
    struct ranges written; /* the addresses that work has written through this tensor */
};

/* Returns a new reference to the allocated tensor that contains `address`, or NULL. */
struct tensor *tensor_find(uint64_t address);
/* Like tensor_find, but falls back to a tensor of the graph that was last replayed at the
 * address. Programs go on using a graph's outputs by their address, after the framework has
 * reported them as freed. */
struct tensor *tensor_find_or_replayed(uint64_t address);
/* Like tensor_find_or_replayed, but also finds a tensor that started at `address` and was
 * freed since the last launch. Programs take a temporary's pointer, free the temporary,
 * and then launch. */
struct tensor *tensor_find_for_kernel(uint64_t address);
/* tensor_retain, tensor_release and tensor_submitted accept NULL. */
void tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);
/* Notes that work that may write the tensor is being submitted. If the tensor belongs to a graph
 * and has been freed, tensor_find_or_replayed finds it from now on. */
void tensor_submitted(struct tensor *tensor);
/* Forgets the tensors that were freed since the last launch. Call this after looking up all the
 * tensors of a launch. */
void tensors_forget_just_freed(void);

/* Flags that tensor_read returns: some bytes were made up, or some had never been written. */
enum { SAW_MADE_UP = 1, SAW_UNWRITTEN = 2 };

/* Checks a read of [start, end), and faults if written bytes of the tensor have been lost. Returns
 * SAW_ flags, or 0 if `tensor` is NULL. */
unsigned tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end);
/* Records a write of [start, end) by giving the bytes a new version. `tensor` may be NULL. Bytes
 * outside the tensor get a new version only if their address already has one. The remaining bytes
 * belong to no tensor, and keep any stamps that a copy gave them. */
void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                  enum provenance provenance);
/* Records a possible write by a kernel that simgpu does not execute. Bytes that were never written
 * become made-up zeros, and the others keep their contents under a new version. Inside an operator
 * (work/operators.h), those other bytes are also stamped as made up. `tensor` must not be NULL. */
void tensor_may_have_written(struct toucher *toucher, struct tensor *tensor, uint64_t start,
                             uint64_t end);
/* Checks bytes that are being copied to the program's host memory. If any are made up, warns once,
 * or ends the process under SIMGPU_COMPUTE=1. */
void tensor_check_host_read(const struct store *store, uint64_t offset, uint64_t size_bytes);

#endif
