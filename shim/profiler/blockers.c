#include "shim/profiler/blockers.h"
#include "core/checks.h"
#include "shim/process/hash.h"

enum { MOST_BLOCKERS = 1024, BLOCKER_NAME_BYTES = 1024 };

struct counted_name {
    uint64_t launches;
    UT_hash_handle hh;
    char name[];
};

static struct counted_name *blockers;

void blockers_count(const char *name) {
    ASSERT_LOCKED();
    size_t length = strnlen(name, BLOCKER_NAME_BYTES);
    struct counted_name *entry = NULL;
    HASH_FIND(hh, blockers, name, length, entry);
    if (entry == NULL && HASH_COUNT(blockers) < MOST_BLOCKERS &&
        (entry = calloc(1, sizeof *entry + length + 1)) != NULL) {
        memcpy(entry->name, name, length);
        HASH_ADD_KEYPTR(hh, blockers, entry->name, length, entry);
        if (entry->hh.tbl == NULL) {
            free(entry);
            return;
        }
    }
    if (entry != NULL) {
        entry->launches++;
    }
}

void blockers_list(struct blocker list[RUN_BLOCKERS]) {
    ASSERT_LOCKED();
    memset(list, 0, RUN_BLOCKERS * sizeof *list);
    for (const struct counted_name *entry = blockers; entry != NULL; entry = entry->hh.next) {
        struct blocker carried = {entry->name, entry->launches};
        for (size_t i = 0; i < RUN_BLOCKERS; i++) {
            if (carried.launches > list[i].launches) {
                struct blocker displaced = list[i];
                list[i] = carried;
                carried = displaced;
            }
        }
    }
}
