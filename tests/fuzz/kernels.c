/* A libFuzzer target for the code that parses kernels: cubins, PTX, mangled names, and nvdisasm's
 * listings. The first byte of the input picks the parser. */
#include "core/kernels/names.h"
#include "core/kernels/ptx.h"
#include "core/kernels/vetted.h"
#include "tools/memshim/vet/cubins.h"
#include "tools/memshim/vet/sass.h"

#include <stdlib.h>
#include <string.h>

static void read_cubin(struct bytes cubin) {
    const char *name = NULL;
    for (size_t symbol = 0; symbol < 64 && (name = cubins_next_kernel(cubin, &symbol)) != NULL;) {
        ptx_judge(ptx_of_cubin(cubin), name);
    }
    ptx_has_inductors_source(cubin);
    cubins_assert_offset(cubin);
}

static void read_listing(char *text) {
    struct sass_code code = {0};
    for (const char *line = NULL; (line = strsep(&text, "\n")) != NULL;) {
        sass_add_line(&code, line);
    }
    sass_judge(&code, (struct sass_target){86, 0});
    sass_may_wait(&code);
    sass_free(&code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) {
        return 0;
    }
    struct bytes bytes = {(const char *)data + 1, size - 1};
    char *text = strndup(bytes.start, bytes.size);
    if (data[0] == 'c') {
        read_cubin(bytes);
    } else if (data[0] == 'n') {
        names_shorten(text);
        names_signature(text);
        vetted_allows(text, "k:1,my_*");
    } else if (data[0] == 's') {
        read_listing(text);
    } else {
        struct verdict verdict = ptx_judge(bytes, "k");
        if (verdict.reach != REACH_BOUNDED && verdict.reason[0] == '\0') {
            abort();
        }
    }
    free(text);
    return 0;
}
