/* The jobs as text. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_TOP_VIEW_H
#define MEMSHIM_TOOLS_MEMSHIM_TOP_VIEW_H

#include "core/base.h"

#include <jansson.h>

struct view {
    int columns, rows; /* lines are cut to fit */
    bool has_colours, has_unicode;
};

void view_print(const json_t *jobs, struct view view);

#endif
