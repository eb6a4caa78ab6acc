/* How the functions of memshim.h fail. */
#ifndef MEMSHIM_SHIM_API_ERRORS_H
#define MEMSHIM_SHIM_API_ERRORS_H

#include "shim/memshim.h"
#include "shim/profiler/record.h"

/* Sets the thread's last error, and returns the status. */
__attribute__((format(printf, 2, 3))) memshim_status errors_fail(memshim_status status,
                                                                 const char *format, ...);

/* These return from the calling function. */
#define REQUIRE(condition, ...)                               \
    do {                                                      \
        if (!(condition)) {                                   \
            return errors_fail(MEMSHIM_INVALID, __VA_ARGS__); \
        }                                                     \
    } while (0)

#define REQUIRE_ACTIVE()                                                                     \
    do {                                                                                     \
        if (process_mode() == MODE_OFF) {                                                    \
            return errors_fail(MEMSHIM_INACTIVE, "MEMSHIM_MODE is off, or this is a forked " \
                                                 "child");                                   \
        }                                                                                    \
    } while (0)

#endif
