#include "shim/hooks/imports.h"

#include "shim/frameworks/nccl/groups.h"
#include "shim/frameworks/torch/cache.h"
#include "shim/hooks/wrappers.h"
#include "shim/lookup/links.h"
#include "shim/profiler/profiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* An import that may bypass the hooks, or that shim/frameworks/torch/cache.h wants to intercept.
 * The walk over the libraries must not call the loader, so suspects are collected during the walk
 * and handled after it. */
struct suspect {
    struct suspect *next;
    void **slot;
    bool is_lazy;
    char *name;
    char path[];
};

struct search {
    struct suspect *suspects;
    bool is_incomplete; /* a suspect could not be recorded, for lack of memory */
};

#define HOOK_SYMBOL(symbol, name, version, per_thread) #symbol,

static const char *const hooked_names[] = {HOOKS(HOOK_SYMBOL)};

/* The *front* function of each hooked name, and of dlsym, is the function that an ordinary
 * library's import is bound to. That is memshim's hook, or the definition in a library that was
 * preloaded before memshim. */
static void *front_functions[COUNT(hooked_names)], *front_dlsym;
static bool knows_front;

static pthread_mutex_t cursor_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link_cursor cursor;

/* The RTLD_DEEPBIND load for which moves are suspended. It is changed only under the lock. */
static struct expected_load {
    uint64_t since_ns;           /* when dlopen was called; 0 if no load is expected */
    const struct thread *thread; /* the loading thread; NULL if several are loading */
} expected;

/* The time from the hook on dlopen until the loader lists the library is assumed to be well
 * under this bound. */
#define REACHES_LOADER_NS (1000 * MILLISECOND_NS)

void imports_expect_library(void) {
    if (process.driver_version == 0 || lock_is_held || !process_manages()) {
        return;
    }
    int saved_errno = errno;
    process_lock();
    expected.thread = expected.since_ns == 0 || expected.thread == &thread ? &thread : NULL;
    __atomic_store_n(&expected.since_ns, process_now_ns(), __ATOMIC_RELAXED);
    pager_suspend_moves(process.pager, true);
    process_unlock();
    /* This makes the thread's next imports_check_under_pressure examine the library. */
    thread.is_under_pressure = true;
    errno = saved_errno;
}

/* Returns the expected load's `since_ns` if its library is now in memory or has failed to load, and
 * else 0. memshim is not told when dlopen returns. But the thread that called dlopen can get here
 * only after the return, or from a constructor. Any other thread relies on REACHES_LOADER_NS. That
 * thread must not wait for the loader's lock, since a constructor may be waiting for the thread. */
static uint64_t finished_load(void) {
    if (__atomic_load_n(&expected.since_ns, __ATOMIC_RELAXED) == 0) {
        return 0;
    }
    process_lock();
    struct expected_load load = expected;
    process_unlock();
    return load.thread == &thread || process_now_ns() - load.since_ns >= REACHES_LOADER_NS
               ? load.since_ns
               : 0;
}

/* Resumes moves, unless another load has been announced since the load of `since_ns`. */
static void resume_after(uint64_t since_ns) {
    process_lock();
    if (expected.since_ns == since_ns) {
        __atomic_store_n(&expected.since_ns, 0, __ATOMIC_RELAXED);
        pager_suspend_moves(process.pager, false);
    }
    process_unlock();
}

/* Stops all moves permanently, and warns that `library` can bypass the hooks. The warning begins
 * with the library's name, followed by `cause` and `detail`. */
static void stop_moves_and_warn(const char *library, const char *cause, const char *detail) {
    process_lock();
    pager_stop_moves(process.pager);
    profiler_warn(WARNING_UNSEEN_CALLS,
                  "%.200s %s%.100s, so memshim may not see all GPU work and has stopped moving "
                  "pages. Memory that does not fit on the device is accessed over PCIe, which is "
                  "slow. For the fix, see memshim's docs/troubleshooting.md",
                  library[0] != '\0' ? basename(library) : "the program", cause, detail);
    process_unlock();
}

static bool is_ours(const void *code) {
    return links_library_of(code).order == links_library_of(imports_check).order;
}

