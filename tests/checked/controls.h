/* What the checked build of the shim exports in addition to memshim.h. The checked build is the
 * copy that most C tests use. It has assertions, and verifies its state whenever it releases its
 * lock. */
#ifndef MEMSHIM_TESTS_CHECKED_CONTROLS_H
#define MEMSHIM_TESTS_CHECKED_CONTROLS_H

/* Installs a hook that each thread calls just after it releases the shim's lock. `function` names
 * the function that released the lock. tests/interleavings uses the hook to script races. */
__attribute__((visibility("default"))) void test_on_unlock(void (*hook)(const char *function));

#endif
