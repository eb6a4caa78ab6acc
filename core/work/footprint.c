#include "core/work/footprint.h"
#include "core/work/lifetimes.h"

#include <stdlib.h>
#include <string.h>

void footprint_begin(struct footprint *footprint, struct manager *manager, int device,
                     bool runs_now) {
    footprint->runs_now = runs_now;
    footprint->manager = manager;
    footprint->ledger = NULL;
    footprint->home = manager->caches[device];
    footprint->id = ++manager->scan_id;
    footprint->count = 0;
    footprint->incomplete = false;
    footprint->low = UINT64_MAX;
    footprint->high = 0;
    FOR_EACH_CACHE (cache, manager) {
        const struct pages *pages = &cache->pages;
        footprint->low = MIN(footprint->low, pages->start);
        footprint->high =
            MAX(footprint->high, pages_address(pages, pages->table + pages->high_water));
    }
}

void footprint_study(struct footprint *footprint, struct ledger *ledger, bool has_begun) {
    footprint->ledger = ledger;
    footprint->manager = has_begun ? footprint->manager : NULL;
    footprint->low = MIN(has_begun ? footprint->low : UINT64_MAX, ledger->buffers.low);
    footprint->high = MAX(has_begun ? footprint->high : 0, ledger->buffers.high);
}

/* Tells the ledger, and returns the cache that wants a span for the address. */
static struct cache *meet(const struct footprint *footprint, uint64_t address, uint16_t slot,
                          bool used) {
    if (footprint->ledger != NULL && used) {
        ledger_use(footprint->ledger, address, slot == SLOT_OF_OPERANDS);
    }
    return footprint->manager != NULL ? manager_cache_at(footprint->manager, address) : NULL;
}

void footprint_destroy(struct footprint *footprint) {
    free(footprint->spans);
    *footprint = (struct footprint){0};
}

static void add_span(struct footprint *footprint, struct span span) {
    if (footprint->count == footprint->capacity) {
        size_t capacity = footprint->capacity * 2 + 256;
        struct span *spans = realloc(footprint->spans, capacity * sizeof *spans);
        if (spans == NULL) {
            footprint->incomplete = true;
            return;
        }
        footprint->spans = spans;
        footprint->capacity = capacity;
    }
    /* Another device's pages are kept still, but it is that device's launches that fetch them. */
    if (span.cache != footprint->home) {
        span.crossings = MAY_TOUCH;
    }
    footprint->spans[footprint->count++] = span;
}

static void add_within(struct footprint *footprint, struct cache *cache, struct piece *piece,
                       uint64_t start, uint64_t end, uint16_t slot, enum crossings crossings) {
    if (footprint->runs_now && crossings != MAY_TOUCH && cache == footprint->home &&
        piece->kind != PIECE_FREED) {
        history_add_use(cache->history, &piece->usage, slot);
    }
    add_span(footprint, (struct span){.cache = cache,
                                      .start = start,
                                      .end = end,
                                      .crossings = crossings,
                                      .has_new = !piece->is_live || end > piece->end,
                                      .is_whole = end <= piece->end,
                                      .prospect = piece->usage.prospect});
}

void footprint_add_range(struct footprint *footprint, uint64_t start, uint64_t size_bytes,
                         uint16_t slot, enum crossings crossings) {
    struct cache *cache =
        size_bytes > 0 ? meet(footprint, start, slot, crossings != MAY_TOUCH) : NULL;
    struct piece *piece = cache != NULL ? pieces_find(&cache->pieces, start) : NULL;
    if (footprint->ledger != NULL) {
        ledger_measure(footprint->ledger, start, size_bytes);
    }
    if (piece != NULL) {
        uint64_t end = start + MIN(size_bytes, piece->allocation->end - start);
        add_within(footprint, cache, piece, start, end, slot, crossings);
    }
}

static void add_allocation(struct footprint *footprint, struct cache *cache,
                           struct allocation *allocation) {
    if (allocation->scan_id != footprint->id) {
        allocation->scan_id = footprint->id;
        add_span(footprint,
                 (struct span){cache, allocation->start, allocation->end, .has_new = true});
    }
}

/* An allocation larger than the device is some other allocator's arena. Only the page that
 * the pointer is in can be guessed to matter. */
static void add_piece(struct footprint *footprint, struct cache *cache, struct piece *piece,
                      uint64_t address, uint16_t slot, bool used) {
    const struct policy_view *view = &cache->pages.view;
    if (used && piece->kind == PIECE_PLAIN &&
        piece->end - piece->start > view->capacity * view->page_bytes) {
        add_allocation(footprint, cache, piece->allocation);
        uint64_t end = MIN(piece->end, ROUND_UP(address + 1, view->page_bytes));
        add_within(footprint, cache, piece, address, end, slot, STREAMS_THROUGH);
    } else if (piece->scan_id != footprint->id || (used && !piece->scan_wanted)) {
        piece->scan_id = footprint->id;
        piece->scan_wanted = used;
        add_within(footprint, cache, piece, piece->start, piece->end, slot,
                   used ? STREAMS_THROUGH : MAY_TOUCH);
    }
}

void footprint_add_pointer(struct footprint *footprint, uint64_t address, uint16_t slot,
                           bool used) {
    struct cache *cache = meet(footprint, address, slot, used);
    if (cache == NULL) {
        return;
    }
    struct span ghost = {.cache = cache, .start = address, .end = address + 1};
    bool is_ghost = pages_at(&cache->pages, address)->ghosts > 0 &&
                    lifetimes_find_ghosts(footprint->manager, address, &ghost.start, &ghost.end);
    if (is_ghost) {
        add_span(footprint, ghost);
    }
    struct piece *piece = pieces_find(&cache->pieces, address);
    if (piece == NULL || (is_ghost && piece->kind == PIECE_FREED)) {
        return;
    }
    struct allocation *allocation = piece->allocation;
    if (piece->kind == PIECE_TENSOR ||
        (piece->kind == PIECE_PLAIN && piece->start == allocation->start &&
         piece->end == allocation->end)) {
        add_piece(footprint, cache, piece, address, slot, used);
    } else if (piece->kind == PIECE_FREED && allocation->is_sparse) {
        /* A reservation is many allocations, and may hold all there is. The pointer is stale. */
        add_span(footprint, (struct span){cache, address, address + 1, .has_new = false});
    } else {
        add_allocation(footprint, cache, allocation);
    }
}

void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, bool used) {
    const uint64_t low = footprint->low;
    const uint64_t width = saturating_sub(footprint->high, low);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        if (__builtin_expect(word - low < width, false)) {
            footprint_add_pointer(footprint, word, (uint16_t)(first_slot + i), used);
        }
    }
}
