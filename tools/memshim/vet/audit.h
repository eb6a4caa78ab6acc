/* Runs the machine code analysis (sass.h) on selected kernels in a library, a fat binary or a
 * cubin. `memshim vet`, tools/prover and tools/audit use this module.
 *
 * Each cubin that contains a selected kernel is disassembled with nvdisasm. A kernel may appear in
 * several cubins, such as one for each GPU architecture, and its *finding* keeps the worst of their
 * verdicts. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_VET_AUDIT_H
#define MEMSHIM_TOOLS_MEMSHIM_VET_AUDIT_H

#include "core/kernels/verdict.h"

#include <limits.h>
#include <uthash.h>

struct finding {
    struct verdict verdict;
    int architecture; /* of the cubin that gave the verdict; 0 until code for the kernel is found */
    bool may_wait;    /* in some cubin, the kernel polls memory; see sass_may_wait */
    UT_hash_handle hh;
    char name[]; /* the kernel's mangled name, which is the hash key */
};

struct audit {
    char disassembler[PATH_MAX]; /* nvdisasm's path; if empty, searched for on first use */
    const char *path;            /* the file that is being audited */
    int architecture;            /* the GPU to audit for, such as 89; 0 audits every cubin */
    /* Kernels that already have a finding are always analysed. This function selects additional
     * kernels by name, and may be NULL. */
    bool (*wants)(const char *name);
    struct finding *findings;
    bool has_failed;
};

/* Returns the named kernel's finding. If there is none, adds an empty finding, which selects the
 * kernel for audit_file. */
struct finding *audit_finding(struct audit *audit, const char *name);
/* Analyses the selected kernels in the file, and updates their findings. On failure, prints an
 * error and returns false. */
bool audit_file(struct audit *audit, const char *path);
void audit_free(struct audit *audit);

#endif
