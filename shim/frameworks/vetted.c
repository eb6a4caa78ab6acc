/* A kernel is known by the first identifier in its name that is not a namespace. Where the
 * kernel is a template that runs whatever functor it is given, an extension can instantiate it
 * with its own, so then every other identifier in the name must be known as well. */
#include "shim/frameworks/vetted.h"
#include "shim/frameworks/mangled.h"

#include <string.h>

/* Lists are separated by spaces or commas. A trailing * matches any ending. */
static const char namespaces[] =
    "at native cuda detail at_cuda_detail cub CUB_* _V_* radix_sort scan unique_by_key "
    "reduce pytorch_flash";

/* Types and helpers that only carry values. */
static const char neutral_words[] = "std __4 array tuple pair c10 torch headeronly BFloat16 Half "
                                    "complex Scalar Tensor TensorBase TensorIterator "
                                    "TensorIteratorBase memory binary_internal templates thrust "
                                    "THRUST_* function_traits result_type float4 double2 "
                                    "uint4 ulonglong2 OffsetCalculator TrivialOffsetCalculator "
                                    "LoadWithCast LoadWithoutCast StoreWithCast "
                                    "StoreWithoutCast gpu_kernel_impl gpu_kernel_impl_nocast "
                                    "AUnaryFunctor BUnaryFunctor BinaryFunctor OpaqueType "
                                    "plus minus multiplies divides minimum maximum equal_to";

static const struct family {
    const char *within; /* the outermost namespace; NULL for the global one */
    const char *kernels;
    const char *functors; /* NULL if the kernels take no code from their caller */
    const char *reason;
} families[] = {
    {"at",
     "vectorized_elementwise_kernel unrolled_elementwise_kernel "
     "unrolled_elementwise_kernel_for_multi_outputs "
     "elementwise_kernel",
     "FillFunctor CUDAFunctor_add CUDAFunctorOnSelf_add CUDAFunctorOnOther_add MulFunctor "
     "DivFunctor AbsFunctor "
     "CompareFunctor CompareEqFunctor OpType EqOpType BitwiseAndFunctor BitwiseOrFunctor "
     "direct_copy_kernel_cuda "
     "converting_copy_kernel_cuda bfloat16_copy_kernel_cuda float16_copy_kernel_cuda "
     "bfloat16tofloat32_copy_kernel_cuda "
     "float16tofloat32_copy_kernel_cuda GeluCUDAKernelImpl GeluBackwardCUDAKernelImpl GeluType "
     "silu_kernel "
     "silu_backward_kernel sigmoid_kernel_cuda sigmoid_backward_kernel_cuda tanh_kernel_cuda "
     "tanh_backward_kernel_cuda "
     "threshold_kernel_impl launch_clamp_scalar ClampLimits leaky_relu_kernel "
     "leaky_relu_backward_kernel "
     "neg_kernel_cuda sqrt_kernel_cuda rsqrt_kernel_cuda reciprocal_kernel_cuda exp_kernel_cuda "
     "log_kernel_cuda "
     "sin_kernel_cuda cos_kernel_cuda pow_tensor_scalar_kernel_impl addcmul_cuda_kernel "
     "addcdiv_cuda_kernel "
     "lerp_scalar_kernel where_kernel_impl masked_fill_kernel masked_scale_kernel mse_kernel_cuda "
     "mse_backward_cuda_kernel bitwise_not_kernel_cuda logical_not_kernel_cuda "
     "batch_norm_update_stats_and_invert batch_norm_calc_invstd GroupNormKernelImplInternal "
     "GroupNormBackwardKernelImplInternal",
     "The loop reads and writes its operands' pointers, and these functors map values to values."},
    {NULL, "elementwise_kernel_with_index", "arange_cuda_out",
     "It writes a function of the index to one output."},
    {"at", "distribution_elementwise_grid_stride_kernel",
     "distribution_nullary_kernel uniform_and_transform uniform_kernel normal_and_transform "
     "normal_kernel "
     "bernoulli_kernel random_from_to_kernel CUDAGeneratorImpl PhiloxCudaState "
     "curandStatePhilox4_32_10",
     "Random fills write one output. The generator's state is passed by value or by a pointer in "
     "the parameters."},
    {"at", "reduce_kernel",
     "ReduceOp func_wrapper_t sum_functor prod_functor MeanOps WelfordOps WelfordData NormOneOps "
     "NormTwoOps ArgMaxOps "
     "ArgMinOps MaxOps MinOps MaxNanFunctor MinNanFunctor and_kernel_cuda or_kernel_cuda",
     "ReduceOp holds the input, output, scratch and semaphore pointers, and these operators "
     "combine values."},
    {"at", "multi_tensor_apply_kernel",
     "TensorListMetadata TensorListScalarListMetadata FusedOptimizerTensorListMetadata "
     "FusedAdamMathFunctor ADAM_MODE "
     "FusedSgdMathFunctor BinaryOpListAlphaFunctor BinaryOpScalarFunctor BinaryOpScalarListFunctor "
     "BinaryOpScalarTensorFunctor PointwiseOpScalarFunctor PointwiseOpScalarListFunctor "
     "TernaryOpScalarFunctor "
     "UnaryOpFunctor ZeroFunctor CopyFunctor Copy LerpFunctor LpNormFunctor NormType Sqrt "
     "Reciprocal",
     "The table of tensors is itself a parameter, and these functors use only its entries."},
    {"at", "CatArrayBatchedCopy* lpnorm_cleanup", NULL,
     "The table of tensors is itself a parameter."},
    {"at",
     "vectorized_layer_norm_kernel LayerNormForwardCUDAKernel layer_norm_grad_input_kernel* "
     "GammaBetaBackward* "
     "RowwiseMoments* ComputeFusedParamsCUDAKernel ComputeBackwardFusedParamsCUDAKernel "
     "ComputeInternalGradients* "
     "batch_norm_collect_statistics_* batch_norm_transform_input_* batch_norm_backward_*",
     NULL, "Normalisations index the input, statistics, weights and outputs that they are given."},
    {"at",
     "cunn_SoftMaxForward* cunn_SoftMaxBackward* cunn_SpatialSoftMax* nll_loss_forward_* "
     "nll_loss_backward_*",
     NULL, "Softmax and its loss index the rows and targets that they are given."},
    {NULL, "softmax_warp_forward softmax_warp_backward", NULL,
     "The short-row softmax does the same."},
    {"at",
     "vectorized_gather_kernel indexSelectSmallIndex indexSelectLargeIndex "
     "embedding_backward_feature_kernel "
     "compute_grad_weight sum_and_scatter krn_partials_per_segment krn_partial_segment_offset "
     "compute_num_of_partial_segments",
     NULL,
     "Embeddings load indices from memory, but those are offsets into a tensor that is a "
     "parameter."},
    {"at",
     "im2col_kernel col2im_kernel max_pool_forward_* max_pool_backward_* avg_pool2d_* "
     "adaptive_average_pool "
     "fused_dropout_kernel* triu_tril_kernel",
     NULL, "Unfolding, pooling, dropout and masking index the tensors that they are given."},
    {"at_cuda_detail",
     "DeviceRadixSort* DeviceScanKernel DeviceScanInitKernel DeviceCompactInitKernel "
     "DeviceUniqueByKeySweepKernel",
     "radix policy_hub Policy* SortOrder identity_decomposer_t ScanTileState SumOp InputValue "
     "NullType VSMemHelper "
     "vsmem_t counting_iterator compile_time_value use_default",
     "PyTorch's own copy of CUB, on plain pointers and counters. Its scratch space is a tensor."},
    {"pytorch_flash", "flash_fwd_* flash_bwd_*", NULL,
     "FlashAttention 2 has every tensor's pointer in its parameter struct, and uses no tensor "
     "maps."},
    {NULL, "fmha_cutlassF_* fmha_cutlassB_*", NULL, "So has the memory-efficient attention."},
};

