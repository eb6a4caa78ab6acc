/* A kernel's name, which is C++-mangled or plain: its identifiers, and a short form for people. */
#ifndef MEMSHIM_CORE_KERNELS_NAMES_H
#define MEMSHIM_CORE_KERNELS_NAMES_H

#include "core/base.h"

#define ANONYMOUS "(anonymous namespace)"

struct word {
    const char *text;
    size_t length;
    bool is_root; /* nothing qualifies it */
};

struct kernel_name {
    char *text;            /* demangled; NULL if that failed */
    const char *own, *end; /* of the kernel's qualified name, in the text */
    bool is_partial;       /* the text is only that */
};

struct kernel_name names_open(const char *mangled);
void names_close(struct kernel_name *name);
/* The next identifier before `end`, from `*rest`, which is within the name's text. Keywords and
 * numbers are left out. False at the end. */
bool names_next(const struct kernel_name *name, const char **rest, const char *end,
                struct word *word);
/* Lists are separated by spaces, commas or lines. A trailing * matches any ending. */
bool names_list_has(const char *list, struct word word);

/* Words that say nothing of what a kernel does: namespaces, and types that only carry values. */
bool names_is_namespace(struct word word);
bool names_is_neutral(struct word word);

/* The same for kernels that differ only in the numbers among their template arguments, as those for
 * different sizes of one operation do. */
uint32_t names_signature(const char *mangled);

/* Such as "elementwise_kernel<direct_copy_kernel_cuda>". Use it within one expression. */
struct short_name {
    char text[128];
};
struct short_name names_shorten(const char *mangled);

#endif
