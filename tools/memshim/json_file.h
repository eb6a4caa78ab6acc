/* Reading the JSON files that users bring. */
#ifndef MEMSHIM_TOOL_JSON_FILE_H
#define MEMSHIM_TOOL_JSON_FILE_H

#include "core/base.h"

#include <jansson.h>

/* Returns the file's object, with every number a real, or NULL after naming the file and the cause.
 * `kind` is what it should be, such as "report". */
json_t *json_file_read(const char *path, const char *kind, uint64_t most_bytes);

#endif
