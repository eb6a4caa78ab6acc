#include "shim/process/threads.h"
#include "core/base.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In /proc/self/stat, the number of threads comes this many fields after the
 * main thread's state. */
enum { FIELDS_FROM_STATE_TO_THREADS = 17 };

struct start {
    void *(*body)(void *);
    void *argument;
    sem_t *taken;
};

static unsigned own_count; /* the number of memshim's threads that are running */

static void *run(void *argument) {
    struct start start = *(struct start *)argument;
    __atomic_add_fetch(&own_count, 1, __ATOMIC_SEQ_CST);
    sem_post(start.taken);
    void *result = start.body(start.argument);
    __atomic_sub_fetch(&own_count, 1, __ATOMIC_SEQ_CST);
    return result;
}

bool threads_start(pthread_t *running, void *(*body)(void *), void *argument) {
    sem_t taken;
    sem_init(&taken, 0, 0);
    struct start start = {body, argument, &taken};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(running, NULL, run, &start) == 0;
    while (started && sem_wait(&taken) != 0) {
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sem_destroy(&taken);
    return started;
}

/* A main thread that has ended remains as a zombie. /proc/self/stat still counts the zombie as a
 * thread, but /proc/self/exe can no longer be read. The link is checked first, because opening a
 * file would briefly take a descriptor number that the program may expect to get. */
bool threads_are_all_ours(void) {
    char text[1024] = "";
    if (readlink("/proc/self/exe", text, 1) > 0) {
        return false;
    }
    unsigned count_before = __atomic_load_n(&own_count, __ATOMIC_SEQ_CST);
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const char *name_end = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    if (name_end == NULL || strncmp(name_end, ") Z", 3) != 0) {
        return false;
    }
    const char *field = name_end + 1;
    for (int i = 0; i < FIELDS_FROM_STATE_TO_THREADS && field != NULL; i++) {
        field = strchr(field + 1, ' ');
    }
    unsigned count_after = __atomic_load_n(&own_count, __ATOMIC_SEQ_CST);
    return field != NULL && strtoul(field, NULL, 10) <= 1 + MIN(count_before, count_after);
}