static bool is_private_lookup(const char *name) {
    return strcmp(name, "dlvsym") == 0 || strcmp(name, "_dl_sym") == 0 ||
           strcmp(name, "__libc_dlsym") == 0;
}

static void note_found(const struct import *import, void *is_found) {
    (void)import;
    *(bool *)is_found = true;
}

/* Returns the front function for a hooked name. A library that is preloaded before memshim passes
 * its calls on to the hook as long as it uses plain dlsym, with any handle. If that library imports
 * another lookup function, it may reach the driver directly, so moves are stopped. */
static void *find_front(void *program, const char *name) {
    void *front = dlsym_real()(program, name);
    if (front == NULL || is_ours(front) || driver_is_in_library(front, "libcuda.so")) {
        return wrappers_find_hook(name);
    }
    bool may_bypass_hooks = false;
    links_visit_library(front, is_private_lookup, note_found, &may_bypass_hooks);
    if (may_bypass_hooks) {
        stop_moves_and_warn(links_library_of(front).name,
                            "is loaded before memshim and takes over ", name);
    }
    return front;
}

/* Finds all the front functions, and checks that a dlsym in front of memshim's still returns the
 * hooks. The lookups use the program's handle, because from within memshim RTLD_DEFAULT would find
 * memshim's own symbols first. */
static void learn_front(void) {
    void *program = links_hold("");
    for (size_t i = 0; i < COUNT(hooked_names); i++) {
        __atomic_store_n(&front_functions[i], find_front(program, hooked_names[i]),
                         __ATOMIC_RELAXED);
    }
    dlsym_function *lookup = dlsym_real()(program, "dlsym");
    void *driver = is_ours(lookup) ? NULL : links_hold("libcuda.so.1");
    __atomic_store_n(&front_dlsym, lookup, __ATOMIC_RELAXED);
    __atomic_store_n(&knows_front, true, __ATOMIC_RELEASE);
    if (driver != NULL && lookup != dlsym_real() &&
        !(is_ours(lookup(driver, "cuGetProcAddress_v2")) &&
          is_ours(lookup(driver, "cuLaunchKernel")))) {
        stop_moves_and_warn(links_library_of(lookup).name,
                            "is loaded before memshim and takes over ", "dlsym");
    }
}

/* Returns the front function for the name, or NULL if the name is not hooked. */
static void *front_of(const char *name) {
    for (size_t i = 0; i < COUNT(hooked_names); i++) {
        if (strcmp(hooked_names[i], name) == 0) {
            return __atomic_load_n(&front_functions[i], __ATOMIC_RELAXED);
        }
    }
    return strcmp(name, "dlsym") == 0 ? __atomic_load_n(&front_dlsym, __ATOMIC_RELAXED) : NULL;
}

static bool is_wanted(const char *name) {
    return wrappers_is_driver_name(name) || strcmp(name, "dlsym") == 0 ||
           torch_cache_watches(name) || groups_is_nccl_name(name);
}

/* Returns whether `settle` must examine the import. A lazy import of dlsym or of a hooked driver
 * function is bound to its front function here instead. The libraries of NVIDIA's driver are
 * exempt, since they use dlsym to find their own parts. */
static bool is_suspect(const struct import *import) {
    const char *library = basename(import->library->dlpi_name);
    void *front = front_of(import->name);
    bool is_lookup = strcmp(import->name, "dlsym") == 0;
    if (!is_lookup && !wrappers_is_driver_name(import->name)) {
        return torch_cache_watches_in(library);
    }
    if (strncmp(library, "libcuda.so", strlen("libcuda.so")) == 0 ||
        strncmp(library, "libnvidia-", strlen("libnvidia-")) == 0) {
        return false;
    }
    if (front == NULL) {
        return import->needs_driver && !wrappers_know(import->name);
    }
    if (import->is_lazy && (is_lookup || import->needs_driver)) {
        links_bind_lazy(import, front);
    }
    return !import->is_lazy && *import->slot != front &&
           (!is_lookup || links_has_text(import->library, "libcuda.so"));
}

