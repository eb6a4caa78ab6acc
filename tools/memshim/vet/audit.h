/* Judges chosen kernels in every cubin that has them. A kernel is as bad as its worst build. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_AUDIT_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_AUDIT_H

#include "core/kernels/verdict.h"

#include <limits.h>
#include <uthash.h>

struct finding {
    struct verdict verdict;
    int architecture; /* of the build that the verdict is from; 0 until one is found */
    bool may_wait;
    UT_hash_handle hh;
    char name[];
};

struct audit {
    char disassembler[PATH_MAX]; /* found when it is first needed */
    const char *path;            /* of the file in hand */
    int architecture;            /* 0 for all */
    /* Which kernels to judge besides those that already have a finding; NULL for none. */
    bool (*wants)(const char *name);
    struct finding *findings;
    bool has_failed;
};

/* Finds or adds it. */
struct finding *audit_finding(struct audit *audit, const char *name);
/* False after saying what is wrong. */
bool audit_file(struct audit *audit, const char *path);
void audit_free(struct audit *audit);

#endif
