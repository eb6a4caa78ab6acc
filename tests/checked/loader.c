/* Asserts that the checked build never holds the shim's lock while it makes a call that takes the
 * dynamic loader's lock. Holding both could deadlock with a library constructor that calls the
 * driver. The linker's --wrap sends those calls through this file. */
#include "core/checks.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): names for --wrap */
#define WRAP(type, name, parameters, arguments) \
    type __real_##name parameters;              \
    type __wrap_##name parameters {             \
        ASSERT_UNLOCKED();                      \
        return __real_##name arguments;         \
    }

WRAP(void *, dlopen, (const char *path, int flags), (path, flags))
WRAP(int, dladdr, (const void *address, Dl_info *info), (address, info))
WRAP(int, dl_iterate_phdr, (int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument),
     (visit, argument))
WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (thread, attributes, run, argument))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
