/* The table of checks that `memshim doctor` runs. Each check tests one assumption that memshim
 * makes about the GPU or its driver, or measures the GPU. The table gives the severity of each
 * failure and the advice to print for it. The checks themselves are implemented in the probe
 * program, in tools/doctor. */
#ifndef MEMSHIM_TOOL_DOCTOR_CHECKS_H
#define MEMSHIM_TOOL_DOCTOR_CHECKS_H

#include "core/base.h"

/* The severity of a check's failure, in increasing order. */
enum stake {
    STAKE_NONE,    /* memshim does not rely on the behaviour that is checked */
    STAKE_LIMITS,  /* on failure, memshim is slower or lacks a feature */
    STAKE_OFFLOAD, /* on failure, offload is impossible or unsafe */
};

struct doctor_check {
    const char *name;  /* the argument that selects this check in the probe */
    const char *title; /* shown to the user, in a column of 47 characters */
    enum stake stake;
    bool under_shim; /* the probe runs with libmemshim.so preloaded */
    const char *fix; /* advice for a failure; NULL with STAKE_NONE */
};

/* The checks in the order in which they run. The first tests host-backed pages: device addresses
 * that are mapped to pinned host memory. If the first check fails, the others are skipped. */
extern const struct doctor_check doctor_checks[];
extern const size_t doctor_check_count;

#endif
