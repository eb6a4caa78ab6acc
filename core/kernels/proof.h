/* A *proof* is the prover's verdict on one kernel's machine code. Proofs are cached in a folder,
 * one to a file. A file's name is the proof's key, which is a hash of the code, the kernel's name,
 * the GPU's architecture and the prover's own executable. */
#ifndef MEMSHIM_CORE_KERNELS_PROOF_H
#define MEMSHIM_CORE_KERNELS_PROOF_H

#include "core/kernels/verdict.h"

/* The prover writes its proofs to this descriptor, in the order of its arguments. */
enum { PROOFS_DESCRIPTOR = 3 };

struct proof {
    char key[33]; /* 128 bits in hexadecimal */
    struct verdict verdict;
};

/* Fills in the verdict for `proof->key`. False if the folder has no whole file of this user's. */
bool proof_load(const char *folder, struct proof *proof);
/* Makes the folder if need be. A failure is ignored, since it only means proving again. */
void proof_save(const char *folder, const struct proof *proof);

#endif
