/* The two ways to show reports. Each takes an array of them, in order of rank. */
#ifndef MEMSHIM_TOOL_REPORT_VIEWS_H
#define MEMSHIM_TOOL_REPORT_VIEWS_H

#include "tools/memshim/report/reader.h"

void terminal_print(const json_t *reports);
/* Says what went wrong, and returns false. */
bool html_write(const json_t *reports, const char *path);

#endif
