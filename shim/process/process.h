/* The shim's state in this process.
 *
 * Nothing here is touched until the program first looks up or calls the driver. */
#ifndef MEMSHIM_SHIM_PROCESS_PROCESS_H
#define MEMSHIM_SHIM_PROCESS_PROCESS_H

#include "core/options/options.h"
#include "core/pager/pager.h"
#include "shim/lookup/driver.h"
#include "shim/process/lock.h"
#include "shim/process/threads.h"

struct process {
    struct options options;
    struct pager *pager;
    int driver_version; /* 0 until CUDA has started */
    int mode;           /* -1 until the options are read */
};

extern struct process process;

int process_start(void);

int process_reenter(void);

/* The mode in force, which a failed probe lowers to observe and a fork turns off. */
static inline int process_own_mode(void) {
    int mode = __atomic_load_n(&process.mode, __ATOMIC_ACQUIRE);
    return mode >= 0 ? mode : process_start();
}

static inline bool process_is_managing(void) {
    return process_own_mode() == MODE_MANAGE;
}

/* The mode for a call that has just come in; the two above are for code that has the lock. A
 * profiler's callback may make one from inside a driver call of ours, and that passes through. */
static inline int process_mode(void) {
    return __builtin_expect(lock_is_held, false) ? process_reenter() : process_own_mode();
}

static inline bool process_manages(void) {
    return process_mode() == MODE_MANAGE;
}

void process_set_mode(int mode);

#define DEBUG(...)                              \
    do {                                        \
        if (process.options.log == LOG_DEBUG) { \
            text_say(__VA_ARGS__);              \
        }                                       \
    } while (0)

#endif
