/* A child process that the program cannot see: it sends no SIGCHLD, and wait() does not find it.
 *
 * Only a process that was cloned with no exit signal is hidden in this way, and exec restores the
 * signal. So such a clone, the *supervisor*, spawns the real child and waits for it. A double
 * fork would not work, since the orphan is reparented to the program if the program is process 1
 * of a container. */
#ifndef MEMSHIM_SHIM_PROCESS_HIDDEN_CHILD_H
#define MEMSHIM_SHIM_PROCESS_HIDDEN_CHILD_H

#include <spawn.h>
#include <stdbool.h>

struct hidden_child;

/* Starts a hidden child, and returns its record, or NULL on failure. The arguments are those of
 * posix_spawn. The child starts with every signal blocked, unless the attributes set a mask. */
struct hidden_child *hidden_child_spawn(const char *path, const posix_spawn_file_actions_t *actions,
                                        const posix_spawnattr_t *attributes,
                                        char *const arguments[], char *const variables[]);
/* Returns whether the child has ended, without waiting. Also returns true if the supervisor has
 * been killed. */
bool hidden_child_has_ended(const struct hidden_child *child);
/* Sends SIGKILL to the child, unless the child has already ended. */
void hidden_child_kill(const struct hidden_child *child);
/* Waits up to `timeout_ms` for the child to end. If it ends, this frees the record and returns the
 * wait status. Otherwise this returns 0, and the record is never freed. */
int hidden_child_reap(struct hidden_child *child, unsigned timeout_ms);

#endif
