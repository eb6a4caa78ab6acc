#include "shim/api/errors.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[256] __attribute__((tls_model("initial-exec")));

memshim_status errors_fail(memshim_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

const char *memshim_last_error(void) {
    return last_error;
}
