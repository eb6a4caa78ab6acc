/* A report as the command reads it. A field that is missing, null or of the wrong type is unknown,
 * so the reports of every release open. */
#ifndef MEMSHIM_TOOL_REPORT_READER_H
#define MEMSHIM_TOOL_REPORT_READER_H

#include "core/base.h"

#include <jansson.h>

/* A text that is safe for a terminal. Use it as `cell_size(x).text` within one expression. */
struct cell {
    char text[1200];
};

/* NULL after saying what is wrong. It gains the field "file". */
json_t *reader_open(const char *path);

/* The path is keys with dots between them. NULL if it is missing. */
json_t *reader_at(const json_t *object, const char *path);
/* Negative if it is unknown. */
double reader_number(const json_t *object, const char *path);
/* Empty if it is unknown. */
struct cell reader_text(const json_t *object, const char *path);
/* Older reports lack the field "finished", and count as finished. */
static inline bool reader_is_unfinished(const json_t *report) {
    return json_is_false(reader_at(report, "finished"));
}

/* Its Python line, or else its first native frame that has a name. */
struct cell reader_site(const json_t *site);
struct cell reader_frame(const json_t *frame);

/* Each gives a dash for an unknown value. */
struct cell cell_size(double bytes);
struct cell cell_count(double count);
struct cell cell_percent(double share);
struct cell cell_seconds(double seconds);

#endif
