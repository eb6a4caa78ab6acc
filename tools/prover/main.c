/* prover NVDISASM ARCHITECTURE CACHE KEY NAME [KEY NAME]...
 *
 * Analyses the machine code of the named kernels, to prove that they access only memory that their
 * parameters point into (see tools/memshim/vet/sass.h). Standard input is the cubin or fat binary
 * that contains the kernels. Each verdict is saved under its KEY in the folder CACHE, and is also
 * written to PROOFS_DESCRIPTOR.
 *
 * libmemshim.so runs this program in the background; see shim/frameworks/kernels/proofs.h. If the
 * job exits first, the prover keeps running, so that the next run finds the proofs in the cache. */
#include "core/kernels/proof.h"
#include "tools/memshim/vet/audit.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FIRST_KEY = 4, NICENESS = 5, TIME_LIMIT_S = 300 };

static struct verdict verdict_of(const struct finding *finding) {
    if (finding->architecture == 0) {
        return (struct verdict){.reason = "has no machine code for this GPU"};
    }
    return finding->may_wait && finding->verdict.reach != REACH_UNBOUNDED
               ? (struct verdict){.reason = WAITING_REASON}
               : finding->verdict;
}

/* Closes the file descriptors inherited from the job. The prover may outlive the job, and must not
 * keep the job's pipes and locks open. close_range is not used because it needs Linux 5.9. */
static void close_inherited(void) {
    glob_t open = {0};
    glob("/proc/self/fd/*", 0, NULL, &open);
    for (size_t i = 0; i < open.gl_pathc; i++) {
        long fd = strtol(basename(open.gl_pathv[i]), NULL, 10);
        if (fd > PROOFS_DESCRIPTOR) {
            close((int)fd);
        }
    }
    globfree(&open);
}

int main(int count, char **arguments) {
    if (count < FIRST_KEY + 2 || (count - FIRST_KEY) % 2 != 0) {
        fputs("This program is run internally by libmemshim.so. To check kernels, use `memshim "
              "vet`.\n",
              stderr);
        return 2;
    }
    close_inherited();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
    alarm(TIME_LIMIT_S);

    struct audit audit = {.architecture = (int)strtol(arguments[2], NULL, 10)};
    snprintf(audit.disassembler, sizeof audit.disassembler, "%s", arguments[1]);
    for (int i = FIRST_KEY; i < count; i += 2) {
        audit_finding(&audit, arguments[i + 1]);
    }
    bool is_well = audit_file(&audit, "/dev/stdin");
    for (int i = FIRST_KEY; is_well && i < count; i += 2) {
        struct proof proof = {.verdict = verdict_of(audit_finding(&audit, arguments[i + 1]))};
        snprintf(proof.key, sizeof proof.key, "%s", arguments[i]);
        proof_save(arguments[3], &proof);
        is_well = write(PROOFS_DESCRIPTOR, &proof, sizeof proof) == sizeof proof;
    }
    audit_free(&audit);
    return !is_well;
}
