#include "tests/checked/controls.h"
#include "shim/process/lock.h"

void test_on_unlock(void (*hook)(const char *function)) {
    process_on_unlock = hook;
}
