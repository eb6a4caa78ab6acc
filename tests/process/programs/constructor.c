/* A library whose constructor, which runs with the loader's lock, calls a function of the test's.
 */
#include <stdlib.h>

__attribute__((constructor)) static void call_back(void) {
    const char *address = getenv("TEST_CONSTRUCTOR_CALLS");
    if (address != NULL) {
        ((void (*)(void))strtoull(address, NULL, 0))();
    }
}
