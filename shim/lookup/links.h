/* The loaded libraries, and the slots through which each calls the others.
 *
 * Nothing here may be called under the lock. A visitor runs under one of the loader's, so it must
 * not call the loader; it may note what is to be done afterwards. */
#ifndef MEMSHIM_SHIM_LOOKUP_LINKS_H
#define MEMSHIM_SHIM_LOOKUP_LINKS_H

#include "core/base.h"

#include <limits.h>
#include <link.h>

struct import {
    const struct dl_phdr_info *library;
    const char *name;
    void **slot;
    bool needs_driver; /* the library is linked to libcuda */
    bool is_lazy;      /* the loader will bind it at its first call */
};

/* How far through the libraries a caller has got. Start with {0}. */
struct link_cursor {
    unsigned long long loads, unloads;
    size_t count;
};

/* Visits the imports of the libraries loaded since the cursor, for whose names `is_wanted` holds.
 * Returns the cursor to go on from; it stops short of a library that is still being loaded. */
struct link_cursor links_visit_new(struct link_cursor cursor, bool (*is_wanted)(const char *name),
                                   void (*visit)(const struct import *import, void *argument),
                                   void *argument);
/* Visits those of the one library that holds the code. */
void links_visit_library(const void *code, bool (*is_wanted)(const char *name),
                         void (*visit)(const struct import *import, void *argument),
                         void *argument);
/* A visitor may call these two. */
bool links_has_text(const struct dl_phdr_info *library, const char *text);
void links_bind_lazy(const struct import *import, void *function);

struct library {
    size_t order; /* in which they were loaded, from 1; 0 if the code is in none */
    char name[NAME_MAX + 1];
};
struct library links_library_of(const void *code);

/* Whether any has a file name that starts so. */
bool links_is_loaded(const char *prefix);

/* Keeps a library loaded, once it wholly is. NULL if it is gone. */
void *links_hold(const char *path);
/* The same for the library that holds the code. */
void *links_hold_library_of(const void *code);
/* The library that has the slot must be held. */
bool links_redirect(void **slot, void *function);

#endif
