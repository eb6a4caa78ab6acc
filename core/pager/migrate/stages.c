#include "core/pager/migrate/stages.h"

/* Enough whole copies are timed to know PCIe's rate. */
enum { FIRST_TIMED = 16, THEN_TIMED_EVERY = 128 };

/* A call to copy costs about as much as copying two pieces, so shorter gaps are copied too. */
enum { SHORTEST_GAP_PIECES = 3 };

static size_t pieces_of(const struct migrator *migrator) {
    return migrator->pages->view.page_bytes / DIGEST_PIECE_BYTES;
}

/* NULL if the lane has no stream now. */
static void *stream_of(struct migrator *migrator, enum lane lane) {
    const struct frames *frames = &migrator->pages->frames;
    void *stream = frames->gpu->lane_stream(frames->device, lane);
    if (stream != NULL) {
        migrator->lanes[lane].tracker.stream = stream;
    }
    return stream;
}

static void add_to_lane(struct migrator *migrator, struct move *move, enum stage stage) {
    struct lane_queue *queue =
        &migrator->lanes[stage == STAGE_COPY ? (enum lane)move->toward : LANE_KERNELS];
    move->stage = stage;
    queue->moves[queue->queued++ % MOST_MOVES] = move;
    tracker_add_work(&queue->tracker, queue->queued);
    tracker_fence(&queue->tracker, migrator->pages->frames.gpu, true);
}

/* An address of the frame that the page is leaving, or 0. */
static uint64_t source_of(struct pages *pages, const struct page *page) {
    return page->mapped ? pages_address(pages, page) : frames_stage(&pages->frames, page->frame);
}

/* The move's digests are kept with its host frame, which `target` is for an eviction. */
static struct frame *host_frame_of(const struct move *move, struct frame *target) {
    return move->toward == TIER_HOST ? target : move->page->frame;
}

static bool queue_digest(struct migrator *migrator, struct move *move, enum stage stage,
                         uint64_t address) {
    const struct pages *pages = migrator->pages;
    void *stream = address != 0 ? stream_of(migrator, LANE_KERNELS) : NULL;
    move->digests = stream != NULL
                        ? pages->frames.gpu->digest(stream, address, pages->view.page_bytes,
                                                    (unsigned)(move - migrator->moves))
                        : NULL;
    if (move->digests != NULL) {
        migrator->digested_bytes += pages->view.page_bytes;
        add_to_lane(migrator, move, stage);
    }
    return move->digests != NULL;
}

static bool queue_range(struct migrator *migrator, const struct move *move, struct frame *target,
                        uint64_t offset, uint64_t size_bytes) {
    struct pages *pages = migrator->pages;
    void *stream = stream_of(migrator, (enum lane)move->toward);
    uint64_t to = stream != NULL ? frames_stage(&pages->frames, target) : 0;
    uint64_t from = to != 0 ? source_of(pages, move->page) : 0;
    if (from == 0) {
        return false;
    }
    uint64_t number = migrator->lanes[move->toward].queued;
    bool is_sample = size_bytes == pages->view.page_bytes &&
                     (number < FIRST_TIMED || number % THEN_TIMED_EVERY == 0);
    uint64_t span = is_sample || migrator->stopwatch.listener != NULL
                        ? stopwatch_start(&migrator->stopwatch, stream,
                                          (enum span_kind)move->toward, size_bytes)
                        : 0;
    bool is_queued = pages->frames.gpu->copy(stream, to + offset, from + offset, size_bytes);
    stopwatch_stop(&migrator->stopwatch, is_queued ? stream : NULL, span);
    if (is_queued) {
        uint64_t start = pages_address(pages, move->page) + offset;
        migrator->on_copy(start, start + size_bytes, move->toward);
        migrator->moved_bytes[move->toward] += size_bytes;
    }
    return is_queued;
}

static bool queue_whole_copy(struct migrator *migrator, struct move *move, struct frame *target) {
    bool is_queued = queue_range(migrator, move, target, 0, migrator->pages->view.page_bytes);
    if (is_queued) {
        add_to_lane(migrator, move, STAGE_COPY);
    }
    return is_queued;
}

/* The first piece from `piece` on whose digest differs from the kept one, or the count of pieces.
 */
static size_t next_difference(const struct migrator *migrator, const struct move *move,
                              const struct digest *kept, size_t piece) {
    while (piece < pieces_of(migrator) && !digests_differ(&move->digests[piece], &kept[piece])) {
        piece++;
    }
    return piece;
}

/* Returns whether any copy was queued. If one could not be, the move is given up. */
static bool queue_differences(struct migrator *migrator, struct move *move) {
    struct pages *pages = migrator->pages;
    struct frame *copy = move->page->target;
    size_t copied = 0;
    size_t next = next_difference(migrator, move, copy->digests, 0);
    while (next < pieces_of(migrator) && page_is_moving(move->page)) {
        size_t first = next;
        size_t end = 0;
        do {
            end = next + 1;
            next = next_difference(migrator, move, copy->digests, end);
        } while (next < pieces_of(migrator) && next - end < SHORTEST_GAP_PIECES);
        if (queue_range(migrator, move, copy, first * DIGEST_PIECE_BYTES,
                        (end - first) * DIGEST_PIECE_BYTES)) {
            copied += end - first;
        } else {
            pages_give_up_move(pages, move->page);
        }
    }
    if (page_is_moving(move->page)) {
        migrator->clean_bytes += pages->view.page_bytes - copied * DIGEST_PIECE_BYTES;
        pages_note_comparison(pages, move->page, copied <= pieces_of(migrator) / 2);
    }
    if (copied > 0) {
        add_to_lane(migrator, move, STAGE_COPY);
    }
    return copied > 0;
}

