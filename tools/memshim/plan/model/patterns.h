/* The lists of modules in a quantization_config. Each item is a regular expression after "re:", a
 * shell pattern, or a name, which may be any run of the dotted components in a module's name. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATTERNS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATTERNS_H

#include "core/base.h"

#include <jansson.h>

enum { NO_PATTERN = 1 << 30 };

/* All zeros is an empty set. */
struct patterns {
    json_t *names; /* hashed, since there may be one for each matrix of each expert */
    struct pattern *others;
    bool has_unread; /* an expression needs more than POSIX has, such as a lookahead */
};

void patterns_add(struct patterns *patterns, const char *text, int value);
/* The lowest value among the patterns that match, or NO_PATTERN. */
int patterns_find(const struct patterns *patterns, const char *module);
void patterns_free(struct patterns *patterns);

#endif
