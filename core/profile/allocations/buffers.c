#include "core/profile/allocations/buffers.h"

/* The most buffers that one page copy is credited to. This bounds the cost of accounting for a page
 * that holds many small tensors. */
enum { MOST_SHARING_A_COPY = 64 };

/* PyTorch's allocator rounds a large tensor up by at most this much. Tensors no larger than this
 * are split off their blocks exactly, and have no padding. */
#define MOST_PADDING_BYTES MIB

/* Advances the tick, and updates the live totals for an allocation (`bytes` > 0) or a free. */
static void count_live(struct buffers *buffers, const struct buffer *buffer, int64_t bytes) {
    buffers->now.tick++;
    buffers->now.buffer_bytes += (uint64_t)bytes;
    buffers->now.bytes[buffer->role] += (uint64_t)bytes + buffer->padding_bytes;
    buffers->now.bytes[ROLE_OTHER] -= buffer->padding_bytes; /* a new buffer has no padding yet */
    site_add_live(buffer->site, bytes, buffers->moments[MOMENT_PEAK].tick);
}

void buffers_add(struct buffers *buffers, struct buffer *buffer) {
    ranges_add(&buffers->tree, &buffer->range);
    buffers->low = buffers->high == 0 ? buffer->start : MIN(buffers->low, buffer->start);
    buffers->high = MAX(buffers->high, buffer->end);
    count_live(buffers, buffer, (int64_t)buffer_bytes(buffer));
    buffer->born_tick = buffers->now.tick;
    buffer->died_tick = UINT64_MAX;
}

void buffers_remove(struct buffers *buffers, struct buffer *buffer) {
    ranges_remove(&buffers->tree, &buffer->range);
    count_live(buffers, buffer, -(int64_t)buffer_bytes(buffer));
    buffer->died_tick = buffers->now.tick;
}

/* Moves `size_bytes` from one role to another, in every snapshot taken during the buffer's life. */
static void correct(struct buffers *buffers, const struct buffer *buffer, uint64_t size_bytes,
                    enum role from, enum role to) {
    struct correction correction = {buffer->born_tick, buffer->died_tick, size_bytes, from, to};
    snapshot_correct(&buffers->now, &correction);
    for (enum moment moment = 0; moment < MOMENTS; moment++) {
        snapshot_correct(&buffers->moments[moment], &correction);
    }
    series_correct(&buffers->series, &correction);
}

void buffers_measure(struct buffers *buffers, struct buffer *buffer, uint64_t size_bytes) {
    uint64_t padding_bytes = buffer_bytes(buffer) - size_bytes;
    if (size_bytes <= MOST_PADDING_BYTES || padding_bytes > MOST_PADDING_BYTES ||
        (buffer->is_measured && padding_bytes >= buffer->padding_bytes)) {
        return;
    }
    buffer->is_measured = true;
    if (padding_bytes != buffer->padding_bytes) {
        correct(buffers, buffer, padding_bytes - buffer->padding_bytes, buffer->role, ROLE_OTHER);
        buffer->padding_bytes = padding_bytes;
    }
}

void buffers_set_role(struct buffers *buffers, struct buffer *buffer, enum role role) {
    if (buffer->is_declared || role == buffer->role) {
        return;
    }
    correct(buffers, buffer, buffer_own_bytes(buffer), buffer->role, role);
    buffers->moved_bytes[buffer->role] -= buffer->moved_bytes;
    buffers->moved_bytes[role] += buffer->moved_bytes;
    buffers->offloaded[buffer->role] -= buffer->was_offloaded;
    buffers->offloaded[role] += buffer->was_offloaded;
    buffer->role = role;
    if (buffer_bytes(buffer) >= buffer->site->largest_bytes) {
        site_set_role(buffer->site, role);
    }
}

void buffers_count_copy(struct buffers *buffers, uint64_t start, uint64_t end, enum tier toward) {
    struct buffer *buffer = buffers_from(buffers, start);
    for (int count = 0; buffer != NULL && buffer->start < end && count < MOST_SHARING_A_COPY;
         count++) {
        uint64_t bytes = MIN(end, buffer->end) - MAX(start, buffer->start);
        buffer->moved_bytes += bytes;
        buffer->site->moved_bytes += bytes;
        buffers->moved_bytes[buffer->role] += bytes;
        if (toward == TIER_HOST && !buffer->was_offloaded) {
            buffer->was_offloaded = true;
            buffers->offloaded[buffer->role]++;
        }
        buffer = buffer->end < end ? buffers_next(buffer) : NULL;
    }
}
