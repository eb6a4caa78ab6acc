/* Reads the JSON report that memshim writes for a job (docs/report.md lists its fields), and
 * formats values for a terminal. The report, diff, top and vet commands use this module.
 *
 * A field that is missing, null or of the wrong type is treated as *unknown* rather than as an
 * error, so that reports from every release can be opened. */
#ifndef MEMSHIM_TOOL_REPORT_READER_H
#define MEMSHIM_TOOL_REPORT_READER_H

#include "core/base.h"

#include <jansson.h>

/* A string without control characters, which is safe to print to a terminal. It is returned by
 * value, so use it as `cell_size(x).text` within one expression. */
struct cell {
    char text[1200];
};

/* Reads and validates a report, and returns a new reference to it. Adds the field "file" with the
 * path, and demangles C++ names. On failure, prints an error and returns NULL. */
json_t *reader_open(const char *path);

/* Returns the value at a dotted path such as "config.rank", as a borrowed reference, or NULL if the
 * value is missing. */
json_t *reader_at(const json_t *object, const char *path);
/* Returns the number at the path, or -1 if the number is unknown. */
double reader_number(const json_t *object, const char *path);
/* Returns the string at the path, or an empty string if the string is unknown. */
struct cell reader_text(const json_t *object, const char *path);
/* Returns whether the report was written before its job ended. Older reports lack the field
 * "finished", and count as finished. */
static inline bool reader_is_unfinished(const json_t *report) {
    return json_is_false(reader_at(report, "finished"));
}

/* Returns the name of an allocation's call site: its Python line if it has one, or else its first
 * two native stack frames, or else "elsewhere". */
struct cell reader_site(const json_t *site);
/* Returns a native stack frame's symbol, or "library+0xOFFSET" if the stack frame has no symbol. */
struct cell reader_frame(const json_t *frame);

/* These functions format a value for display. A negative value is unknown, and becomes a dash. */
struct cell cell_size(double bytes);
struct cell cell_count(double count);
struct cell cell_percent(double share);
struct cell cell_seconds(double seconds);

#endif
