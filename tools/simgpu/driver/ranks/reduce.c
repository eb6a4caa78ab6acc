#include "ranks/reduce.h"
#include "kernels/numbers.h"

#define SAME(value) (value)

/* The columns are the simgpu_type, the C type in memory, the type for comparison and division, the
 * type for addition and multiplication, and the conversions from and to the type in memory.
 * Integers are added and multiplied as unsigned, so that overflow wraps around. */
#define EVERY_TYPE(X)                                                       \
    X(SIMGPU_I8, int8_t, int64_t, uint64_t, SAME, SAME)                     \
    X(SIMGPU_U8, uint8_t, uint64_t, uint64_t, SAME, SAME)                   \
    X(SIMGPU_I32, int32_t, int64_t, uint64_t, SAME, SAME)                   \
    X(SIMGPU_U32, uint32_t, uint64_t, uint64_t, SAME, SAME)                 \
    X(SIMGPU_I64, int64_t, int64_t, uint64_t, SAME, SAME)                   \
    X(SIMGPU_U64, uint64_t, uint64_t, uint64_t, SAME, SAME)                 \
    X(SIMGPU_F16, uint16_t, double, double, half_to_double, double_to_half) \
    X(SIMGPU_F32, float, float, float, SAME, SAME)                          \
    X(SIMGPU_F64, double, double, double, SAME, SAME)                       \
    X(SIMGPU_BF16, uint16_t, double, double, bfloat_to_double, double_to_bfloat)

#define COMBINE(type, stored, ordered, ring, widen, narrow)                                      \
    case type:                                                                                   \
        for (size_t i = 0; i < message->size_bytes / sizeof(stored); i++) {                      \
            ordered a = widen(((stored *)into)[i]);                                              \
            ordered b = widen(((const stored *)with)[is_scalar ? 0 : i]);                        \
            ordered result = combine == SIMGPU_SUM                ? (ordered)((ring)a + (ring)b) \
                             : combine == SIMGPU_PRODUCT          ? (ordered)((ring)a * (ring)b) \
                             : (a > b) == (combine == SIMGPU_MAX) ? a                            \
                                                                  : b;                           \
            ((stored *)into)[i] = (stored)narrow(result);                                        \
        }                                                                                        \
        break;

#define DIVIDE(type, stored, ordered, ring, widen, narrow)                              \
    case type:                                                                          \
        for (size_t i = 0; i < message->size_bytes / sizeof(stored); i++) {             \
            ((stored *)into)[i] =                                                       \
                (stored)narrow(widen(((stored *)into)[i]) / (ordered)message->divisor); \
        }                                                                               \
        break;

/* NOLINTBEGIN(bugprone-signed-char-misuse, readability-function-cognitive-complexity) */
void reduce_combine(char *into, const char *with, bool is_scalar,
                    const struct simgpu_message *message, enum simgpu_combine combine) {
    switch (message->type) {
        EVERY_TYPE(COMBINE)
    default:
        break;
    }
}

void reduce_divide(char *into, const struct simgpu_message *message) {
    switch (message->type) {
        EVERY_TYPE(DIVIDE)
    default:
        break;
    }
}
/* NOLINTEND(bugprone-signed-char-misuse, readability-function-cognitive-complexity) */
