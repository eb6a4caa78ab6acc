/* Counts the shim's heap allocations, and makes a chosen allocation fail, for the failure sweep in
 * main.c. heap.c is linked into a copy of the shim with --wrap, so only the shim's own calls of
 * malloc, calloc, realloc, strdup and free pass through it. */
#ifndef MEMSHIM_TESTS_HEAP_H
#define MEMSHIM_TESTS_HEAP_H

struct test_heap {
    /* The number of allocation calls so far. */
    long calls;
    long failing_call; /* the call that is to fail, counted from 1; 0 for none */
    /* The number of blocks that are allocated now. */
    long live_blocks;
};

/* Returns the counters, which the test may change. */
__attribute__((visibility("default"))) struct test_heap *test_heap(void);

#endif
