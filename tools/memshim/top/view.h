/* Formats the jobs' samples (see jobs.h) as the text that `memshim top` shows. docs/top.md explains
 * each line. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_TOP_VIEW_H
#define MEMSHIM_TOOLS_MEMSHIM_TOP_VIEW_H

#include "core/base.h"

#include <jansson.h>

struct view {
    int columns, rows; /* the window's size; output is truncated to fit */
    bool has_colours, has_unicode;
};

/* Prints the array from jobs_sample to stdout, with as many jobs as fit in the window. */
void view_print(const json_t *jobs, struct view view);

#endif
