#include "shim/frameworks/cudnn/packs.h"

#include "core/checks.h"
#include "shim/frameworks/cudnn/api.h"
#include "shim/process/hash.h"

struct record {
    const void *descriptor;
    bool is_in_doubt; /* `pack` may not list every tensor */
    struct cudnn_pack pack;
    UT_hash_handle hh;
};

static struct record *records;
static bool has_lost_some; /* a record could not be allocated, so no pack is trusted */

static struct record *find(const void *descriptor) {
    struct record *record = NULL;
    HASH_FIND_PTR(records, &descriptor, record);
    return record;
}

static struct record *find_or_add(const void *descriptor) {
    struct record *record = find(descriptor);
    if (record == NULL && (record = calloc(1, sizeof *record)) != NULL) {
        record->descriptor = descriptor;
        HASH_ADD_PTR(records, descriptor, record);
        if (record->hh.tbl == NULL) {
            free(record);
            record = NULL;
        }
    }
    has_lost_some |= record == NULL;
    return record;
}

/* A pack is put in doubt if it has intermediates, has too many tensors, or has a list set twice.
 * cuDNN's documentation does not say whether a second list replaces the first or adds to it. */
void cudnn_packs_note(const void *descriptor, int name, int64_t count, const void *elements) {
    ASSERT_LOCKED();
    bool is_ids = name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS;
    bool is_pointers = name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS;
    struct record *record = is_ids || is_pointers || name == CUDNN_ATTR_VARIANT_PACK_INTERMEDIATES
                                ? find_or_add(descriptor)
                                : NULL;
    if (record == NULL) {
        return;
    }
    struct cudnn_pack *pack = &record->pack;
    int64_t *known = is_ids ? &pack->id_count : &pack->pointer_count;
    if ((!is_ids && !is_pointers) || *known != 0 || count < 0 || count > MOST_PACK_TENSORS) {
        record->is_in_doubt = true;
        return;
    }
    *known = count;
    if (is_pointers) {
        memcpy(pack->pointers, elements, (size_t)count * sizeof *pack->pointers);
    }
}

void cudnn_packs_forget(const void *descriptor) {
    ASSERT_LOCKED();
    struct record *record = find(descriptor);
    if (record != NULL) {
        HASH_DEL(records, record);
        free(record);
    }
}

const struct cudnn_pack *cudnn_packs_find(const void *descriptor) {
    ASSERT_LOCKED();
    const struct record *record = find(descriptor);
    bool is_whole = record != NULL && !record->is_in_doubt && !has_lost_some &&
                    record->pack.pointer_count > 0 &&
                    record->pack.id_count == record->pack.pointer_count;
    return is_whole ? &record->pack : NULL;
}
