/* A minimal model of a GPU and the pager, with no driver, on which schedules.c runs a policy over a
 * small repeating step. Time passes in ticks. In each tick one page can cross PCIe in each
 * direction. Each launch uses one whole tensor. */
#ifndef MEMSHIM_TESTS_UNIT_TOY_CARD_H
#define MEMSHIM_TESTS_UNIT_TOY_CARD_H

#include "policies/policy.h"

enum { TOY_TENSORS = 7, TOY_LAUNCHES = 12, TOY_TENSOR_PAGES = 16, TOY_STEPS = 9 };

struct toy_launch {
    unsigned tensor;
    unsigned length;   /* compute time, in units of TOY_TENSOR_PAGES ticks */
    bool makes, frees; /* the tensor is allocated before the launch; is freed after it */
};

struct toy_job {
    unsigned capacity; /* the tensors that fit on the device */
    unsigned launch_count;
    struct toy_launch launches[TOY_LAUNCHES];
    /* Kernels read each page only once, so a page may be used in place. Such a use takes one
     * tick. */
    bool reads_once;
};

/* What one step took. The last three fields count pages. */
struct toy_step {
    unsigned ticks, fetches, evictions, pages_in_place;
};

struct toy_run {
    struct toy_step steps[TOY_STEPS];
    /* The peak number of pages on the host. */
};

/* Runs the job for TOY_STEPS steps under the policy, and returns what each step took. The policy is
 * told the step's length from the second step on. */
struct toy_run toy_run(const struct policy *policy, const struct toy_job *job);

#endif
