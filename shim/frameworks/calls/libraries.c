#include "shim/frameworks/calls/libraries.h"

#include "shim/lookup/driver.h"
#include "shim/lookup/links.h"
#include "shim/process/hash.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* The dlopen handle of each scope's library. The handles are never closed, so that cached function
 * pointers stay valid. */
static void *scopes[MOST_SCOPES];

static uint64_t *memo_entry(struct memo *memo, const void *caller) {
    return &memo->entries[hash_mix(0, (uint64_t)caller) % COUNT(memo->entries)];
}

static bool memo_recall(struct memo *memo, const void *caller, unsigned *answer) {
    uint64_t entry = __atomic_load_n(memo_entry(memo, caller), __ATOMIC_RELAXED);
    *answer = entry % MOST_SCOPES;
    return entry / MOST_SCOPES == (uint64_t)caller;
}

static void memo_keep(struct memo *memo, const void *caller, unsigned answer) {
    __atomic_store_n(memo_entry(memo, caller), (uint64_t)caller * MOST_SCOPES + answer,
                     __ATOMIC_RELAXED);
}

/* Returns whether the file name is `library` followed by one of the characters in `endings`. */
static bool is_named(const char *file, const char *library, const char *endings) {
    size_t length = strlen(library);
    return strncmp(file, library, length) == 0 && file[length] != '\0' &&
           strchr(endings, file[length]) != NULL;
}

unsigned libraries_scope_of(const void *function) {
    void *handle = links_hold_library_of(function);
    for (unsigned scope = 1; handle != NULL && scope < MOST_SCOPES; scope++) {
        void *held = NULL;
        if (__atomic_compare_exchange_n(&scopes[scope], &held, handle, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == handle) {
            return scope;
        }
    }
    return NO_SCOPE;
}

static const char *version_of(const struct library *library) {
    return strstr(library->name, ".so") ?: "";
}

/* Returns the scope in which `caller` would have found `symbol` without memshim.
 *
 * The loader takes a symbol from another preloaded library, or from a global library of the version
 * that the caller was linked to. Both cases are NO_SCOPE. Otherwise the loader takes the symbol
 * from the caller's own dependency, which is what dlsym finds in the caller's handle. That
 * dependency may have any name, if the library was linked statically into it. */
static unsigned scope_for(const char *library, const char *symbol, const void *caller) {
    struct library next = links_library_of(dlsym_real()(RTLD_NEXT, symbol));
    bool is_preloaded = next.order != 0 && !is_named(next.name, library, ".-_");
    void *handle = is_preloaded ? NULL : links_hold_library_of(caller);
    void *function = handle != NULL ? dlsym_real()(handle, symbol) : NULL;
    struct library linked = links_library_of(function);
    bool is_other = is_named(linked.name, library, ".-_")
                        ? strcmp(version_of(&linked), version_of(&next)) != 0
                        : next.order == 0 && linked.order > links_library_of(scope_for).order;
    unsigned scope = is_other ? libraries_scope_of(function) : NO_SCOPE;
    if (handle != NULL) {
        dlclose(handle);
    }
    dlerror();
    return scope;
}

unsigned libraries_enter(struct memo *memo, const char *library, const char *symbol,
                         const void *caller) {
    unsigned outer = thread.scope;
    if (thread.given_scope != NO_SCOPE) {
        thread.scope = thread.given_scope;
        thread.given_scope = NO_SCOPE;
    } else if (!memo_recall(memo, caller, &thread.scope)) {
        thread.scope = scope_for(library, symbol, caller);
        memo_keep(memo, caller, thread.scope);
    }
    return outer;
}

struct search {
    const char *library;
    char path[PATH_MAX];
};

static int match_library(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    bool matches = is_named(basename(info->dlpi_name), search->library, ".-");
    if (matches) {
        snprintf(search->path, sizeof search->path, "%s", info->dlpi_name);
    }
    return matches;
}

void *libraries_find_by_name(const char *library, const char *symbol) {
    struct search search = {.library = library};
    snprintf(search.path, sizeof search.path, "%s.so", library);
    dl_iterate_phdr(match_library, &search);
    return driver_find_next(symbol, search.path);
}

static void *find_in_scope(unsigned scope, const char *library, const char *symbol) {
    if (scope == NO_SCOPE) {
        return libraries_find_by_name(library, symbol);
    }
    void *function = dlsym_real()(__atomic_load_n(&scopes[scope], __ATOMIC_ACQUIRE), symbol);
    dlerror();
    return function;
}

void *libraries_find(void *cached[MOST_SCOPES], const char *library, const char *symbol) {
    void *function = __atomic_load_n(&cached[thread.scope], __ATOMIC_RELAXED);
    if (function == NULL) {
        function = find_in_scope(thread.scope, library, symbol);
        __atomic_store_n(&cached[thread.scope], function, __ATOMIC_RELAXED);
    }
    return function;
}

bool libraries_hold_code(struct memo *memo, const char *library, const void *code) {
    unsigned answer = 0;
    if (!memo_recall(memo, code, &answer)) {
        answer = is_named(links_library_of(code).name, library, ".-_");
        memo_keep(memo, code, answer);
    }
    return answer != 0;
}
