/* The driver's side of the matmul kernel that the cuBLAS stand-in launches (see simgpu_gemm.h): the
 * memory that it accesses, its FLOPs, and a naive implementation for small sizes. */
#include "kernels/launch.h"
#include "kernels/numbers.h"
#include "simgpu_gemm.h"

#include <math.h>

#define SMALL_FLOPS 7e7

/* A tiled matmul reads its inputs several times, so inputs on the host cross PCIe this often. The
 * number is an assumption. */
enum { INPUT_CROSSINGS = 4 };

static uint64_t element_bytes(cudaDataType type) {
    return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

static uint64_t address_of(const struct simgpu_matrix *matrix, int64_t batch, int64_t row,
                           int64_t column) {
    int64_t index =
        batch * matrix->batch_stride + row * matrix->row_stride + column * matrix->column_stride;
    return ~matrix->hidden_address + (uint64_t)index * element_bytes(matrix->type);
}

static bool exists(const struct simgpu_matrix *matrix) {
    return ~matrix->hidden_address != 0;
}

static void use_matrix(struct uses *uses, const struct simgpu_matrix *matrix, int64_t batches,
                       int64_t rows, int64_t columns, unsigned crossings) {
    if (exists(matrix) && rows > 0 && columns > 0) {
        uint64_t start = address_of(matrix, 0, 0, 0);
        uint64_t last = address_of(matrix, batches - 1, rows - 1, columns - 1);
        uses_add(uses, (struct use){tensor_find_for_kernel(start), start,
                                    last + element_bytes(matrix->type), crossings, EFFECT_READS});
    }
}

void gemm_find_uses(struct uses *uses, const void *arguments) {
    const struct simgpu_gemm *gemm = arguments;
    use_matrix(uses, &gemm->a, gemm->batches, gemm->m, gemm->k, INPUT_CROSSINGS);
    use_matrix(uses, &gemm->b, gemm->batches, gemm->k, gemm->n, INPUT_CROSSINGS);
    size_t inputs = uses->count;
    use_matrix(uses, &gemm->d, gemm->batches, gemm->m, gemm->n, 1);
    if (uses->count > inputs) {
        bool accumulates = gemm->beta != 0 && gemm->c.hidden_address == gemm->d.hidden_address;
        uses->items[inputs].effect = accumulates ? EFFECT_MAY_WRITE : EFFECT_REPLACES;
    }
    use_matrix(uses, &gemm->bias, 1, gemm->m, 1, 1);
    if (gemm->beta != 0 && gemm->c.hidden_address != gemm->d.hidden_address) {
        use_matrix(uses, &gemm->c, gemm->batches, gemm->m, gemm->n, 1);
    }
    /* The workspace must be mapped, but accesses to it cost no time. */
    uint64_t workspace = ~gemm->hidden_workspace;
    if (workspace != 0) {
        uses_add(uses,
                 (struct use){NULL, workspace, workspace + gemm->workspace_bytes, 0, EFFECT_READS});
    }
}

static double load(struct simgpu_run *run, const struct simgpu_matrix *matrix, int64_t batch,
                   int64_t row, int64_t column) {
    const void *element = simgpu_touch(run, address_of(matrix, batch, row, column), 0);
    switch (matrix->type) {
    case CUDA_R_64F:
        return *(const double *)element;
    case CUDA_R_32F:
        return *(const float *)element;
    case CUDA_R_16BF:
        return bfloat_to_double(*(const uint16_t *)element);
    default:
        return half_to_double(*(const uint16_t *)element);
    }
}

static void store(void *element, cudaDataType type, double value) {
    switch (type) {
    case CUDA_R_64F:
        *(double *)element = value;
        break;
    case CUDA_R_32F:
        *(float *)element = (float)value;
        break;
    case CUDA_R_16BF:
        *(uint16_t *)element = double_to_bfloat(value);
        break;
    default:
        *(uint16_t *)element = double_to_half(value);
    }
}

static double product_at(struct simgpu_run *run, const struct simgpu_gemm *gemm, int64_t batch,
                         int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t i = 0; i < gemm->k; i++) {
        sum += load(run, &gemm->a, batch, row, i) * load(run, &gemm->b, batch, i, column);
    }
    sum *= gemm->alpha;
    if (gemm->beta != 0) {
        sum += gemm->beta * load(run, &gemm->c, batch, row, column);
    }
    if (exists(&gemm->bias)) {
        sum += load(run, &gemm->bias, 0, row, 0);
    }
    return gemm->relu ? fmax(sum, 0) : sum;
}

double gemm_flops(const void *arguments) {
    const struct simgpu_gemm *gemm = arguments;
    return 2.0 * (double)gemm->batches * (double)gemm->m * (double)gemm->n * (double)gemm->k;
}

bool gemm_is_small(const void *arguments) {
    return gemm_flops(arguments) <= (sim.config.keeps_data ? SMALL_FLOPS : SMALL_FLOPS / 1000);
}

void gemm_run(struct simgpu_run *run, const void *arguments) {
    const struct simgpu_gemm *gemm = arguments;
    for (int64_t batch = 0; batch < gemm->batches; batch++) {
        for (int64_t column = 0; column < gemm->n; column++) {
            for (int64_t row = 0; row < gemm->m; row++) {
                double value = product_at(run, gemm, batch, row, column);
                store(simgpu_touch(run, address_of(&gemm->d, batch, row, column), 0), gemm->d.type,
                      value);
            }
        }
    }
}
