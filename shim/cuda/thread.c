#include "shim/cuda/thread.h"
#include "shim/cuda/streams.h"
#include "shim/process/process.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define AUTOGRAD_THREAD "pt_autograd_"

_Thread_local struct thread thread __attribute__((tls_model("initial-exec")));

static pthread_key_t key;
static bool has_key;

static void leave(void *unused) {
    (void)unused;
    if (process_mode() == MODE_OFF) {
        return;
    }
    process_lock();
    if (thread.state != NULL) {
        lifetimes_remove_thread(&process.pager, thread.state);
        thread.state = NULL;
    }
    streams_close_own();
    footprint_destroy(&thread.footprint);
    process_unlock();
}

void thread_enrol(void) {
    has_key = has_key || pthread_key_create(&key, leave) == 0;
    if (has_key && pthread_setspecific(key, &thread) == 0) {
        thread.state = lifetimes_add_thread(&process.pager);
    }
}

void thread_identify(void) {
    static uint32_t count;
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    thread.worker.id = ++count;
    thread.worker.runs_backward = strncmp(name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)) == 0;
    thread.is_main = gettid() == getpid();
}
