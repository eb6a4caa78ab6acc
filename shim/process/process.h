/* The library's process-wide state: the options, the pager and the mode. Nearly every file in shim/
 * includes this header, which also brings in the lock and the real driver.
 *
 * The *mode* is MODE_MANAGE (pages move), MODE_OBSERVE (memshim only profiles) or MODE_OFF (calls
 * go straight to the driver). The state is initialized when the mode is first read, which does not
 * happen until the program looks up or calls the driver, or calls a hooked library or memshim.h. */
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

/* Reads the options and creates the pager, on the first call only. Returns the mode. */
int process_start(void);

/* Handles a hooked call from a thread that already holds the lock: prints a notice the first time,
 * and returns MODE_OFF. */
int process_reenter(void);

/* Returns the process's mode. The mode starts as MEMSHIM_MODE. An old driver or a failed probe
 * lowers it to MODE_OBSERVE, and it is MODE_OFF in a child that is forked after CUDA has started.
 * Code that holds the lock must use this function or process_is_managing. */
static inline int process_own_mode(void) {
    int mode = __atomic_load_n(&process.mode, __ATOMIC_ACQUIRE);
    return mode >= 0 ? mode : process_start();
}

static inline bool process_is_managing(void) {
    return process_own_mode() == MODE_MANAGE;
}

/* Returns the mode for a call that has just entered a hook, before the hook takes the lock. If the
 * thread already holds the lock, the call comes from inside one of memshim's own driver calls, for
 * example from a profiler's callback. The result is then MODE_OFF, so that the call goes straight
 * to the driver. process_manages follows the same rule. */
static inline int process_mode(void) {
    return __builtin_expect(lock_is_held, false) ? process_reenter() : process_own_mode();
}

static inline bool process_manages(void) {
    return process_mode() == MODE_MANAGE;
}

void process_set_mode(int mode);

/* Prints a printf-style message if MEMSHIM_LOG is debug. */
#define DEBUG(...)                              \
    do {                                        \
        if (process.options.log == LOG_DEBUG) { \
            text_say(__VA_ARGS__);              \
        }                                       \
    } while (0)

#endif
