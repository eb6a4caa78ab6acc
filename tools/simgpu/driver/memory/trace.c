#include "memory/trace.h"

#include <stdio.h>
#include <stdlib.h>

static FILE *trace_file(void) {
    static FILE *file;
    static bool tried;
    const char *path = tried ? NULL : getenv("SIMGPU_TRACE");
    tried = true;
    if (path != NULL && (file = fopen(path, "we")) == NULL) {
        perror("simgpu: SIMGPU_TRACE");
    }
    return file;
}

void trace_tensor(const char *what, const struct tensor *tensor) {
    if (tensor != NULL && trace_file() != NULL) {
        fprintf(trace_file(), "%s %ju %ju\n", what, (uintmax_t)tensor->number,
                (uintmax_t)(tensor->end - tensor->start));
    }
}

void trace_kernel(const char *name) {
    if (trace_file() != NULL) {
        fprintf(trace_file(), "kernel %s\n", name);
    }
}

void trace_took(uint64_t duration_ns) {
    if (trace_file() != NULL) {
        fprintf(trace_file(), "took %ju\n", (uintmax_t)duration_ns);
    }
}

void trace_exchange(uint64_t bytes_out, uint64_t bytes_in) {
    if (trace_file() != NULL) {
        fprintf(trace_file(), "exchange %ju %ju\n", (uintmax_t)bytes_out, (uintmax_t)bytes_in);
    }
    trace_run();
}

void trace_run(void) {
    if (trace_file() != NULL) {
        fputs("run\n", trace_file());
        fflush(trace_file());
    }
}
