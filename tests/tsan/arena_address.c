/* Linked into the Criterion suites under ThreadSanitizer only.
 *
 * Criterion's sandbox maps its shared arena at 0x200000000000 + rand_r() * 2^24, and nearly all
 * such addresses are the sanitizer's own. This steers it to 0x550000000000, which is the program's.
 */
#include <stdlib.h>

enum { FIRST_SLOT = 0x350000, SLOTS = 0x1000 };

__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    return FIRST_SLOT + (int)(++*seed % SLOTS);
}