static void collect(const struct import *import, void *argument) {
    struct search *search = argument;
    if (groups_is_nccl_name(import->name)) {
        groups_note_symbol(import->name);
        return;
    }
    if (!is_suspect(import)) {
        return;
    }
    size_t path_bytes = strlen(import->library->dlpi_name) + 1;
    size_t name_bytes = strlen(import->name) + 1;
    struct suspect *suspect = malloc(sizeof *suspect + path_bytes + name_bytes);
    search->is_incomplete |= suspect == NULL;
    if (suspect != NULL) {
        *suspect = (struct suspect){search->suspects, import->slot, import->is_lazy,
                                    suspect->path + path_bytes};
        memcpy(suspect->path, import->library->dlpi_name, path_bytes);
        memcpy(suspect->name, import->name, name_bytes);
        search->suspects = suspect;
    }
}

/* Acts on what the suspect import is bound to, or would be bound to at its first call. */
static void settle(const struct suspect *suspect, void *library) {
    void *target = suspect->is_lazy ? dlsym_real()(library, suspect->name) : *suspect->slot;
    void *front = front_of(suspect->name);
    if (torch_cache_watches(suspect->name)) {
        torch_cache_intercept(suspect->slot, target);
    } else if (front == NULL && driver_is_in_library(target, "libcuda.so")) {
        stop_moves_and_warn(suspect->path, "links to ", suspect->name);
    } else if (front != NULL && (driver_is_in_library(target, "libcuda.so") ||
                                 driver_is_in_library(target, "libc.so") ||
                                 driver_is_in_library(target, "libdl.so"))) {
        stop_moves_and_warn(suspect->path,
                            "was loaded with RTLD_DEEPBIND, or otherwise bypasses the hook on ",
                            suspect->name);
        links_redirect(suspect->slot, front);
    }
}

/* Returns the current cursor, and replaces it with `*next` unless `next` is NULL. */
static struct link_cursor exchange_cursor(const struct link_cursor *next) {
    pthread_mutex_lock(&cursor_lock);
    struct link_cursor old = cursor;
    cursor = next != NULL ? *next : old;
    pthread_mutex_unlock(&cursor_lock);
    return old;
}

/* `is_checking` prevents recursion: the check calls the dlsym of a library that is preloaded before
 * memshim, and that function may call memshim's hook on dlsym. */
void imports_check(void) {
    static _Thread_local bool is_checking __attribute__((tls_model("initial-exec")));
    if (is_checking || !process_manages()) {
        return;
    }
    int saved_errno = errno;
    is_checking = true;
    if (!__atomic_load_n(&knows_front, __ATOMIC_ACQUIRE)) {
        learn_front();
    }
    uint64_t load_since_ns = finished_load();
    struct search search = {0};
    struct link_cursor from = exchange_cursor(NULL);
    struct link_cursor to = links_visit_new(from, is_wanted, collect, &search);
    struct suspect *suspect = NULL;
    struct suspect *next = NULL;
    LL_FOREACH_SAFE (search.suspects, suspect, next) {
        void *library = links_hold(suspect->path);
        if (library != NULL) {
            settle(suspect, library);
            dlclose(library);
        }
        free(suspect);
    }
    if (!search.is_incomplete && memcmp(&from, &to, sizeof to) != 0) {
        exchange_cursor(&to);
    }
    if (load_since_ns != 0 && !search.is_incomplete && to.loads != 0) {
        resume_after(load_since_ns);
    }
    is_checking = false;
    errno = saved_errno;
}

void imports_await_library(void) {
    uint64_t start_ns = 0;
    while (__atomic_load_n(&expected.since_ns, __ATOMIC_RELAXED) != 0) {
        start_ns = start_ns ?: process_now_ns();
        imports_check();
        if (process_now_ns() - start_ns > 2 * REACHES_LOADER_NS) {
            return;
        }
        poll(NULL, 0, 1);
    }
}

/* If every driver call bypassed the hooks, even cuInit, then the process's exit is the first chance
 * to warn the user. */
__attribute__((destructor)) static void check_unstarted(void) {
    if (process.driver_version == 0 && !lock_is_held && links_is_loaded("libcuda.so")) {
        imports_check();
    }
}
