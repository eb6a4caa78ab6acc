/* A libFuzzer target for the option parser. The first byte picks the variable. */
#include "core/options/options.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct options options;
    static char assignment[2 * OPTION_TEXT_BYTES];
    if (size == 0) {
        return 0;
    }
    size_t row = data[0] % (option_row_count + 1);
    snprintf(assignment, sizeof assignment, OPTION_PREFIX "%s%s%.*s",
             row < option_row_count ? option_rows[row].name : "", row < option_row_count ? "=" : "",
             (int)size - 1, (const char *)data + 1);
    int errors = options_read(&options, (char *[]){assignment, NULL});
    uint64_t page_bytes = size_resolve(options.page_size, GIB, 2 * MIB);
    if (errors > 1 || options.policy >= POLICY_COUNT || options.deadline_ms == 0 ||
        page_bytes < 2 * MIB || (page_bytes & (page_bytes - 1)) != 0 ||
        options.host_limit.percent > 100 || options.host_limit.bytes > UINT64_C(1) << 50) {
        abort();
    }
    return 0;
}
