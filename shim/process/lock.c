#include "shim/process/lock.h"
#include "shim/process/process.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

/* A wait spins for SPIN_NS before it starts to sleep, as the driver's own waits do, because a late
 * remap leaves PCIe idle. While spinning, the thread yields the CPU only if another thread is
 * waiting for the lock, since on a busy machine a yield costs a whole time slice. */
#define SPIN_NS (20 * MILLISECOND_NS)
#define SLEEP_NS 50000

enum { LOCK_TRIES = 500 };

void (*process_on_unlock)(const char *function);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned waiters;
static bool holder_is_relaxed;
static CUstreamCaptureMode holder_capture_mode;

/* lock_is_held is set before the mutex is taken. Otherwise a signal handler that ran between the
 * two steps would wait for a mutex that its own thread holds. */
bool process_try_lock(void) {
    ASSERT_UNLOCKED();
    lock_is_held = true;
    lock_is_held = pthread_mutex_trylock(&lock) == 0;
    return lock_is_held;
}

bool process_take_soon(bool (*try_take)(void)) {
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (try_take()) {
            return true;
        }
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
    }
    return false;
}

void process_lock(void) {
    driver_prepare();
    if (!process_try_lock()) {
        __atomic_add_fetch(&waiters, 1, __ATOMIC_RELAXED);
        pthread_mutex_lock(&lock);
        lock_is_held = true;
        __atomic_sub_fetch(&waiters, 1, __ATOMIC_RELAXED);
    }
    if (pager_is_capturing(process.pager)) {
        holder_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        holder_is_relaxed =
            REAL(cuThreadExchangeStreamCaptureMode)(&holder_capture_mode) == CUDA_SUCCESS;
    }
}

bool process_may_ruin_capture(void) {
    return pager_is_capturing(process.pager) && !holder_is_relaxed;
}

void process_unlock_in(const char *function) {
    ASSERT_LOCKED();
    if (IS_CHECKED) {
        pager_check(process.pager);
    }
    if (holder_is_relaxed) {
        REAL(cuThreadExchangeStreamCaptureMode)(&holder_capture_mode);
        holder_is_relaxed = false;
    }
    pthread_mutex_unlock(&lock);
    lock_is_held = false;
    if (IS_CHECKED && process_on_unlock != NULL) {
        process_on_unlock(function);
    }
}

void process_pause_unlocking(uint64_t waited_ns) {
    process_unlock();
    if (waited_ns >= SPIN_NS) {
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    } else if (__atomic_load_n(&waiters, __ATOMIC_RELAXED) > 0) {
        sched_yield();
    }
    process_lock();
}

uint64_t process_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * MILLISECOND_NS + (uint64_t)now.tv_nsec;
}
