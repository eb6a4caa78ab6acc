/* The live buffers, their roles, and the totals and snapshots that follow from those.
 *
 * A buffer is a tensor where the framework reports tensors, and else an allocation. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_BUFFERS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_BUFFERS_H

#include "core/profile/allocations/sites.h"
#include "core/ranges.h"

struct buffer {
    RANGE_MEMBERS;
    uint64_t born_tick, died_tick, born_launch, named_launch;
    /* The tick of the snapshot for which this buffer was last added to its group's activations. */
    uint64_t credited_tick;
    uint64_t moved_bytes;
    uint64_t padding_bytes; /* at its end; they count as ROLE_OTHER */
    struct site *site;
    enum role role;
    enum origin origin;
    uint32_t weight; /* 1 + its place among the model's weights, or 0 */
    struct whereabouts where;
    uint16_t model;   /* 1 + the index of the model whose parameter it is, or 0 */
    uint32_t context; /* part of its birth's */
    uint8_t passes_seen;
    bool was_offloaded, is_named, is_measured;
    bool is_declared; /* its role was told to us, and stays */
    bool is_trained;  /* the census says that an optimizer may change it */
    /* The evidence that roles.c weighs. */
    bool born_in_backward, was_used, used_in_backward, is_derived, is_weight_operand;
    bool feeds_forward, in_update, is_weight_copy, is_update_temporary;
    struct buffer *prev, *next;                 /* in one of the profile's lists, if prev is set */
    struct buffer *prev_waiting, *next_waiting; /* among those whose site waits for Python */
};

enum moment {
    MOMENT_PEAK,
    MOMENT_FULLEST_FORWARD, /* the end of a forward pass */
    MOMENT_FULLEST_BACKWARD,
    MOMENT_FULLEST_UPDATE,
    MOMENT_MOST_GRADIENTS,
    MOMENT_LAST_BACKWARD, /* its end */
    MOMENT_LAST_LAUNCH,
    MOMENT_OUT_OF_MEMORY,
    MOMENTS,
};

struct buffers {
    struct ranges tree;
    uint64_t low, high; /* every buffer lies between these */
    struct snapshot now;
    struct snapshot moments[MOMENTS];
    struct series series;
    uint64_t moved_bytes[ROLES], offloaded[ROLES];
};

static inline uint64_t buffer_bytes(const struct buffer *buffer) {
    return buffer->end - buffer->start;
}

static inline uint64_t buffer_own_bytes(const struct buffer *buffer) {
    return buffer_bytes(buffer) - buffer->padding_bytes;
}

/* The first buffer that ends after the address. */
static inline struct buffer *buffers_from(const struct buffers *buffers, uint64_t address) {
    return (struct buffer *)ranges_from(&buffers->tree, address);
}

static inline struct buffer *buffers_find(const struct buffers *buffers, uint64_t address) {
    return (struct buffer *)ranges_find(&buffers->tree, address);
}

static inline struct buffer *buffers_next(struct buffer *buffer) {
    return (struct buffer *)ranges_next(&buffer->range);
}

/* It must overlap no other. */
void buffers_add(struct buffers *buffers, struct buffer *buffer);
/* The record stays the caller's, and may still be given another role. */
void buffers_remove(struct buffers *buffers, struct buffer *buffer);
/* The role holds for the buffer's whole life, so the snapshots are corrected too. */
void buffers_set_role(struct buffers *buffers, struct buffer *buffer, enum role role);
/* Work has covered this many bytes from its start. PyTorch reports a tensor with up to 1 MiB that
 * was not worth splitting off, and this is how that shows. */
void buffers_measure(struct buffers *buffers, struct buffer *buffer, uint64_t size_bytes);
/* Shares a page's copy among the buffers in it. */
void buffers_count_copy(struct buffers *buffers, uint64_t start, uint64_t end, enum tier toward);

#endif
