/* The on-disk cache of proofs. A *proof* is the verdict on one kernel's machine code from the
 * prover, the program in tools/prover that the library runs in the background. The cache lets later
 * runs skip the slow disassembly.
 *
 * The cache is a folder with one file for each proof. A file's name is the proof's key, which is a
 * hash of the code, the kernel's name, the GPU's architecture and the prover's own executable. */
#ifndef MEMSHIM_CORE_KERNELS_PROOF_H
#define MEMSHIM_CORE_KERNELS_PROOF_H

#include "core/kernels/verdict.h"

/* The prover writes its proofs to this file descriptor, in the order of its arguments. */
enum { PROOFS_DESCRIPTOR = 3 };

struct proof {
    char key[33]; /* 128 bits in hexadecimal */
    struct verdict verdict;
};

/* Loads the verdict for `proof->key`. Returns false if the file is missing, is damaged, or belongs
 * to another user. */
bool proof_load(const char *folder, struct proof *proof);
/* Saves the proof, and creates the folder if necessary. Failures are ignored, since a missing proof
 * only means that the kernel is proved again. */
void proof_save(const char *folder, const struct proof *proof);

#endif
