/* Reads the identifiers out of a kernel's name, which is C++-mangled or plain. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_MANGLED_H
#define MEMSHIM_SHIM_FRAMEWORKS_MANGLED_H

#include "core/base.h"

struct word {
    const char *text;
    size_t length;
};

/* Start with {.rest = name}. */
struct mangled_reader {
    const char *rest;
    bool started;
    bool in_literal;
};

/* The next identifier. Anonymous namespaces are left out. False at the end. */
bool mangled_next(struct mangled_reader *reader, struct word *word);

#endif
