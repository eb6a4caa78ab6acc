/* Error reporting for the functions of memshim.h. A function that fails returns a status, and
 * leaves a message in a thread-local buffer for memshim_last_error. */
#ifndef MEMSHIM_SHIM_API_ERRORS_H
#define MEMSHIM_SHIM_API_ERRORS_H

#include "shim/memshim.h"
#include "shim/profiler/record.h"

/* Formats the calling thread's error message, which is cut to 255 bytes. Returns `status`. */
__attribute__((format(printf, 2, 3))) memshim_status errors_fail(memshim_status status,
                                                                 const char *format, ...);

/* Makes the calling function return MEMSHIM_INVALID, with the printf-style message, unless
 * `condition` holds. */
#define REQUIRE(condition, ...)                               \
    do {                                                      \
        if (!(condition)) {                                   \
            return errors_fail(MEMSHIM_INVALID, __VA_ARGS__); \
        }                                                     \
    } while (0)

/* Makes the calling function return MEMSHIM_INACTIVE if memshim is off. */
#define REQUIRE_ACTIVE()                                                                           \
    do {                                                                                           \
        if (process_mode() == MODE_OFF) {                                                          \
            return errors_fail(MEMSHIM_INACTIVE, "memshim is not active: MEMSHIM_MODE is off, or " \
                                                 "this process was forked after CUDA started");    \
        }                                                                                          \
    } while (0)

#endif
