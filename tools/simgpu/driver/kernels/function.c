/* The entry points that query a kernel's name, parameters, attributes and occupancy, and
 * cuTensorMapEncodeTiled. */
#include "kernels/module.h"

static CUresult check(CUfunction function, bool is_kernel, int since_version) {
    REQUIRE(sim.config.driver_version >= since_version, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(function != NULL && function->is_kernel == is_kernel, CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUresult get_name(const char **name, CUfunction function, bool is_kernel) {
    TRY(check(function, is_kernel, 12030));
    *name = function->layout->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    SIM_ENTER(NEEDS_INIT);
    return get_name(name, function, false);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel) {
    SIM_ENTER(NEEDS_INIT);
    return get_name(name, (CUfunction)kernel, true);
}

static CUresult get_parameter(CUfunction function, bool is_kernel, size_t index, size_t *offset,
                              size_t *size_bytes) {
    TRY(check(function, is_kernel, 12040));
    REQUIRE(index < function->layout->count, CUDA_ERROR_INVALID_VALUE);
    *offset = function->layout->parameters[index].offset;
    if (size_bytes != NULL) {
        *size_bytes = function->layout->parameters[index].size_bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size_bytes) {
    SIM_ENTER(NEEDS_INIT);
    return get_parameter(function, false, index, offset, size_bytes);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size_bytes) {
    SIM_ENTER(NEEDS_INIT);
    return get_parameter((CUfunction)kernel, true, index, offset, size_bytes);
}

static CUresult get_attribute(int *value, CUfunction_attribute attribute, CUfunction function,
                              bool is_kernel) {
    TRY(check(function, is_kernel, 0));
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = function->layout->architecture,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = function->layout->architecture,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 48 * 1024,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    SIM_ENTER(NEEDS_CONTEXT);
    return get_attribute(value, attribute, function, false);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    return get_attribute(value, attribute, (CUfunction)kernel, true);
}

/* The cost model ignores attributes and cache settings, so these calls succeed with no effect. */
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    SIM_ENTER(NEEDS_CONTEXT);
    (void)value;
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    return check(function, false, 0);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    SIM_ENTER(NEEDS_CONTEXT);
    (void)config;
    return check(function, false, 0);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(function != NULL && threads > 0, CUDA_ERROR_INVALID_VALUE);
    size_t by_memory = (size_t)sim.config.profile->shared_kib * KIB / (shared_bytes + KIB);
    *blocks = (int)MIN(MIN(by_memory, (size_t)(1536 / threads)), 24);
    return CUDA_SUCCESS;
}

/* A real tensor map is opaque, so the address is stored complemented, where a scan of the kernel's
 * parameters does not find it. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(sim.config.profile->major >= 9, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(map != NULL && rank >= 1 && rank <= 5 && (uintptr_t)address % 16 == 0 &&
                extents != NULL && (strides != NULL || rank == 1) && box != NULL &&
                element_strides != NULL,
            CUDA_ERROR_INVALID_VALUE);
    *map = (CUtensorMap){{~(uint64_t)address, type, interleave, swizzle, promotion, fill, box[0]}};
    return CUDA_SUCCESS;
}
