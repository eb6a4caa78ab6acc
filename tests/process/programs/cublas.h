/* A matrix multiplication through cuBLASLt. cublas.c is linked into job.c's program, and is also
 * built as libcublas.so.13. So a test can compare a call that comes from the program with a call
 * that comes from inside cuBLAS. */
#ifndef MEMSHIM_TESTS_CUBLAS_H
#define MEMSHIM_TESTS_CUBLAS_H

#include <stdbool.h>

/* Multiplies a 4x4 float matrix in device memory by itself, and returns whether cuBLASLt
 * succeeded. */
__attribute__((visibility("default"))) bool multiply_by_lt(void *matrix);

#endif
