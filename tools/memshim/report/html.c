/* Writes reports as a self-contained HTML page. The page embeds the reports as JSON, together with
 * the style sheet and the scripts in page/, which draw the reports in the browser. */
#include "core/text.h"
#include "tools/memshim/report/views.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Embeds a file in the executable as a null-terminated string. The compiler's dependency output
 * does not include such files, so mk/build.mk lists them. */
#define EMBED(name, path)                                                                   \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_style, "tools/memshim/report/page/style.css");
EMBED(page_charts, "tools/memshim/report/page/charts.js");
EMBED(page_script, "tools/memshim/report/page/page.js");

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>memshim report</title>\n";

/* Writes JSON with every '<' escaped, so that no string in a report can close the enclosing
 * <script> element. */
static int put_data(const char *text, size_t length, void *file) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '<') {
            fputs("\\u003c", file);
        } else {
            fputc(text[i], file);
        }
    }
    return 0;
}

bool html_write(const json_t *reports, const char *path) {
    FILE *file = fopen(path, "w");
    bool written = file != NULL;
    if (written) {
        fprintf(file,
                "%s<style>\n%s</style>\n</head>\n<body>\n<noscript>This page needs JavaScript. "
                "`memshim report` prints the same report as text.</noscript>\n<main></main>\n"
                "<script id=\"reports\" type=\"application/json\">",
                head, page_style);
        json_dump_callback(reports, put_data, file,
                           JSON_COMPACT | JSON_ENSURE_ASCII | JSON_SORT_KEYS);
        fprintf(file, "</script>\n<script>\n%s\n%s</script>\n</body>\n</html>\n", page_charts,
                page_script);
        written = ferror(file) == 0;
        written &= fclose(file) == 0;
    }
    if (!written) {
        text_say("cannot write %s: %s", path, strerror(errno));
    }
    return written;
}
