/* Conversions between double and the bits of the two 16-bit floating-point formats, IEEE half
 * precision and bfloat16. Narrowing rounds to nearest, with ties to even. */
#ifndef SIMGPU_NUMBERS_H
#define SIMGPU_NUMBERS_H

#include <stdint.h>

double half_to_double(uint16_t bits);
uint16_t double_to_half(double value);
double bfloat_to_double(uint16_t bits);
uint16_t double_to_bfloat(double value);

#endif