static bool lists(const char *list, struct word word) {
    for (size_t length = 0; list != NULL && *list != '\0';
         list += length + strspn(list + length, ", ")) {
        length = strcspn(list, ", ");
        bool is_prefix = length > 1 && list[length - 1] == '*';
        if (length > 0 && (is_prefix ? word.length >= length - 1 : word.length == length) &&
            strncmp(list, word.text, length - is_prefix) == 0) {
            return true;
        }
    }
    return false;
}

static bool knows_every_word(struct mangled_reader reader, const struct family *family,
                             const char *additions) {
    struct word word;
    while (family->functors != NULL && mangled_next(&reader, &word)) {
        if (!lists(family->functors, word) && !lists(neutral_words, word) &&
            !lists(namespaces, word) && !lists(additions, word)) {
            return false;
        }
    }
    return true;
}

bool vetted_allows(const char *kernel_name, const char *additions) {
    if (lists(additions, (struct word){kernel_name, strlen(kernel_name)})) {
        return true;
    }
    struct mangled_reader reader = {.rest = kernel_name};
    struct word outermost = {"", 0};
    struct word kernel = {"", 0};
    bool found = false;
    while ((found = mangled_next(&reader, &kernel)) && lists(namespaces, kernel)) {
        outermost = outermost.length == 0 ? kernel : outermost;
    }
    for (size_t i = 0; found && i < COUNT(families); i++) {
        const struct family *family = &families[i];
        if ((family->within != NULL ? lists(family->within, outermost) : outermost.length == 0) &&
            lists(family->kernels, kernel)) {
            return knows_every_word(reader, family, additions);
        }
    }
    return found && lists(additions, kernel);
}
