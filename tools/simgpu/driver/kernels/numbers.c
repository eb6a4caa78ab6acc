#include "kernels/numbers.h"
#include "sim.h"

#include <math.h>

double half_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent == 0    ? ldexp(fraction, -24)
                  : exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                                   : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

uint16_t double_to_half(double value) {
    unsigned sign = signbit(value) ? 0x8000 : 0;
    if (!(fabs(value) < 65520)) {
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    }
    int exponent = value == 0 ? -14 : MAX(ilogb(value), -14);
    unsigned significand = (unsigned)nearbyint(ldexp(fabs(value), 10 - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + 14) << 10) + significand));
}

union single {
    float value;
    uint32_t bits;
};

double bfloat_to_double(uint16_t bits) {
    return (union single){.bits = (uint32_t)bits << 16}.value;
}

uint16_t double_to_bfloat(double value) {
    uint32_t bits = (union single){.value = (float)value}.bits;
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
