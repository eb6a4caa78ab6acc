/* The prologue of every driver entry point, which takes the lock, injects failures and checks
 * preconditions. This file also holds the global state and the small helpers that sim.h
 * declares. */
#include "sim.h"
#include "work/capture.h"
#include "work/queue.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct sim sim;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool defaults_per_thread;
static uint64_t random_state;

static struct {
    char call[64];
    uint64_t skip;
    uint64_t count;
    CUresult error;
} failure;

void call_lock(void) {
    pthread_mutex_lock(&lock);
    if (sim.config.profile == NULL) {
        config_read(&sim.config);
        random_state = sim.config.seed;
    }
}

void call_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void call_pause(void) {
    call_unlock();
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    call_lock();
}

/* As with the real driver, a child forked after cuInit cannot use CUDA. */
static void after_fork_in_child(void) {
    sim.forked = sim.initialized;
    call_unlock();
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

__attribute__((constructor)) static void load(void) {
    pthread_atfork(before_fork, call_unlock, after_fork_in_child);
}

static const char *failed_call = "";

const char *simgpu_failed_call(void) {
    return failed_call;
}

static bool should_fail(const char *name) {
    sim.stats.calls++;
    if (failure.count == 0 || (failure.call[0] != '*' && strcmp(failure.call, name) != 0)) {
        return false;
    }
    if (failure.skip > 0) {
        failure.skip--;
        return false;
    }
    failure.count--;
    failed_call = name;
    sim.stats.injected_failures++;
    return true;
}

CUresult call_enter(const char *name, unsigned needs) {
    call_lock();
    defaults_per_thread = (needs & PER_THREAD_DEFAULT) != 0;
    REQUIRE(!should_fail(name), failure.error);
    if (needs == NEEDS_NOTHING) {
        return CUDA_SUCCESS;
    }
    REQUIRE(sim.initialized && !sim.forked, CUDA_ERROR_NOT_INITIALIZED);
    queue_tick((needs & ONLY_POLLS) != 0);
    if (needs & NEEDS_CONTEXT) {
        CUcontext context = context_current();
        REQUIRE(context != NULL, CUDA_ERROR_INVALID_CONTEXT);
        REQUIRE(context->active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
        TRY(sim.fault);
    }
    return needs & UNSAFE_IN_CAPTURE ? capture_check_unsafe_call() : CUDA_SUCCESS;
}

void call_leave(const CUresult *entered) {
    (void)entered;
    call_unlock();
}

bool call_defaults_per_thread(void) {
    return defaults_per_thread;
}

static void *or_give_up(void *memory) {
    if (memory == NULL) {
        fputs("simgpu: out of host memory. Set SIMGPU_DATA=0 to simulate without storing large "
              "buffers\n",
              stderr);
        abort();
    }
    return memory;
}

void *sim_alloc(size_t size_bytes) {
    return or_give_up(calloc(1, MAX(size_bytes, 1)));
}

void *sim_resize(void *memory, size_t size_bytes) {
    return or_give_up(realloc(memory, MAX(size_bytes, 1)));
}

uint64_t sim_random(void) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return random_state >> 33;
}

void sim_spend_us(double microseconds) {
    sim.stats.clock_ns += (uint64_t)(microseconds * 1000);
}

struct simgpu_stats simgpu_stats(void) {
    call_lock();
    struct simgpu_stats stats = sim.stats;
    call_unlock();
    return stats;
}

void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error) {
    call_lock();
    snprintf(failure.call, sizeof failure.call, "%s", call);
    failure.skip = skip;
    failure.count = count;
    failure.error = (CUresult)error;
    call_unlock();
}
