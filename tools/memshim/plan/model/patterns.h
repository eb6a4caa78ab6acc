/* Matches module names against the lists of modules in a quantization_config. Each item of a list
 * is a regular expression after "re:", a shell pattern, or a plain name. A plain name matches any
 * consecutive run of the dotted components in a module's name. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATTERNS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATTERNS_H

#include "core/base.h"

#include <jansson.h>

enum { NO_PATTERN = 1 << 30 };

/* A set of patterns, each with an integer value. A zero-initialised struct is an empty set. */
struct patterns {
    json_t *names; /* plain names; hashed, since each matrix of each expert may have one */
    struct pattern *others;
    bool has_unread; /* a pattern was skipped, as when it uses a lookahead, which POSIX lacks */
};

void patterns_add(struct patterns *patterns, const char *text, int value);
/* Returns the lowest value among the patterns that match the module, or NO_PATTERN if none does. */
int patterns_find(const struct patterns *patterns, const char *module);
void patterns_free(struct patterns *patterns);

#endif
