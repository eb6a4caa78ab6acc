/* A random program that keeps making pages clean, writes them in every way that there is, and
 * pushes them off the device. */
#ifndef MEMSHIM_TESTS_PROPERTY_CLEAN_H
#define MEMSHIM_TESTS_PROPERTY_CLEAN_H

#include "core/base.h"

/* In a process that has not started CUDA. A wrong byte ends it. */
void clean_run(uint64_t seed);

#endif
