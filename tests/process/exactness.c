/* Tests that results under the shim equal the results without it, and that the property test can
 * detect a broken shim. */
#include "tests/process/shell.h"

TestSuite(exactness, .init = shell_enter, .fini = shell_leave);

#define TRAINER "$B/examples/trainer $B/examples/kernels.so 16 5"

Test(exactness, the_trainers_loss_is_the_same_under_every_policy) {
    EXPECT_STATUS("SIMGPU_MEMORY=8MiB sim --mode off -- " TRAINER, 1);
    EXPECT_OUTPUT("out of memory");
    EXPECT_STATUS("sim --mode off --log quiet -- " TRAINER
                  " >large && sort -k4 -r large | cmp - large && test $(wc -l <large) = 5",
                  0);
    EXPECT_STATUS("for policy in predict lru importance spill; do for vetted in '' "
                  "fill,forward,backward,adam,squared_error; do "
                  "sim --log quiet --policy $policy --vetted \"$vetted\" -- " TRAINER
                  " | cmp - large || exit; done; done",
                  0);
}

/* The broken shim moves pages while work may still touch them, against safety rule 2. Some seeds
 * fail earlier in another way, when a copy is refused because its page has just been evicted. Those
 * seeds do not count. */
Test(exactness, breaking_rule_2_makes_the_property_test_fail) {
    EXPECT_STATUS("for seed in $(seq 70); do LD_LIBRARY_PATH=$B/tests/broken $B/tests/property "
                  "$seed 1 >said 2>&1 || ! grep -E 'simgpu: fault|wrong bytes' said || exit 0; "
                  "done; exit 1",
                  0);
}

Test(exactness, the_property_test_reaches_moves_that_are_given_up) {
    EXPECT_STATUS("for seed in $(seq 60); do MEMSHIM_REPORT=r.json $B/tests/property $seed 1 && "
                  "grep -q '\"moves_given_up\": [1-9]' r.json && exit; done; exit 1",
                  0);
}
