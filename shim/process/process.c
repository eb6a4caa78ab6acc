#include "shim/process/process.h"
#include "core/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process process = {.mode = -1};

int process_reenter(void) {
    static bool has_said;
    if (!has_said) {
        has_said = true;
        text_say("a profiler or another tool calls the driver from inside memshim's own calls; "
                 "those nested calls go straight to the driver, and memshim does not track them");
    }
    return MODE_OFF;
}

void process_set_mode(int mode) {
    __atomic_store_n(&process.mode, mode, __ATOMIC_RELEASE);
}

static void read_options(void) {
    const struct options *options = &process.options;
    options_read(&process.options, environ);
    process.pager = pager_start((struct pager_setup){
        .deadline_ns = options->deadline_ms * MILLISECOND_NS,
        .overlaps = options->overlap == OVERLAP_VETTED,
        .keeps_copies = options->clean_pages == CLEAN_PAGES_ON,
        .verifies = options->verify == VERIFY_ON,
    });
    process_set_mode(options->mode);
}

int process_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return __atomic_load_n(&process.mode, __ATOMIC_ACQUIRE);
}
