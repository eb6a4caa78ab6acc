/* Inspects the loaded ELF objects, and patches their imports. An *import* is a symbol that a
 * library uses but does not define, and its *slot* is where the dynamic loader stores the symbol's
 * address, usually a GOT entry. The hooks use this module to find and redirect calls that would
 * bypass memshim (shim/hooks/imports.h), and to find out which library a caller is in.
 *
 * These functions call the loader, so none may be called under memshim's lock. A `visit` callback
 * runs inside dl_iterate_phdr, which holds one of the loader's locks. The callback must therefore
 * not call the loader, but it may record work to be done afterwards. */
#ifndef MEMSHIM_SHIM_LOOKUP_LINKS_H
#define MEMSHIM_SHIM_LOOKUP_LINKS_H

#include "core/base.h"

#include <limits.h>
#include <link.h>

struct import {
    const struct dl_phdr_info *library; /* the importing library */
    const char *name;
    void **slot;
    bool needs_driver; /* the library lists libcuda as a dependency (DT_NEEDED) */
    bool is_lazy;      /* the slot is not bound yet; the loader will bind it at the first call */
};

/* Records which libraries links_visit_new has already visited. Start with {0}. */
struct link_cursor {
    unsigned long long loads, unloads; /* the loader's dlpi_adds and dlpi_subs at that time */
    size_t count;                      /* the number of libraries visited, in load order */
};

/* Calls `visit` for each import whose name `is_wanted` accepts, in the libraries that were loaded
 * since `cursor`. If any library has been unloaded meanwhile, all libraries are visited again.
 * Returns the cursor for the next call. The walk stops before a library that another thread is
 * still loading, and the next call resumes there. */
struct link_cursor links_visit_new(struct link_cursor cursor, bool (*is_wanted)(const char *name),
                                   void (*visit)(const struct import *import, void *argument),
                                   void *argument);
/* Like links_visit_new, but visits only the library that contains the address `code`. */
void links_visit_library(const void *code, bool (*is_wanted)(const char *name),
                         void (*visit)(const struct import *import, void *argument),
                         void *argument);
/* Returns whether `text` occurs in one of the library's read-only segments. A `visit` callback may
 * call this function. */
bool links_has_text(const struct dl_phdr_info *library, const char *text);
/* Binds an import whose `is_lazy` is set to `function`, so that the loader never resolves the
 * import. A `visit` callback may call this function. */
void links_bind_lazy(const struct import *import, void *function);

struct library {
    /* The position in load order, from 1, which is the program itself. 0 means no library. */
    size_t order;
    /* The file name, without its directory. It is empty for the program itself. */
    char name[NAME_MAX + 1];
};
/* Returns the library that contains the address `code`, or all zeros if no library does. */
struct library links_library_of(const void *code);

/* Returns whether the file name of any loaded library starts with `prefix`. */
bool links_is_loaded(const char *prefix);

/* Returns a dlopen handle that keeps an already loaded library from being unloaded. If another
 * thread is still loading the library, this waits for the load to finish. Returns NULL if the
 * library is not loaded. An empty path means the program itself. */
void *links_hold(const char *path);
/* Like links_hold, for the library that contains the address `code`. */
void *links_hold_library_of(const void *code);
/* Stores `function` in the slot. A slot that is read-only after relocation (RELRO) is made writable
 * for the store. Returns whether the slot was written. The caller must keep the slot's library
 * loaded, as links_hold does. */
bool links_redirect(void **slot, void *function);

#endif
