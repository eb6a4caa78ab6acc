/* A card with no driver, on which a policy runs a small step. Time passes in ticks, and in each
 * tick one page can cross PCIe in each direction. */
#ifndef MEMSHIM_TESTS_UNIT_TOY_CARD_H
#define MEMSHIM_TESTS_UNIT_TOY_CARD_H

#include "policies/policy.h"

enum { TOY_TENSORS = 7, TOY_LAUNCHES = 12, TOY_TENSOR_PAGES = 16, TOY_STEPS = 9 };

struct toy_launch {
    unsigned tensor;
    unsigned length;   /* in the time that a whole tensor takes to cross PCIe */
    bool makes, frees; /* the tensor is new before the launch, or is freed after it */
};

struct toy_job {
    unsigned capacity; /* in tensors */
    unsigned launch_count;
    struct toy_launch launches[TOY_LAUNCHES];
    bool reads_once; /* so that a page may be used in place, which takes a tick */
};

struct toy_step {
    unsigned ticks, fetches, evictions, pages_in_place;
};

struct toy_run {
    struct toy_step steps[TOY_STEPS];
    unsigned most_on_host;
};

/* The policy is told the step's length from the second step on. */
struct toy_run toy_run(const struct policy *policy, const struct toy_job *job);

#endif
