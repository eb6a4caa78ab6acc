/* A workaround that is linked into the Criterion suites only under ThreadSanitizer.
 *
 * Criterion's sandbox maps its shared arena at 0x200000000000 + rand_r() * 2^24, and
 * ThreadSanitizer keeps nearly all such addresses for itself. This replacement for rand_r puts the
 * arena just above 0x550000000000, in a range that the sanitizer leaves to the program. */
#include <stdlib.h>

enum { FIRST_SLOT = 0x350000, SLOTS = 0x1000 };

__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    return FIRST_SLOT + (int)(++*seed % SLOTS);
}
