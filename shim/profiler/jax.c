#include "shim/profiler/jax.h"
#include "core/profile/analysis/wording.h"
#include "core/text.h"
#include "shim/lookup/driver.h"
#include "shim/profiler/record.h"

#include <stdlib.h>
#include <unistd.h>

static pid_t owner;

/* Repeats the remedy when the job exits with an error. The first warning about the arena was
 * printed at the start of the job, far above JAX's traceback. */
static void remind_after_failure(int status, void *unused) {
    (void)unused;
    if (status != 0 && getpid() == owner && process.options.log != LOG_QUIET) {
        text_say("if JAX ran out of memory, its arena was full. " WORDING_JAX_REMEDY);
    }
}

void jax_note_create(const void *caller) {
    if (!driver_is_in_library(caller, "xla_cuda_plugin")) {
        return;
    }
    process_lock();
    bool is_first = !record_run()->has_jax_arena;
    record_run()->has_jax_arena = true;
    process_unlock();
    if (is_first) {
        owner = getpid();
        on_exit(remind_after_failure, NULL);
    }
}

const char *jax_arena_reason(void) {
    return record_run()->has_jax_arena ? "it is JAX's arena. " WORDING_JAX_REMEDY : NULL;
}
