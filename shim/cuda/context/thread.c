#include "shim/cuda/context/thread.h"
#include "shim/cuda/context/streams.h"
#include "shim/process/process.h"

#include <pthread.h>

_Thread_local struct thread thread __attribute__((tls_model("initial-exec")));

static pthread_key_t key;
static bool has_key;

/* The destructor of `key`, which runs when a registered thread exits. */
static void leave(void *unused) {
    (void)unused;
    if (process_mode() == MODE_OFF) {
        return;
    }
    process_lock();
    if (thread.state != NULL) {
        pager_remove_thread(process.pager, thread.state);
        thread.state = NULL;
    }
    streams_close_own();
    footprint_destroy(&thread.footprint);
    process_unlock();
}

void thread_register(void) {
    ASSERT_LOCKED();
    has_key = has_key || pthread_key_create(&key, leave) == 0;
    if (has_key && pthread_setspecific(key, &thread) == 0) {
        thread.state = pager_add_thread(process.pager);
    }
}
