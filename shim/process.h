/* The shim's state in this process, and the lock that guards it.
 *
 * Nothing here is touched until the program first looks up or calls the driver. */
#ifndef MEMSHIM_SHIM_PROCESS_H
#define MEMSHIM_SHIM_PROCESS_H

#include "core/analysis/run.h"
#include "core/work/work.h"
#include "shim/lookup/driver.h"

struct process {
    struct options options;
    struct manager manager;
    struct run run;
    int mode;             /* -1 until the options are read */
    bool advertises_host; /* MEMSHIM_ADVERTISE, with auto settled */
};

extern struct process process;

int process_start(void);

/* The mode in force, which a failed probe lowers to observe and a fork turns off. */
static inline int process_mode(void) {
    int mode = __atomic_load_n(&process.mode, __ATOMIC_ACQUIRE);
    return mode >= 0 ? mode : process_start();
}

static inline bool process_manages(void) {
    return process_mode() == MODE_MANAGE;
}

/* While it is held and a capture is open, the thread is in relaxed capture mode. */
void process_lock(void);
void process_unlock(void);
bool process_try_lock(void);
bool process_lock_is_wanted(void);
/* Whether this thread does. Safe in a signal handler. */
bool process_holds_lock(void);

/* Rule 8. `reason` must outlive the process. */
void process_observe_only(const char *reason);

#define DEBUG(...)                              \
    do {                                        \
        if (process.options.log == LOG_DEBUG) { \
            text_say(__VA_ARGS__);              \
        }                                       \
    } while (0)

#endif
