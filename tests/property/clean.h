/* A random program that tests clean pages. A page is clean if it has not changed since it was
 * fetched, so its eviction can skip the copy (see "Clean pages" in docs/architecture.md).
 *
 * In each round the program makes a buffer's pages clean, and writes to the buffer in ways that are
 * drawn from all that CUDA offers. It then forces the pages off the device and checks the bytes.
 * main.c runs this program for some of its seeds. */
#ifndef MEMSHIM_TESTS_PROPERTY_CLEAN_H
#define MEMSHIM_TESTS_PROPERTY_CLEAN_H

#include "core/base.h"

/* Runs the program for a seed, and aborts if any byte is wrong. The process must not have
 * initialised CUDA yet, because this function forks. */
void clean_run(uint64_t seed);

#endif
