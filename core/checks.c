#include "core/checks.h"

#include <stdio.h>
#include <stdlib.h>

_Thread_local volatile bool lock_is_held __attribute__((tls_model("initial-exec")));

void checks_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "memshim: %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}
