#ifndef MEMSHIM_TESTS_CUBLAS_H
#define MEMSHIM_TESTS_CUBLAS_H

#include <stdbool.h>

__attribute__((visibility("default"))) bool multiply_by_lt(void *matrix);

#endif
