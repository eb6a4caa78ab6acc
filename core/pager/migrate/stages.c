#include "core/pager/migrate/stages.h"

static size_t pieces_of(const struct migrator *migrator) {
    return migrator->pages->view.page_bytes / DIGEST_PIECE_BYTES;
}

/* Returns the lane's stream, or NULL if the device has no usable context now. */
static void *stream_of(struct migrator *migrator, enum lane lane) {
    const struct frames *frames = &migrator->pages->frames;
    void *stream = frames->gpu->lane_stream(frames->device, lane);
    if (stream != NULL) {
        migrator->lanes[lane].tracker.stream = stream;
    }
    return stream;
}

/* Records that every stage queued on the lane has been given to the driver, and adds a fence. */
static void note_launch(struct migrator *migrator, struct lane_queue *queue) {
    queue->launched = queue->queued;
    tracker_add_work(&queue->tracker, queue->queued);
    tracker_fence(&queue->tracker, migrator->pages->frames.gpu, true);
}

static void add_copy_stage(struct migrator *migrator, struct move *move) {
    struct lane_queue *queue = &migrator->lanes[move->toward];
    move->stage = STAGE_COPY;
    queue->moves[queue->queued++ % MOST_MOVES] = move;
    note_launch(migrator, queue);
}

static void add_kernel_stage(struct migrator *migrator, struct move *move, enum stage stage,
                             uint64_t address) {
    struct lane_queue *queue = &migrator->lanes[LANE_KERNELS];
    move->stage = stage;
    move->address = address;
    move->digests = NULL;
    queue->moves[queue->queued++ % MOST_MOVES] = move;
}

/* A move that was given up or has no address passes through the lane with no digests. So do all the
 * waiting moves if the launch fails. */
void stages_launch_digests(struct migrator *migrator) {
    struct lane_queue *queue = &migrator->lanes[LANE_KERNELS];
    if (queue->launched == queue->queued || queue->finished < queue->launched) {
        return;
    }
    const struct pages *pages = migrator->pages;
    struct digest_job *jobs = migrator->jobs;
    size_t count = 0;
    for (uint64_t number = queue->launched; number < queue->queued; number++) {
        const struct move *move = queue->moves[number % MOST_MOVES];
        if (page_is_moving(move->page) && move->address != 0) {
            jobs[count++] = (struct digest_job){move->address, (unsigned)(move - migrator->moves),
                                                move->stage == STAGE_POISON};
        }
    }
    void *stream = count > 0 ? stream_of(migrator, LANE_KERNELS) : NULL;
    struct stopwatch *stopwatch = &migrator->stopwatch;
    uint64_t span =
        stream != NULL && stopwatch->totals[SPAN_DIGEST].count < TIMED_DIGESTS
            ? stopwatch_start(stopwatch, stream, SPAN_DIGEST, count * pages->view.page_bytes)
            : 0;
    const struct digest *slots =
        stream != NULL ? pages->frames.gpu->digest(stream, jobs, count, pages->view.page_bytes)
                       : NULL;
    stopwatch_stop(stopwatch, slots != NULL ? stream : NULL, span);
    if (slots == NULL) {
        queue->launched = queue->queued;
        return;
    }
    for (const struct digest_job *job = jobs; job < jobs + count; job++) {
        migrator->moves[job->slot].digests = &slots[job->slot * pieces_of(migrator)];
        migrator->digested_bytes += job->poisons ? 0 : pages->view.page_bytes;
    }
    tracker_add_work(&queue->tracker, queue->launched + 1);
    note_launch(migrator, queue);
}

/* Returns an address at which the page's current frame is mapped, or 0 if it cannot be mapped. */
static uint64_t source_of(struct pages *pages, const struct page *page) {
    return page->mapped ? pages_address(pages, page) : frames_stage(&pages->frames, page->frame);
}

/* Returns the move's host frame, where its digests are stored: `target` for an eviction, and the
 * page's current frame for a fetch. */
static struct frame *host_frame_of(const struct move *move, struct frame *target) {
    return move->toward == TIER_HOST ? target : move->page->frame;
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
                     (number < FIRST_TIMED_COPIES || number % COPY_TIMED_EVERY == 0);
    uint64_t span = is_sample || migrator->stopwatch.listener != NULL
                        ? stopwatch_start(&migrator->stopwatch, stream,
                                          (enum span_kind)move->toward, size_bytes)
                        : 0;
    const struct lane_queue *own = &migrator->lanes[move->toward];
    const struct lane_queue *other = &migrator->lanes[!move->toward];
    stopwatch_note(&migrator->stopwatch, span, PACE_NOTE_IS_DUPLEX,
                   other->queued - other->finished >= MAX(own->queued - own->finished, 2));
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
        add_copy_stage(migrator, move);
    }
    return is_queued;
}

/* Returns the first piece, from `piece` on, whose digest differs from the kept one. If none does,
 * it returns the number of pieces. */
static size_t next_difference(const struct migrator *migrator, const struct move *move,
                              const struct digest *kept, size_t piece) {
    while (piece < pieces_of(migrator) && !digests_differ(&move->digests[piece], &kept[piece])) {
        piece++;
    }
    return piece;
}

/* Queues copies of the pieces that differ from the page's host copy. Returns whether any copy was
 * queued. If a copy cannot be queued, the move is given up. */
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
        add_copy_stage(migrator, move);
    }
    return copied > 0;
}

