#include "core/cache/pieces.h"

#include <stdlib.h>
#include <utlist.h>

enum { PIECES_WEIGHED = 24 };

static int compare(const struct piece *a, const struct piece *b) {
    return (a->end > b->end) - (a->end < b->end);
}

RB_GENERATE_INTERNAL(piece_tree, piece, node, compare, __attribute__((unused)) static)

struct piece *pieces_from(const struct pieces *pieces, uint64_t address) {
    struct piece key;
    key.end = address + 1;
    return RB_NFIND(piece_tree, (struct piece_tree *)&pieces->tree, &key);
}

struct piece *pieces_find(const struct pieces *pieces, uint64_t address) {
    struct piece *piece = pieces_from(pieces, address);
    return piece != NULL && piece->start <= address ? piece : NULL;
}

struct piece *pieces_next(struct piece *piece) {
    return RB_NEXT(piece_tree, NULL, piece);
}

static bool is_new(const struct piece *piece) {
    return piece->kind != PIECE_FREED && !piece->is_live;
}

static void insert(struct pieces *pieces, struct piece *piece) {
    RB_INSERT(piece_tree, &pieces->tree, piece);
    if (is_new(piece)) {
        DL_APPEND(pieces->fresh, piece);
    }
}

static void take_out(struct pieces *pieces, struct piece *piece) {
    RB_REMOVE(piece_tree, &pieces->tree, piece);
    if (is_new(piece)) {
        DL_DELETE(pieces->fresh, piece);
    }
    if (piece->is_live) {
        pages_add_live(pieces->pages, piece->start, piece->end, -1);
    }
}

/* Takes out the whole pieces that tile a range, and returns the record of the last. */
static struct piece *take_out_all(struct pieces *pieces, struct piece *piece, uint64_t end) {
    while (piece->end < end) {
        struct piece *next = pieces_next(piece);
        take_out(pieces, piece);
        free(piece);
        piece = next;
    }
    take_out(pieces, piece);
    return piece;
}

bool pieces_extend(struct pieces *pieces, struct allocation *allocation, uint64_t end) {
    struct piece *piece = malloc(sizeof *piece);
    if (piece != NULL) {
        *piece = (struct piece){.start = allocation->end, .end = end, .allocation = allocation};
        insert(pieces, piece);
        allocation->end = end;
    }
    return piece != NULL;
}

void pieces_remove_allocation(struct pieces *pieces, const struct allocation *allocation) {
    if (allocation->end > allocation->start) {
        free(take_out_all(pieces, pieces_from(pieces, allocation->start), allocation->end));
    }
}

static bool split_at(struct pieces *pieces, uint64_t address) {
    struct piece *piece = pieces_find(pieces, address);
    if (piece == NULL || piece->start == address) {
        return true;
    }
    struct piece *head = malloc(sizeof *head);
    if (head == NULL) {
        return false;
    }
    /* What is left of a tensor that another overlaps is no longer known to be one. */
    piece->kind = piece->kind == PIECE_TENSOR ? PIECE_PLAIN : piece->kind;
    *head = *piece;
    head->end = piece->start = address;
    insert(pieces, head);
    return true; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

static bool is_freed_in(const struct piece *piece, const struct allocation *allocation) {
    return piece != NULL && piece->kind == PIECE_FREED && piece->allocation == allocation;
}

bool pieces_assign(struct pieces *pieces, uint64_t start, uint64_t end, enum piece_kind kind) {
    struct piece *first = pieces_find(pieces, start);
    if (first == NULL || end > first->allocation->end || !split_at(pieces, start) ||
        !split_at(pieces, end)) {
        pieces_revive(pieces, start, end);
        return false;
    }
    struct allocation *allocation = first->allocation;
    first = pieces_from(pieces, start);
    if (kind == PIECE_FREED) {
        struct piece *before = RB_PREV(piece_tree, NULL, first);
        const struct piece *after = pieces_find(pieces, end);
        first = is_freed_in(before, allocation) ? before : first;
        start = first->start;
        end = is_freed_in(after, allocation) ? after->end : end;
    }
    struct piece *piece = take_out_all(pieces, first, end);
    *piece = (struct piece){.start = start, .end = end, .allocation = allocation, .kind = kind};
    insert(pieces, piece);
    return true;
}

static void make_live(struct pieces *pieces, struct piece *piece) {
    if (is_new(piece)) {
        DL_DELETE(pieces->fresh, piece);
    }
    if (!piece->is_live) {
        piece->is_live = true;
        pages_add_live(pieces->pages, piece->start, piece->end, 1);
    }
}

void pieces_make_live(struct pieces *pieces, uint64_t start, uint64_t end) {
    FOR_EACH_PIECE (piece, pieces->fresh != NULL ? pieces_from(pieces, start) : NULL, end) {
        if (is_new(piece)) {
            make_live(pieces, piece);
        }
    }
}

void pieces_make_all_live(struct pieces *pieces) {
    while (pieces->fresh != NULL) {
        make_live(pieces, pieces->fresh);
    }
}

void pieces_revive(struct pieces *pieces, uint64_t start, uint64_t end) {
    FOR_EACH_PIECE (piece, pieces_from(pieces, start), end) {
        make_live(pieces, piece);
        piece->kind = PIECE_PLAIN;
    }
}

/* A page crowded with small tensors is taken to be needed at once, which keeps the cost bounded. */
struct prospect pieces_prospect(const struct pieces *pieces, const struct page *page) {
    uint64_t start = pages_address(pieces->pages, page);
    uint64_t now = pieces->pages->view.now;
    uint64_t next_use = UINT64_MAX;
    uint64_t last_death = 0;
    unsigned weighed = 0;
    FOR_EACH_PIECE (piece, pieces_from(pieces, start), start + pieces->pages->view.page_bytes) {
        struct prospect prospect = piece->usage.prospect;
        if (++weighed > PIECES_WEIGHED) {
            return (struct prospect){now + 1, false};
        }
        if (prospect.dies) {
            last_death = MAX(last_death, prospect.time);
        } else if (prospect.time > now) {
            next_use = MIN(next_use, prospect.time);
        }
    }
    return next_use != UINT64_MAX ? (struct prospect){next_use, false}
                                  : (struct prospect){last_death, true};
}
