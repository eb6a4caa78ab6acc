#include "tests/interleavings/script.h"
#include "tests/checked/controls.h"

#include <sched.h>

static CUcontext context;
static pthread_t rival;
static bool rival_is_stopped;
static _Thread_local bool is_rival;
static _Thread_local struct {
    const char *function;
    unsigned times, runs;
    void (*action)(void);
} script;

static void *run(void *action) {
    OK(cuCtxSetCurrent(context));
    ((void (*)(void))action)();
    return NULL;
}

void script_run_thread(void (*action)(void)) {
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, run, action), 0);
    pthread_join(other, NULL);
}

static void on_unlock(const char *function) {
    if (is_rival && strcmp(function, IN_A_WAIT) == 0) {
        __atomic_store_n(&rival_is_stopped, true, __ATOMIC_RELEASE);
    }
    if (script.runs < script.times && strcmp(function, script.function) == 0) {
        script.runs++;
        script_run_thread(script.action);
    }
}

CUcontext script_start(const char *variables) {
    test_on_unlock(on_unlock);
    context = gpu_start(variables);
    return context;
}

void script_at(const char *function, unsigned times, void (*action)(void)) {
    script.function = function;
    script.times = times;
    script.runs = 0;
    script.action = action;
}

unsigned script_end(void) {
    script.times = 0;
    return script.runs;
}

static void *run_rival(void *action) {
    is_rival = true;
    run(action);
    __atomic_store_n(&rival_is_stopped, true, __ATOMIC_RELEASE);
    return NULL;
}

void script_start_rival(void (*action)(void)) {
    cr_assert_eq(pthread_create(&rival, NULL, run_rival, action), 0);
    while (!__atomic_load_n(&rival_is_stopped, __ATOMIC_ACQUIRE)) {
        sched_yield();
    }
}

void script_join_rival(void) {
    pthread_join(rival, NULL);
}
