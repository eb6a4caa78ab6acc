/* Splits a kernel's name, which is C++-mangled or plain, into identifiers. vetted.h uses the
 * identifiers to recognise kernels. This module also gives each kernel a signature for finding
 * repeated launches, and a short name for messages and reports. */
#ifndef MEMSHIM_CORE_KERNELS_NAMES_H
#define MEMSHIM_CORE_KERNELS_NAMES_H

#include "core/base.h"

#define ANONYMOUS "(anonymous namespace)"

/* One identifier. The text is not NUL-terminated. */
struct word {
    const char *text;
    size_t length;
    bool is_root; /* the identifier does not follow a `::` */
};

struct kernel_name {
    char *text; /* the demangled name; NULL if not even a partial name could be read */
    /* The range of `text` that is the kernel's qualified name, without its return type, template
     * arguments or parameters. */
    const char *own, *end;
    bool is_partial; /* the demangler failed, and `text` holds only the qualified name */
};

/* Demangles a name, or copies a plain one. Free the result with names_close. */
struct kernel_name names_open(const char *mangled);
void names_close(struct kernel_name *name);
/* Finds the next identifier that starts between `*rest` and `end` in the name's text, and advances
 * `*rest` past it. Keywords and numbers are skipped, and ANONYMOUS counts as one identifier.
 * Returns false if no identifier is left. */
bool names_next(const struct kernel_name *name, const char **rest, const char *end,
                struct word *word);
/* Returns whether `word` is in `list`, whose entries are separated by spaces, commas or newlines.
 * An entry that ends in * matches every word with that prefix. A NULL list is empty. */
bool names_list_has(const char *list, struct word word);

/* Returns whether the word is the anonymous namespace, or a known namespace of PyTorch or CUB. */
bool names_is_namespace(struct word word);
/* Returns whether the word says nothing about what a kernel does. Such words are the namespaces,
 * and the types and helpers that only carry or combine values. */
bool names_is_neutral(struct word word);

/* Returns a hash of the name's identifiers. Kernels that differ only in numeric template arguments
 * and built-in types, such as the variants of one operation for different sizes, get the same
 * signature. */
uint32_t names_signature(const char *mangled);

struct short_name {
    char text[128];
};
/* Returns a name for people, such as "elementwise_kernel<direct_copy_kernel_cuda>": the kernel's
 * own name without PyTorch's namespaces, and the first three template arguments that are not
 * neutral. Use the result as `names_shorten(name).text` within one expression. */
struct short_name names_shorten(const char *mangled);

#endif
