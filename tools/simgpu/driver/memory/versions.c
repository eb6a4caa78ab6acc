#include "memory/versions.h"
#include "work/operators.h"

static struct ranges latest; /* by address, tagged with the version */
static uint64_t newest;

uint64_t versions_newest(void) {
    return newest;
}

uint64_t versions_get(uint64_t address, uint64_t *end) {
    return ranges_get(&latest, address, end);
}

void versions_forget(uint64_t start, uint64_t end) {
    ranges_set(&latest, start, end, 0);
}

uint64_t simgpu_version(uint64_t address) {
    call_lock();
    uint64_t version = versions_get(address, NULL);
    call_unlock();
    return version;
}

/* The part of a range that has one mapping and one stamp. */
struct piece {
    struct store *store; /* NULL after a fault */
    uint64_t offset, size_bytes, stamp;
};

static struct piece first_piece(struct toucher *toucher, uint64_t address, uint64_t end,
                                bool reads_stamp) {
    const struct mapping *mapping = space_touch(toucher, address);
    if (mapping == NULL) {
        return (struct piece){0};
    }
    uint64_t offset = address - mapping->start;
    uint64_t stop = offset + mapping_rest(mapping, address, end - address);
    uint64_t stamp = reads_stamp ? ranges_get(&mapping->store->stamps, offset, &stop) : 0;
    return (struct piece){mapping->store, offset, stop - offset, stamp};
}

bool versions_check(struct toucher *toucher, uint64_t start, uint64_t end,
                    uint64_t newest_allowed) {
    bool is_made_up = false;
    for (uint64_t address = start; address < end;) {
        uint64_t stop = end;
        uint64_t version = versions_get(address, &stop);
        struct piece piece = first_piece(toucher, address, stop, true);
        if (piece.store == NULL) {
            break;
        }
        if (stamp_version(piece.stamp) != version || version > newest_allowed) {
            context_fault("a live tensor lost its contents, or its latest write", address);
            break;
        }
        is_made_up |= piece.stamp & STAMP_MADE_UP;
        address += piece.size_bytes;
    }
    return is_made_up;
}

/* Each mapping gets a separate version, so that swapping two pages of one tensor is detected. */
void versions_renew(struct toucher *toucher, uint64_t start, uint64_t end,
                    enum provenance provenance) {
    struct piece piece;
    uint64_t version = 0;
    for (uint64_t address = start; address < end; address += piece.size_bytes) {
        piece = first_piece(toucher, address, end, provenance == WAS_KEPT);
        if (piece.store == NULL) {
            break;
        }
        if (address == start || piece.offset == 0) {
            version = newest += 2;
        }
        if (provenance == WAS_ZEROED) {
            store_fill(piece.store, piece.offset, piece.size_bytes, 0);
        }
        bool is_made_up =
            provenance == WAS_KEPT ? piece.stamp & STAMP_MADE_UP : provenance != WAS_COMPUTED;
        ranges_set(&latest, address, address + piece.size_bytes, version);
        ranges_set(&piece.store->stamps, piece.offset, piece.offset + piece.size_bytes,
                   version | is_made_up);
        if (is_made_up && toucher->in_operator) {
            operators_await(
                (struct awaited){piece.store, piece.offset, piece.size_bytes, address, version});
        }
    }
}

uint64_t versions_find_made_up(const struct store *store, uint64_t offset, uint64_t end) {
    const struct range *range = NULL;
    for (uint64_t at = offset;
         (range = ranges_after(&store->stamps, at)) != NULL && range->start < end;
         at = range->end) {
        if (range->tag & STAMP_MADE_UP) {
            return MAX(range->start, offset);
        }
    }
    return end;
}