static void keep_digests(const struct migrator *migrator, const struct move *move) {
    struct frame *frame = host_frame_of(move, move->page->target);
    memcpy(frame->digests, move->digests, pieces_of(migrator) * sizeof *frame->digests);
    frame->has_digests = true;
}

/* Verification. A page that differs stays where it is, with whatever was written to it. */
static bool matches(struct migrator *migrator, const struct move *move, enum mismatch_kind kind) {
    struct pages *pages = migrator->pages;
    const struct frame *frame = host_frame_of(move, move->page->target);
    size_t piece = next_difference(migrator, move, frame->digests, 0);
    if (piece == pieces_of(migrator)) {
        return true;
    }
    uint64_t start = pages_address(pages, move->page) + piece * DIGEST_PIECE_BYTES;
    if (migrator->mismatch.end == 0) {
        migrator->mismatch = (struct mismatch){
            kind, start, start + DIGEST_PIECE_BYTES,
            kind == MISMATCH_WRITTEN_IN_MOVE ? move->since_seq : move->page->moved_seq};
    }
    pages_give_up_move(pages, move->page);
    return false;
}

/* The page is unmapped first, so that no write can come between this digest and the remap. */
static bool queue_digest_after(struct migrator *migrator, struct move *move) {
    struct pages *pages = migrator->pages;
    if (!migrator->verifies || !host_frame_of(move, move->page->target)->has_digests) {
        return false;
    }
    if (!move->page->mapped) {
        migrator->verified.moved_bytes += pages->view.page_bytes;
        return false;
    }
    pages_unmap(pages, move->page);
    return queue_digest(migrator, move, STAGE_DIGEST_AFTER, source_of(pages, move->page));
}

static bool queue_digest_arrived(struct migrator *migrator, struct move *move) {
    struct pages *pages = migrator->pages;
    bool wants_copy = migrator->keeps_copies && pages_wants_copy(pages, move->page);
    bool is_queued = (wants_copy || migrator->verifies) &&
                     frames_make_room_for_digests(&pages->frames, move->page->frame) &&
                     queue_digest(migrator, move, STAGE_DIGEST_ARRIVED,
                                  frames_stage(&pages->frames, move->page->target));
    move->uses_copy = wants_copy && is_queued;
    return is_queued;
}

static bool after_digest_arrived(struct migrator *migrator, struct move *move) {
    if (migrator->verifies && !move->page->mapped && move->page->frame->has_digests) {
        if (!matches(migrator, move, MISMATCH_CAME_BACK_CHANGED)) {
            return false;
        }
        migrator->verified.returned_bytes += migrator->pages->view.page_bytes;
    }
    keep_digests(migrator, move);
    return queue_digest_after(migrator, move);
}

static bool after_digest_before(struct migrator *migrator, struct move *move) {
    bool is_copying = move->uses_copy ? queue_differences(migrator, move)
                                      : queue_whole_copy(migrator, move, move->page->target);
    if (!move->uses_copy && !is_copying) {
        pages_give_up_move(migrator->pages, move->page);
    }
    keep_digests(migrator, move);
    return is_copying || (page_is_moving(move->page) && queue_digest_after(migrator, move));
}

bool stages_advance(struct migrator *migrator, struct move *move) {
    uint64_t page_bytes = migrator->pages->view.page_bytes;
    switch (move->stage) {
    case STAGE_DIGEST_BEFORE:
        return after_digest_before(migrator, move);
    case STAGE_COPY:
        return move->toward == TIER_DEVICE ? queue_digest_arrived(migrator, move)
                                           : queue_digest_after(migrator, move);
    case STAGE_DIGEST_ARRIVED:
        return after_digest_arrived(migrator, move);
    case STAGE_DIGEST_AFTER:
        migrator->verified.moved_bytes +=
            matches(migrator, move, MISMATCH_WRITTEN_IN_MOVE) ? page_bytes : 0;
        return false;
    default:
        migrator->verified.poisoned_bytes += page_bytes;
        return false;
    }
}

static bool queue_poison(struct migrator *migrator, struct move *move, struct frame *target) {
    struct frames *frames = &migrator->pages->frames;
    void *stream = stream_of(migrator, LANE_KERNELS);
    uint64_t address = stream != NULL ? frames_stage(frames, target) : 0;
    bool is_queued =
        address != 0 && frames->gpu->poison(stream, target->tier, address, frames->frame_bytes);
    if (is_queued) {
        add_to_lane(migrator, move, STAGE_POISON);
    }
    return is_queued;
}

/* If the digest cannot be queued, the whole page is copied. */
static bool begin_eviction(struct migrator *migrator, struct move *move, struct frame *target) {
    struct pages *pages = migrator->pages;
    move->uses_copy = move->page->copy != NULL;
    if ((move->uses_copy || migrator->verifies) &&
        frames_make_room_for_digests(&pages->frames, target) &&
        queue_digest(migrator, move, STAGE_DIGEST_BEFORE, source_of(pages, move->page))) {
        return true;
    }
    bool is_queued = queue_whole_copy(migrator, move, target);
    target->has_digests &= !is_queued;
    return is_queued;
}

bool stages_begin(struct migrator *migrator, struct move *move, struct frame *target) {
    bool is_queued = pages_is_promised(migrator->pages, move->page)
                         ? queue_poison(migrator, move, target)
                     : move->toward == TIER_HOST ? begin_eviction(migrator, move, target)
                                                 : queue_whole_copy(migrator, move, target);
    if (is_queued) {
        pages_begin_move(migrator->pages, move->page, target);
    }
    return is_queued;
}
