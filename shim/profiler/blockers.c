#include "shim/profiler/blockers.h"
#include "shim/lookup/links.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"
#include "shim/profiler/stacks.h"

#include <dlfcn.h>
#include <errno.h>

enum { MOST_BLOCKERS = 1024, BLOCKER_NAME_BYTES = 8192 };

struct counted_name {
    struct blocker blocker;
    UT_hash_handle hh;
    char name[];
};

static struct counted_name *blockers;

struct blocker *blockers_count(const char *name, const char *reason) {
    ASSERT_LOCKED();
    size_t length = strnlen(name, BLOCKER_NAME_BYTES);
    struct counted_name *entry = NULL;
    HASH_FIND(hh, blockers, name, length, entry);
    bool is_new = entry == NULL;
    if (is_new && HASH_COUNT(blockers) < MOST_BLOCKERS &&
        (entry = calloc(1, sizeof *entry + length + 1)) != NULL) {
        memcpy(entry->name, name, length);
        HASH_ADD_KEYPTR(hh, blockers, entry->name, length, entry);
        if (entry->hh.tbl == NULL) {
            free(entry);
            return NULL;
        }
        entry->blocker = (struct blocker){.name = entry->name, .shown = names_shorten(entry->name)};
    }
    if (entry == NULL) {
        return NULL;
    }
    if (entry->blocker.reason == NULL && reason != NULL) {
        entry->blocker.reason = strdup(reason);
    }
    entry->blocker.launches++;
    return is_new ? &entry->blocker : NULL;
}

void blockers_explain(const char *name, const char *reason) {
    ASSERT_LOCKED();
    struct counted_name *entry = NULL;
    HASH_FIND(hh, blockers, name, strnlen(name, BLOCKER_NAME_BYTES), entry);
    if (entry != NULL && entry->blocker.reason == NULL) {
        entry->blocker.reason = strdup(reason);
    }
}

void blockers_find_libraries(struct blocker *blocker) {
    const char *paths[BLOCKER_LIBRARIES] = {0};
    int saved_errno = errno;
    struct stack stack;
    stacks_capture(&stack);
    Dl_info last = {0};
    dladdr(blockers_find_libraries, &last);
    for (size_t i = 0, count = 0; i < stack.count && count < COUNT(paths); i++) {
        Dl_info info;
        if (dladdr(stack.frames[i], &info) != 0 && info.dli_fbase != last.dli_fbase) {
            paths[count] = realpath(links_library_of(stack.frames[i]).order == 1 ? "/proc/self/exe"
                                                                                 : info.dli_fname,
                                    NULL);
            count += paths[count] != NULL;
            last = info;
        }
    }
    process_lock();
    memcpy(blocker->libraries, paths, sizeof paths);
    process_unlock();
    errno = saved_errno;
}

void blockers_list(struct blocker list[RUN_BLOCKERS]) {
    ASSERT_LOCKED();
    memset(list, 0, RUN_BLOCKERS * sizeof *list);
    for (const struct counted_name *entry = blockers; entry != NULL; entry = entry->hh.next) {
        struct blocker carried = entry->blocker;
        for (size_t i = 0; i < RUN_BLOCKERS; i++) {
            if (carried.launches > list[i].launches) {
                struct blocker displaced = list[i];
                list[i] = carried;
                carried = displaced;
            }
        }
    }
}
