#include "tools/memshim/report/reader.h"
#include "core/kernels/names.h"
#include "core/profile/report/report.h"
#include "core/text.h"
#include "tools/memshim/json_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This limit is generous, because a report that another tool has re-indented may be several times
 * its original size. */
#define LARGEST_FILE_BYTES (16 * MIB)
#define LARGEST_NUMBER 0x1p63

json_t *reader_at(const json_t *object, const char *path) {
    for (;;) {
        char key[64];
        size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        json_t *value = json_object_get(object, key);
        if (path[length] == '\0') {
            return value;
        }
        object = value;
        path += length + 1;
    }
}

double reader_number(const json_t *object, const char *path) {
    const json_t *value = reader_at(object, path);
    return json_is_number(value) && json_number_value(value) < LARGEST_NUMBER
               ? json_number_value(value)
               : -1;
}

__attribute__((format(printf, 1, 2))) static struct cell cell_of(const char *format, ...) {
    struct cell cell;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell.text, sizeof cell.text, format, arguments);
    va_end(arguments);
    text_make_harmless(cell.text);
    return cell;
}

struct cell reader_text(const json_t *object, const char *path) {
    const char *text = json_string_value(reader_at(object, path));
    return cell_of("%s", text != NULL ? text : "");
}

/* Demangles a stack frame's symbol in place, and drops the parameter list, which makes up most of a
 * C++ name. */
static void demangle(json_t *frame) {
    const char *symbol = json_string_value(json_object_get(frame, "symbol"));
    if (symbol == NULL || strncmp(symbol, "_Z", 2) != 0 ||
        strlen(symbol) > sizeof(struct frame_name)) {
        return;
    }
    struct kernel_name name = names_open(symbol);
    if (name.text != NULL) {
        const char *anonymous = strstr(name.text, ANONYMOUS);
        size_t from = anonymous != NULL && anonymous == strchr(name.text, '(')
                          ? (size_t)(anonymous - name.text) + 1
                          : 0;
        name.text[from + strcspn(name.text + from, "(")] = '\0';
        json_object_set_new(frame, "symbol", json_string(cell_of("%s", name.text).text));
    }
    names_close(&name);
}

/* Adds a short "name" to each kernel that blocked moves. Older reports have only the mangled
 * name. */
static void name_kernels(json_t *report) {
    size_t i = 0;
    json_t *blocker = NULL;
    json_array_foreach(reader_at(report, "overlap.blocked_by"), i, blocker) {
        const char *kernel = json_string_value(reader_at(blocker, "kernel"));
        if (kernel != NULL && reader_at(blocker, "name") == NULL) {
            json_object_set_new(blocker, "name",
                                json_string(cell_of("%s", names_shorten(kernel).text).text));
        }
    }
}

static void demangle_sites(json_t *report) {
    static const char *const lists[] = {"call_sites.by_peak", "call_sites.by_moved",
                                        "out_of_memory.holders"};
    for (size_t list = 0; list < COUNT(lists); list++) {
        size_t i = 0;
        size_t j = 0;
        json_t *site = NULL;
        json_t *frame = NULL;
        json_array_foreach(reader_at(report, lists[list]), i, site) {
            json_array_foreach(json_object_get(site, "stack"), j, frame) {
                demangle(frame);
            }
        }
    }
}

json_t *reader_open(const char *path) {
    json_t *report = json_file_read(path, "report", LARGEST_FILE_BYTES);
    double version = reader_number(report, "schema_version");
    if (report == NULL) {
        return NULL;
    }
    if (version > REPORT_SCHEMA_VERSION && reader_at(report, "memshim_version") != NULL) {
        text_say("%s is in format %g, from a newer memshim; this version reads up to format %d",
                 path, version, REPORT_SCHEMA_VERSION);
    } else if (reader_at(report, "traceEvents") != NULL) {
        text_say("%s is not a report but a trace; open it in Perfetto", path);
    } else if (version != REPORT_SCHEMA_VERSION || !json_is_object(reader_at(report, "config")) ||
               reader_number(report, "stats.peak_allocated_bytes") < 0) {
        text_say("%s is not a report: it lacks a valid %s", path,
                 version != REPORT_SCHEMA_VERSION ? "schema_version"
                                                  : "config or stats.peak_allocated_bytes");
    } else {
        json_object_set_new(report, "file", json_string(cell_of("%s", path).text));
        demangle_sites(report);
        name_kernels(report);
        return report;
    }
    json_decref(report);
    return NULL;
}

struct cell reader_frame(const json_t *frame) {
    struct cell symbol = reader_text(frame, "symbol");
    return symbol.text[0] != '\0' ? cell_of("%.100s", symbol.text)
                                  : cell_of("%s+0x%jx", reader_text(frame, "library").text,
                                            (uintmax_t)MAX(reader_number(frame, "offset"), 0));
}

static struct cell line_of(const json_t *line) {
    return cell_of("%s:%s", basename(reader_text(line, "file").text),
                   cell_count(reader_number(line, "line")).text);
}

struct cell reader_site(const json_t *site) {
    const json_t *line = json_object_get(site, "python");
    const json_t *caller = json_object_get(site, "caller");
    const json_t *stack = json_object_get(site, "stack");
    if (!json_is_object(line) && json_array_size(stack) < 2) {
        return json_array_size(stack) == 1 ? reader_frame(json_array_get(stack, 0))
                                           : cell_of("elsewhere");
    }
    if (!json_is_object(line)) {
        return cell_of("%s, from %s", reader_frame(json_array_get(stack, 0)).text,
                       reader_frame(json_array_get(stack, 1)).text);
    }
    bool has_caller = json_is_object(caller) && !json_equal(line, caller);
    return cell_of("%s in %s%s%s%s", line_of(line).text, reader_text(line, "function").text,
                   has_caller ? ", from " : "", has_caller ? line_of(caller).text : "",
                   json_is_true(json_object_get(site, "in_backward")) ? " (backward)" : "");
}

struct cell cell_size(double bytes) {
    return cell_of("%s", bytes >= 0 ? text_size((uint64_t)MIN(bytes, LARGEST_NUMBER)).text : "-");
}

struct cell cell_count(double count) {
    return count >= 0 ? cell_of("%.0f", count) : cell_of("-");
}

struct cell cell_percent(double share) {
    return share >= 0 ? cell_of("%.0f%%", 100 * share) : cell_of("-");
}

struct cell cell_seconds(double seconds) {
    return cell_of("%s", seconds >= 0 ? text_time(seconds * 1e9).text : "-");
}
