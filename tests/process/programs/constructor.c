/* A library whose constructor calls the test function whose address is in TEST_CONSTRUCTOR_CALLS.
 * The function then runs with the dynamic loader's lock held. */
#include <stdlib.h>

__attribute__((constructor)) static void call_back(void) {
    const char *address = getenv("TEST_CONSTRUCTOR_CALLS");
    if (address != NULL) {
        ((void (*)(void))strtoull(address, NULL, 0))();
    }
}
