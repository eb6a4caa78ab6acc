/* What the doctor tries, how much each failure matters, and its mend. */
#ifndef MEMSHIM_TOOL_DOCTOR_CHECKS_H
#define MEMSHIM_TOOL_DOCTOR_CHECKS_H

#include "core/base.h"

enum stake {
    STAKE_NONE,    /* memshim does not rely on it */
    STAKE_LIMITS,  /* without it, memshim is slower or lacks a feature */
    STAKE_OFFLOAD, /* without it, memshim cannot offload, or should not */
};

struct doctor_check {
    const char *name; /* as the probe knows it */
    const char *title;
    enum stake stake;
    bool under_shim;
    const char *mend;
};

/* All but the first need host-backed pages, which the first tries. */
extern const struct doctor_check doctor_checks[];
extern const size_t doctor_check_count;

#endif
