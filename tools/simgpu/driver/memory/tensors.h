/* The framework's tensors, and which of their bytes have been written. Those bytes must keep their
 * latest version (memory/versions.h) for as long as work can name the tensor. */
#ifndef SIMGPU_TENSORS_H
#define SIMGPU_TENSORS_H

#include "memory/versions.h"

struct tensor {
    uint64_t start;
    uint64_t end;
    uint64_t number;
    uint64_t newest_version; /* of those that were written through it */
    unsigned references;
    bool is_freed;
    bool was_captured; /* it was born or named during a stream capture */
    struct ranges written;
};

/* A new reference to the tensor at `address`, or NULL. */
struct tensor *tensor_find(uint64_t address);
/* Like tensor_find, but falls back to a tensor of the graph that was last replayed at the
 * address. Programs go on using a graph's outputs by their address, after the framework has
 * reported them as freed. */
struct tensor *tensor_find_or_replayed(uint64_t address);
/* Like tensor_find_or_replayed, but also finds a tensor that started at `address` and was
 * freed since the last launch. Programs take a temporary's pointer, free the temporary,
 * and then launch. */
struct tensor *tensor_find_for_kernel(uint64_t address);
/* These three take NULL. */
void tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);
/* Work that names the tensor is being submitted. */
void tensor_submitted(struct tensor *tensor);
/* Call this once a kernel's parameters have been read. */
void tensors_forget_just_freed(void);

enum { SAW_MADE_UP = 1, SAW_UNWRITTEN = 2 };

/* Faults if written bytes in the range were lost. Returns what it saw. */
unsigned tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end);
/* Bytes of the range that lie outside the tensor, which may be NULL, get a new version only if they
 * had one. The others are no tensor's, and keep the stamps that a copy brought them. */
void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                  enum provenance provenance);
/* For a kernel that is not executed. Bytes that were never written become made-up zeros, and the
 * others keep their contents under a new version. */
void tensor_may_have_written(struct toucher *toucher, struct tensor *tensor, uint64_t start,
                             uint64_t end);
/* The program reads the store's bytes, and is told if they are made up. */
void tensor_check_host_read(const struct store *store, uint64_t offset, uint64_t size_bytes);

#endif
