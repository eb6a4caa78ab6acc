/* The two outputs of `memshim report`: text and an HTML page. Each function takes a nonempty JSON
 * array of reports from reader_open, sorted by rank. */
#ifndef MEMSHIM_TOOL_REPORT_VIEWS_H
#define MEMSHIM_TOOL_REPORT_VIEWS_H

#include "tools/memshim/report/reader.h"

/* Prints to stdout. With several reports, prints a table of the ranks, and then the details of the
 * rank with the highest peak. */
void terminal_print(const json_t *reports);
/* Writes a self-contained page to `path`. On failure, prints an error and returns false. */
bool html_write(const json_t *reports, const char *path);

#endif
