/* The two 16-bit floating-point formats. */
#ifndef SIMGPU_NUMBERS_H
#define SIMGPU_NUMBERS_H

#include <stdint.h>

double half_to_double(uint16_t bits);
uint16_t double_to_half(double value);
double bfloat_to_double(uint16_t bits);
uint16_t double_to_bfloat(double value);

#endif
