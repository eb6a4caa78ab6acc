/* Linked into a copy of the shim with --wrap, so that only the shim's own allocations pass here. */
#ifndef MEMSHIM_TESTS_HEAP_H
#define MEMSHIM_TESTS_HEAP_H

struct test_heap {
    long calls;
    long failing_call; /* counted from 1 */
    long live_blocks;
};

__attribute__((visibility("default"))) struct test_heap *test_heap(void);

#endif
