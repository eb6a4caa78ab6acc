/* Reads the JSON files that users give to the `memshim` command: reports, GPU profiles and model
 * configs. When a file cannot be used, the error message names the likely cause, such as truncation
 * or UTF-16 encoding. */
#ifndef MEMSHIM_TOOL_JSON_FILE_H
#define MEMSHIM_TOOL_JSON_FILE_H

#include "core/base.h"

#include <jansson.h>

/* Returns the file's top-level object, which the caller releases with json_decref. Every number in
 * the object is a JSON real, even an integer. On failure, or if the file is larger than
 * `most_bytes`, prints an error and returns NULL. `kind` names the expected type of file in error
 * messages, such as "report". */
json_t *json_file_read(const char *path, const char *kind, uint64_t most_bytes);

#endif
