/* The set of live buffers, with the totals by role and the snapshots of those totals. This is the
 * central data structure of the allocation profile (profile.h).
 *
 * A *buffer* is a tensor if the framework sends tensor events, and otherwise a whole allocation.
 * Its allocation is its *birth* and its free is its *death*. series.h defines roles, ticks and
 * snapshots, profile.h defines studied launches and updates, and roles.h infers the roles. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_BUFFERS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_BUFFERS_H

#include "core/profile/allocations/sites.h"
#include "core/ranges.h"

struct buffer {
    RANGE_MEMBERS;
    /* The ticks of its birth and death (UINT64_MAX while it lives), and the numbers of the launch
     * before its birth and of the latest studied launch that used it. */
    uint64_t born_tick, died_tick, born_launch, named_launch;
    /* The tick of the snapshot for which this buffer was last added to its group's activations. */
    uint64_t credited_tick;
    uint64_t moved_bytes; /* the bytes of this buffer that moves have copied, in either direction */
    uint64_t padding_bytes; /* the allocator's rounding at the end, which counts as ROLE_OTHER */
    struct site *site;
    enum role role;
    enum origin origin;
    /* 1 + its index in model.weights, or 0. The index is valid only until the first backward pass,
     * which sorts the weights. */
    uint32_t weight;
    struct whereabouts where;
    uint16_t model;      /* 1 + the index of the model whose parameter it is, or 0 */
    uint32_t context;    /* the low bits of its birth's context hash (see profile.h) */
    uint8_t passes_seen; /* the backward passes that have begun during its life, up to 2 */
    /* `is_named`: the program gave it a name. `is_measured`: `padding_bytes` has been estimated,
     * and can now only shrink. */
    bool was_offloaded, is_named, is_measured;
    bool is_declared; /* the program or the census stated its role, so inference cannot change it */
    bool is_trained;  /* the census says that an optimizer may change it */
    /* The evidence from which roles.c infers the role:
     * - is_derived: it was probably computed by a kernel from an older buffer.
     * - is_weight_operand: it was a matmul's weight before the first backward pass.
     * - feeds_forward: it was used together with a younger buffer before the first backward pass.
     * - in_update: a launch of an optimizer's update used it.
     * - is_weight_copy: it is autocast's copy of a parameter.
     * - is_update_temporary: it is a temporary of the optimizer. */
    bool born_in_backward, was_used, used_in_backward, is_derived, is_weight_operand;
    bool feeds_forward, in_update, is_weight_copy, is_update_temporary;
    struct buffer *prev, *next; /* links in roles.young or roles.limbo, if prev is set */
    struct buffer *prev_waiting, *next_waiting; /* links in profile.waiting */
};

/* The instants at which a snapshot is kept. "Fullest" means with the most bytes in buffers. */
enum moment {
    MOMENT_PEAK,
    MOMENT_FULLEST_FORWARD, /* at the end of a forward pass */
    MOMENT_FULLEST_BACKWARD,
    MOMENT_FULLEST_UPDATE, /* while some temporary of the optimizer is alive */
    MOMENT_MOST_GRADIENTS, /* at the end of the backward pass that left the most gradients */
    MOMENT_LAST_BACKWARD,  /* at the end of the latest backward pass */
    MOMENT_LAST_LAUNCH,    /* just before the latest free that directly followed a launch */
    MOMENT_OUT_OF_MEMORY,  /* at the latest refused allocation */
    MOMENTS,
};

struct buffers {
    struct ranges tree;
    uint64_t low, high; /* every buffer lies between these addresses */
    struct snapshot now;
    struct snapshot moments[MOMENTS];
    struct series series;
    /* By role: bytes copied, and buffers ever evicted. */
    uint64_t moved_bytes[ROLES], offloaded[ROLES];
};

static inline uint64_t buffer_bytes(const struct buffer *buffer) {
    return buffer->end - buffer->start;
}

/* Returns the buffer's size without its padding. */
static inline uint64_t buffer_own_bytes(const struct buffer *buffer) {
    return buffer_bytes(buffer) - buffer->padding_bytes;
}

/* Returns the first buffer that ends after the address, or NULL. */
static inline struct buffer *buffers_from(const struct buffers *buffers, uint64_t address) {
    return (struct buffer *)ranges_from(&buffers->tree, address);
}

/* Returns the buffer that contains the address, or NULL. */
static inline struct buffer *buffers_find(const struct buffers *buffers, uint64_t address) {
    return (struct buffer *)ranges_find(&buffers->tree, address);
}

static inline struct buffer *buffers_next(struct buffer *buffer) {
    return (struct buffer *)ranges_next(&buffer->range);
}

/* Adds a buffer, which must not overlap any live buffer. */
void buffers_add(struct buffers *buffers, struct buffer *buffer);
/* Removes a buffer. The caller keeps the record, and may still change its role. */
void buffers_remove(struct buffers *buffers, struct buffer *buffer);
/* Changes the role, unless it was declared. A role applies to the buffer's whole life, so earlier
 * snapshots are corrected too. */
void buffers_set_role(struct buffers *buffers, struct buffer *buffer, enum role role);
/* Notes that some work covers the first `size_bytes` of the buffer. PyTorch reports a tensor with
 * up to 1 MiB of rounding that was not worth splitting off. If `size_bytes` is over 1 MiB and the
 * rest of the buffer is that small, the rest is counted as padding, unless earlier work covered
 * more. */
void buffers_measure(struct buffers *buffers, struct buffer *buffer, uint64_t size_bytes);
/* Credits the copy of a page, from `start` to `end`, to the first 64 buffers in that page and to
 * their sites. */
void buffers_count_copy(struct buffers *buffers, uint64_t start, uint64_t end, enum tier toward);

#endif
