#include "shim/profiler/shapes.h"
#include "shim/profiler/record.h"

void shapes_note_matmul(const struct matmul *matmul) {
    shapes_see_matmul(&record_run()->shapes, record_run()->profile, matmul);
}

void shapes_note_operand(const void *address) {
    shapes_see_operand(&record_run()->shapes, record_run()->profile, (uint64_t)address);
}

void shapes_note_batch(uint64_t samples) {
    ASSERT_LOCKED();
    struct shapes *shapes = &record_run()->shapes;
    shapes->batch = MAX(shapes->batch, samples);
}