static void keep_digests(const struct migrator *migrator, const struct move *move) {
    struct frame *frame = host_frame_of(move, move->page->target);
    memcpy(frame->digests, move->digests, pieces_of(migrator) * sizeof *frame->digests);
    frame->has_digests = move->toward == TIER_HOST || !move->page->mapped;
}

/* For verification: compares the move's digests with those kept in the host frame. If they differ,
 * the move is given up, so the page keeps its frame and whatever was written there. */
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
    if (!migrator->verifies || !page_is_moving(move->page) || !move->page->target->has_digests) {
        return false;
    }
    pages_unmap(pages, move->page);
    add_kernel_stage(migrator, move, STAGE_DIGEST_AFTER, source_of(pages, move->page));
    return true;
}

static bool queue_digest_arrived(struct migrator *migrator, struct move *move) {
    struct pages *pages = migrator->pages;
    bool wants_copy = migrator->keeps_copies && pages_decide_on_copy(pages, move->page);
    if (!(wants_copy || migrator->verifies) ||
        !frames_make_room_for_digests(&pages->frames, move->page->frame)) {
        return false;
    }
    move->uses_copy = wants_copy;
    add_kernel_stage(migrator, move, STAGE_DIGEST_ARRIVED,
                     frames_stage(&pages->frames, move->page->target));
    return true;
}

static void after_digest_arrived(struct migrator *migrator, struct move *move) {
    uint64_t page_bytes = migrator->pages->view.page_bytes;
    if (move->digests == NULL) {
        move->uses_copy = false;
        return;
    }
    if (migrator->verifies && !move->page->mapped) {
        bool knows_past = move->page->frame->has_digests;
        if (knows_past && !matches(migrator, move, MISMATCH_CAME_BACK_CHANGED)) {
            return;
        }
        migrator->verified.returned_bytes += knows_past ? page_bytes : 0;
        migrator->verified.moved_bytes += page_bytes;
    }
    keep_digests(migrator, move);
}

/* Queues an eviction's copy after its first digest. The whole page is copied if there is no host
 * copy or the digest failed. Returns whether another stage is queued. */
static bool after_digest_before(struct migrator *migrator, struct move *move) {
    struct frame *target = move->page->target;
    bool compares = move->uses_copy && move->digests != NULL;
    bool is_copying =
        compares ? queue_differences(migrator, move) : queue_whole_copy(migrator, move, target);
    if (!compares && !is_copying) {
        pages_give_up_move(migrator->pages, move->page);
    }
    target->has_digests = false;
    if (move->digests != NULL) {
        keep_digests(migrator, move);
    }
    return is_copying || queue_digest_after(migrator, move);
}

bool stages_advance(struct migrator *migrator, struct move *move) {
    uint64_t done_bytes = move->digests != NULL ? migrator->pages->view.page_bytes : 0;
    switch (move->stage) {
    case STAGE_DIGEST_BEFORE:
        return after_digest_before(migrator, move);
    case STAGE_COPY:
        return move->toward == TIER_DEVICE ? queue_digest_arrived(migrator, move)
                                           : queue_digest_after(migrator, move);
    case STAGE_DIGEST_ARRIVED:
        after_digest_arrived(migrator, move);
        return false;
    case STAGE_DIGEST_AFTER:
        if (move->digests != NULL && matches(migrator, move, MISMATCH_WRITTEN_IN_MOVE)) {
            migrator->verified.moved_bytes += done_bytes;
        }
        return false;
    default:
        migrator->verified.poisoned_bytes += done_bytes;
        return false;
    }
}

/* An idle stream passes a timer at once, so the time between two timers on that stream is the time
 * that the calling thread took between recording them. */
uint64_t stages_start_timing_host(struct migrator *migrator, enum span_kind kind) {
    const struct lane_queue *queue = &migrator->lanes[LANE_KERNELS];
    bool is_idle = queue->finished >= queue->launched && migrator->pages->timeline->captures == 0;
    void *stream = is_idle ? stream_of(migrator, LANE_KERNELS) : NULL;
    return stream != NULL ? stopwatch_start(&migrator->stopwatch, stream, kind, 0) : 0;
}

void stages_stop_timing_host(struct migrator *migrator, uint64_t span) {
    stopwatch_stop(&migrator->stopwatch, migrator->lanes[LANE_KERNELS].tracker.stream, span);
}

static bool queue_first_stage(struct migrator *migrator, struct move *move, struct frame *target) {
    struct pages *pages = migrator->pages;
    const struct page *page = move->page;
    if (pages_is_reserved(pages, page)) {
        add_kernel_stage(migrator, move, STAGE_POISON, frames_stage(&pages->frames, target));
        return true;
    }
    move->uses_copy = page->copy != NULL;
    if (move->toward == TIER_HOST && (move->uses_copy || migrator->verifies) &&
        frames_make_room_for_digests(&pages->frames, target)) {
        add_kernel_stage(migrator, move, STAGE_DIGEST_BEFORE, source_of(pages, page));
        return true;
    }
    if (migrator->verifies && move->toward == TIER_DEVICE) {
        pages_unmap(pages, page);
    }
    return queue_whole_copy(migrator, move, target);
}

bool stages_begin(struct migrator *migrator, struct move *move, struct frame *target) {
    bool is_queued = queue_first_stage(migrator, move, target);
    if (is_queued) {
        pages_begin_move(migrator->pages, move->page, target);
    }
    return is_queued;
}
