/* What the tests' checked build of the shim exports beyond memshim.h. */
#ifndef MEMSHIM_TESTS_CHECKED_CONTROLS_H
#define MEMSHIM_TESTS_CHECKED_CONTROLS_H

/* The hook runs, without the lock, on each thread that has just given it up in that function. */
__attribute__((visibility("default"))) void test_on_unlock(void (*hook)(const char *function));

#endif
