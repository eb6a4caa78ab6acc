#include "shim/process/hidden_child.h"
#include "core/base.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 1 };

struct hidden_child {
    const char *path;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments, *const *variables;
    pid_t supervisor, pid;
    int status;
    bool has_spawned, has_ended; /* has_spawned is set even if the spawn failed */
    _Alignas(16) char stack[256 * KIB];
};

/* Calls clone through glibc's alias __clone, because ThreadSanitizer intercepts clone and treats
 * the call as a fork. */
int plain_clone(int (*body)(void *), void *stack, int flags, void *argument,
                ...) __asm__("__clone");

/* The body of the supervisor, which shares the memory and the thread-local storage of the thread
 * that cloned it. That thread waits until `has_spawned` is set. From then on both run at once, so
 * the supervisor makes only raw system calls, which write to thread-local storage (errno) only if
 * they fail. */
__attribute__((no_sanitize("address", "thread"))) static int supervise(void *argument) {
    struct hidden_child *child = argument;
    pid_t pid = 0;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_rt_sigaction, SIGCHLD, &(uint64_t[4]){0}, NULL, sizeof(uint64_t));
    if (posix_spawn(&pid, child->path, child->actions, child->attributes, child->arguments,
                    child->variables) != 0) {
        pid = 0;
    }
    child->pid = pid;
    __atomic_store_n(&child->has_spawned, true, __ATOMIC_RELEASE);
    if (pid != 0) {
        /* WNOWAIT leaves a zombie, so the pid cannot be reused before `has_ended` is set. */
        syscall(SYS_waitid, P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT, NULL);
        __atomic_store_n(&child->has_ended, true, __ATOMIC_RELEASE);
        syscall(SYS_wait4, pid, &child->status, 0, NULL);
    }
    return 0;
}

static bool is_reaped(const struct hidden_child *child) {
    return syscall(SYS_wait4, child->supervisor, NULL, WNOHANG | __WCLONE, NULL) != 0;
}

struct hidden_child *hidden_child_spawn(const char *path, const posix_spawn_file_actions_t *actions,
                                        const posix_spawnattr_t *attributes,
                                        char *const arguments[], char *const variables[]) {
    struct hidden_child *child = calloc(1, sizeof *child);
    if (child == NULL) {
        return NULL;
    }
    child->path = path;
    child->actions = actions;
    child->attributes = attributes;
    child->arguments = arguments;
    child->variables = variables;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    child->supervisor =
        plain_clone(supervise, child->stack + sizeof child->stack, CLONE_VM | CLONE_FILES, child);
    bool is_gone = child->supervisor < 0;
    while (!is_gone && !__atomic_load_n(&child->has_spawned, __ATOMIC_ACQUIRE)) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = MILLISECOND_NS / 10}, NULL);
        is_gone = is_reaped(child);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (child->pid == 0) {
        hidden_child_reap(child, is_gone ? 0 : UINT32_MAX);
        return NULL;
    }
    return child;
}

bool hidden_child_has_ended(const struct hidden_child *child) {
    siginfo_t ended = {0};
    return __atomic_load_n(&child->has_ended, __ATOMIC_ACQUIRE) ||
           syscall(SYS_waitid, P_PID, child->supervisor, &ended,
                   WEXITED | WNOHANG | WNOWAIT | __WCLONE, NULL) != 0 ||
           ended.si_pid != 0;
}

void hidden_child_kill(const struct hidden_child *child) {
    if (!__atomic_load_n(&child->has_ended, __ATOMIC_ACQUIRE)) {
        kill(child->pid, SIGKILL);
    }
}

/* The supervisor's stack is part of the record, so the record cannot be freed after a timeout,
 * while the supervisor is still running. */
int hidden_child_reap(struct hidden_child *child, unsigned timeout_ms) {
    for (unsigned waited_ms = 0; child->supervisor > 0 && !is_reaped(child); waited_ms += POLL_MS) {
        if (waited_ms >= timeout_ms) {
            return 0;
        }
        poll(NULL, 0, POLL_MS);
    }
    int status = child->status;
    free(child);
    return status;
}
