/* Kernels for the tests of `memshim vet`. It must prove that each kernel whose name starts with
 * sound_ is bounded. It must not prove any other kernel, since those can reach memory beyond their
 * parameters or can wait for another party. The exception is on_newer_cards. */
#include <assert.h>
#include <stdint.h>

#define KERNEL extern "C" __global__ void
#define ME threadIdx.x

struct link {
    struct link *next;
    float value;
};

struct halves {
    uint32_t before, low, high;
};

struct batch {
    float *rows[8];
};

struct __align__(64) tensor_map {
    uint64_t opaque[16];
};

__device__ float *remembered;
__constant__ float *configured;

KERNEL sound_scale(float *out, const float *in, float factor, long count) {
    for (long i = blockIdx.x * (long)blockDim.x + ME; i < count;
         i += gridDim.x * (long)blockDim.x) {
        out[i] = sinf(factor * in[i / count + i]);
    }
}

KERNEL sound_rows(struct batch batch) {
    batch.rows[blockIdx.x][ME] *= 2;
}

KERNEL sound_checked(const int *in, int *out) {
    assert(in[ME] >= 0);
    atomicAdd(out, in[ME]);
}

__device__ float levels[16];

KERNEL sound_by_a_byte(float *out, const float *table, const uint8_t *codes) {
    out[ME] = table[codes[ME]];
}

KERNEL sound_by_a_mask(float *out, const float *table, const uint32_t *codes) {
    out[ME] = table[codes[ME] >> 7 & 63] * levels[codes[ME] >> 28];
}

KERNEL sound_by_a_signed_half(double *table, const int16_t *codes) {
    table[codes[ME]] = 0;
}

KERNEL by_a_wide_mask(float *table, const uint32_t *codes) {
    table[codes[ME] & 0xffffff] = 0;
}

KERNEL by_a_byte_and_a_stride(float *table, const uint8_t *codes, long stride) {
    table[codes[ME] * stride] = 0;
}

KERNEL by_a_byte_in_the_high_half(char *base, const uint8_t *codes) {
    base[(long)codes[ME] << 32] = 0;
}

KERNEL by_a_byte_shifted_far(char *base, const uint8_t *codes) {
    base[(long)codes[ME] << 29] = 0;
}

KERNEL by_a_top_bit_in_the_high_half(char *base, const uint32_t *codes) {
    base[(long)(codes[ME] >> 31) << 32] = 0;
}

KERNEL by_a_sum_of_bytes(char *base, const uint8_t *steps, int count) {
    for (int i = 0; i < count; i++) {
        base += steps[i];
    }
    *base = 0;
}

KERNEL by_bytes_put_together(char *base, const uint8_t *bytes) {
    base[bytes[0] | bytes[5] << 8 | bytes[9] << 16 | (long)bytes[3] << 24] = 0;
}

KERNEL waits_by_a_byte(volatile int *flags, const uint8_t *codes) {
    while (flags[codes[ME]] == 0) {
    }
}

KERNEL by_a_signed_byte_as_unsigned(float *table, const int8_t *codes) {
    table[(unsigned)(int)codes[ME]] = 0;
}

KERNEL by_signs_put_together(char *base, const uint8_t *bytes) {
    long distance = 0;
    for (int bit = 0; bit < 40; bit++) {
        distance = 2 * distance - ((bytes[bit] - 128) >> 31);
    }
    base[distance] = 0;
}

static __device__ __noinline__ int read_flag(volatile int *flag) {
    return *flag;
}

KERNEL waits_in_a_function(int *flag) {
    while (read_flag(flag) == 0) {
    }
}

KERNEL waits_behind_a_fence(int *flag) {
    while (*flag == 0) {
        __threadfence_system();
    }
}

KERNEL waits_behind_a_barrier(int *flag) {
    while (*flag == 0) {
        __syncthreads();
    }
    flag[ME] = 0;
}

KERNEL pointer_table(float **table) {
    table[blockIdx.x][ME] = 0;
}

KERNEL linked_list(const struct link *link, float *out) {
    while (link->next != NULL) {
        link = link->next;
    }
    *out = link->value;
}

KERNEL from_loaded_halves(const uint32_t *words) {
    ((float *)(words[3] | (uint64_t)words[1] << 32))[ME] = 0;
}

KERNEL from_unaligned_halves(struct halves halves) {
    ((float *)(halves.low | (uint64_t)halves.high << 32))[ME] = 0;
}

KERNEL through_shared_memory(float **table) {
    __shared__ float *rows[32];
    rows[ME] = table[ME];
    __syncthreads();
    *rows[31 - ME] = 0;
}

KERNEL through_the_stack(float *own, float **table, int put, int take) {
    float *rows[12];
    for (int i = 0; i < 12; i++) {
        rows[i] = own + i;
    }
    rows[put] = table[0];
    *rows[take] = 0;
}

KERNEL through_a_shuffle(const uint64_t *table) {
    *(float *)__shfl_xor_sync(0xffffffff, table[ME], 1) = 0;
}

KERNEL bytes_to_another_tensor(char *base, const long *distances) {
    base[distances[ME]] = 0;
}

KERNEL elements_to_another_tensor(float *base, const long *distances) {
    base[distances[ME]] = 0;
}

KERNEL one_of_two(float *own, float **table, int which) {
    *(which != 0 ? own : table[0]) = 0;
}

KERNEL from_a_variable(void) {
    remembered[ME] = configured[ME];
}

KERNEL at_a_fixed_address(long offset) {
    *((char *)0x7e0000200000 + offset) = 0;
}

KERNEL by_a_callback(void (*callback)(float *), float *own) {
    callback(own);
}

KERNEL from_a_texture(cudaTextureObject_t texture, float *out) {
    out[ME] = tex2D<float>(texture, ME, 0);
}

KERNEL waits_for_the_host(volatile int *flag) {
    while (*flag == 0) {
    }
}

KERNEL by_a_tensor_map(const __grid_constant__ struct tensor_map map, float **table) {
#if __CUDA_ARCH__ >= 900
    __shared__ __align__(128) float tile[32];
    asm volatile(
        "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];" ::"l"(&map),
        "r"((unsigned)__cvta_generic_to_shared(tile)));
#else
    *table[0] = 0;
#endif
}

/* This kernel is bounded only when it is built for a card older than sm_90. */
KERNEL on_newer_cards(float *own, float **table) {
#if __CUDA_ARCH__ >= 900
    own = table[0];
#endif
    *own = 0;
}

struct MulFunctor {
    float **table;
};

namespace at::native {
template <int width, class Functor>
__global__ void vectorized_elementwise_kernel(int count, Functor functor) {
    *functor.table[count] = 0;
}
template __global__ void vectorized_elementwise_kernel<4>(int, MulFunctor);
} /* namespace at::native */

KERNEL fmha_cutlassF_f16_mine(float **table) {
    *table[0] = 0;
}

extern "C" void launch_two(float *out, float *in) {
    sound_scale<<<1, 32>>>(out, in, 1, 32);
    pointer_table<<<1, 32>>>((float **)in);
}
