/* The shim's state in this process, and the lock that guards it.
 *
 * Nothing here is touched until the program first looks up or calls the driver. */
#ifndef MEMSHIM_SHIM_PROCESS_PROCESS_H
#define MEMSHIM_SHIM_PROCESS_PROCESS_H

#include "core/pager/launch.h"
#include "core/profile/analysis/run.h"
#include "shim/lookup/driver.h"

struct process {
    struct options options;
    struct pager pager;
    struct run run;
    int mode;             /* -1 until the options are read */
    bool advertises_host; /* MEMSHIM_ADVERTISE, with auto settled */
};

extern struct process process;

int process_start(void);

/* Whether this thread holds the lock. Safe in a signal handler. */
extern _Thread_local volatile bool process_holds_lock __attribute__((tls_model("initial-exec")));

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
    return __builtin_expect(process_holds_lock, false) ? process_reenter() : process_own_mode();
}

static inline bool process_manages(void) {
    return process_mode() == MODE_MANAGE;
}

/* While it is held and a capture is open, the thread is in relaxed capture mode. */
void process_lock(void);
void process_unlock(void);
bool process_try_lock(void);
bool process_lock_is_wanted(void);

/* Rule 8. `reason` must outlive the process. */
void process_observe_only(const char *reason);

#define DEBUG(...)                              \
    do {                                        \
        if (process.options.log == LOG_DEBUG) { \
            text_say(__VA_ARGS__);              \
        }                                       \
    } while (0)

#endif
