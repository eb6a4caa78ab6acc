#include "core/kernels/families.h"

const struct family families[] = {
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
     "GroupNormBackwardKernelImplInternal GroupNorm1dForward GroupNorm1dBackward BitwiseXorFunctor "
     "maybe_strided_chunk_copy _amp_non_finite_check_and_unscale_cuda_ "
     "addcmul_cuda_scalar_tensor2_kernel batch_norm_elementwise* batch_norm_update_stats "
     "ceil_kernel_cuda floor_kernel_cuda round_kernel_cuda trunc_kernel_cuda sign_kernel_cuda "
     "clamp_kernel_* clamp_max_kernel_cuda clamp_min_kernel_cuda compare_scalar_kernel "
     "div_floor_kernel_cuda div_trunc_kernel_cuda remainder_kernel_cuda fmod_kernel_cuda "
     "elu_kernel elu_backward_kernel erf_kernel_cuda expm1_kernel_cuda log1p_kernel_cuda "
     "log2_kernel_cuda hardsigmoid_* hardswish_* hardtanh_backward_kernel mish_* softplus_* "
     "huber_* smooth_l1_* launch_log_sigmoid_forward_kernel log_sigmoid_backward_kernel "
     "lerp_tensor_kernel logical_and_kernel_cuda logical_or_kernel_cuda logical_xor_kernel_cuda "
     "lshift_kernel_cuda rshift_kernel_cuda maximum_kernel_cuda minimum_kernel_cuda "
     "nan_to_num_kernel_cuda isneginf_kernel_impl isposinf_kernel_impl pow_scalar_tensor_impl "
     "pow_tensor_scalar_kernel pow_tensor_tensor_kernel complex_kernel_cuda polar_kernel_cuda "
     "conj_kernel_cuda float8_copy_kernel_cuda ConvertToFloat8E4M3fnOp ConvertFloatToFloat8E5M2Op",
     "The loop reads and writes its operands' pointers, and these functors map values to values."},
    {"_RangeFactories_cu_", "elementwise_kernel_with_index", "arange_cuda_out linspace_cuda_out",
     "The kernel writes a function of the element's index to one output."},
    {"at", "distribution_elementwise_grid_stride_kernel",
     "distribution_nullary_kernel uniform_and_transform uniform_kernel normal_and_transform "
     "normal_kernel "
     "bernoulli_kernel random_from_to_kernel CUDAGeneratorImpl PhiloxCudaState "
     "curandStatePhilox4_32_10 exponential_kernel random_kernel random_full_64_bits_range_kernel",
     "Random fills write one output. The generator's state is passed by value or by a pointer in "
     "the parameters."},
    {"at", "unpack_cudnn", NULL,
     "The kernel copies the generator's seed and offset into two tensors, for cuDNN's attention."},
    {"at", "reduce_kernel",
     "ReduceOp func_wrapper_t sum_functor prod_functor MeanOps WelfordOps WelfordData NormOneOps "
     "NormTwoOps ArgMaxOps "
     "ArgMinOps MaxOps MinOps MaxNanFunctor MinNanFunctor and_kernel_cuda or_kernel_cuda AbsMaxOps "
     "MinMaxOps NormOps",
     "ReduceOp holds the input, output, scratch and semaphore pointers, and these operators "
     "combine values."},
    {"at", "multi_tensor_apply_kernel",
     "TensorListMetadata TensorListScalarListMetadata FusedOptimizerTensorListMetadata "
     "FusedAdamMathFunctor ADAM_MODE "
     "FusedSgdMathFunctor BinaryOpListAlphaFunctor BinaryOpScalarFunctor BinaryOpScalarListFunctor "
     "BinaryOpScalarTensorFunctor PointwiseOpScalarFunctor PointwiseOpScalarListFunctor "
     "TernaryOpScalarFunctor "
     "UnaryOpFunctor ZeroFunctor CopyFunctor Copy LerpFunctor LpNormFunctor NormType Sqrt "
     "Reciprocal Abs Sign Rsqrt negate power_functor reverse_power_functor LpMaxFunctor "
     "FusedAdamMathFunctorMP FusedAdagradMathFunctor BinaryOpListAlphaMixedFunctor "
     "PointwiseOpScalar0dTensorFunctor TernaryOpListFunctor TernaryOpScalarListFunctor "
     "_amp_foreach_non_finite_check_and_unscale_cuda_",
     "The table of tensors is itself a parameter, and these functors use only its entries."},
    {"at", "CatArrayBatchedCopy* lpnorm_cleanup lpmax_cleanup", NULL,
     "The table of tensors is itself a parameter."},
    {"at",
     "vectorized_layer_norm_kernel LayerNormForwardCUDAKernel layer_norm_grad_input_kernel* "
     "GammaBetaBackward* "
     "RowwiseMoments* ComputeFusedParamsCUDAKernel ComputeBackwardFusedParamsCUDAKernel "
     "ComputeInternalGradients* "
     "batch_norm_collect_statistics_* batch_norm_transform_input_* batch_norm_backward_* "
     "GammaBeta1dBackward* Compute1dBackwardFusedParamsCUDAKernel "
     "GroupNormBackwardChannelsLastCUDAKernel",
     NULL, "Normalisations index the input, statistics, weights and outputs that they are given."},
    {"at",
     "cunn_SoftMaxForward* cunn_SoftMaxBackward* cunn_SpatialSoftMax* nll_loss_forward_* "
     "nll_loss_backward_* nll_loss2d_*",
     NULL, "Softmax and its loss index the rows and targets that they are given."},
    {"_SoftMax_cu_", "softmax_warp_forward softmax_warp_backward", NULL,
     "The softmax for short rows indexes the rows that it is given."},
    {"at",
     "vectorized_gather_kernel indexSelectSmallIndex indexSelectLargeIndex "
     "embedding_backward_feature_kernel "
     "compute_grad_weight sum_and_scatter krn_partials_per_segment krn_partial_segment_offset "
     "compute_num_of_partial_segments compute_grad_weight_atomic_accumulate "
     "krn_partial_to_segment_idx",
     NULL,
     "Embeddings load indices from memory, but those are offsets into a tensor that is a "
     "parameter."},
    {"at",
     "im2col_kernel col2im_kernel max_pool_forward_* max_pool_backward_* avg_pool2d_* "
     "adaptive_average_pool "
     "fused_dropout_kernel* triu_tril_kernel col2im_batched_kernel adaptive_average_pool_nhwc "
     "adaptive_average_gradinput* atomic_adaptive_average_gradinput conv_depthwise2d_* "
     "reflection_pad2d_* replication_pad_* upsample_bilinear2d_* upsample_bicubic2d_*",
     NULL, "Unfolding, pooling, dropout and masking index the tensors that they are given."},
    {"at",
     "transpose_copy_tiled_kernel roll_cuda_kernel fill_iota_kernel fill_reverse_indices_kernel "
     "fill_index_and_segment_kernel amp_update_scale_cuda_kernel _assert_async_cuda_kernel",
     NULL, "Copies, fills and GradScaler's update work on the tensors that they are given."},
    {"at", "upsample_nearest2d_*", "nearest_neighbor_*",
     "The kernel computes each source index with one of these functions."},
    {"at",
     "index_elementwise_kernel _scatter_gather_elementwise_kernel vectorized_scatter_kernel "
     "indexFuncSmallIndex indexFuncLargeIndex",
     "gpu_index_kernel index_kernel_impl index_put_kernel_impl TensorAssign ScatterCopyOp "
     "_cuda_scatter_gather_internal_kernel _cuda_scatter_fill_internal_kernel TensorInfo ReduceAdd "
     "ScatterAddOp flip_kernel_impl index_copy_kernel_impl index_fill_kernel_impl",
     "Indexing, gather and scatter load indices, which they check against the tensor that is a "
     "parameter."},
    {"at",
     "write_indices flag_kernel write_fill_value sort_postprocess_kernel gatherTopK computeBlock* "
     "computeDigitCumSum radixFindKthValues fill searchsorted_cuda_kernel",
     NULL,
     "Selection kernels write at positions that they have counted, which lie within their "
     "outputs."},
    {"_Indexing_cu_", "indexing_backward_kernel*", NULL,
     "The kernel adds rows at sorted indices into its output."},
    {"at",
     "bitonicSortKVInPlace warpMergeSortKVInPlace radixSortKVInPlace "
     "tensor_kernel_scan_innermost_dim tensor_kernel_scan_outer_dim kernelHistogram1D",
     "GTOp LTOp TensorInfo CUDAHistogramMemoryType CUDA_tensor_histogram AccumulateType "
     "TensorArgType",
     "Sorts and scans work along rows of their parameters, and a histogram adds to its bins."},
    {"at_cuda_detail",
     "DeviceRadixSort* DeviceScanKernel DeviceScanInitKernel DeviceCompactInitKernel "
     "DeviceUniqueByKeySweepKernel DeviceReduceKernel DeviceReduceSingleTileKernel "
     "DeviceSelectSweepKernel DeviceSegmentedRadixSortKernel RadixSortScanBinsKernel "
     "DeviceScanByKeyKernel DeviceScanByKeyInitKernel",
     "radix policy_hub Policy* SortOrder identity_decomposer_t ScanTileState SumOp InputValue "
     "NullType VSMemHelper "
     "vsmem_t counting_iterator compile_time_value use_default GridEvenShare NonZeroOp SelectImpl "
     "transform_iterator offset_t streaming_context_t identity __identity "
     "ReduceByKeyScanTileState BlockIdxToKey iterator_traits value_type "
     /* The same CUB components, under the names that they have in CUDA 12. */
     "DeviceRadixSortPolicy DeviceScanPolicy DeviceScanByKeyPolicy DeviceUniqueByKeyPolicy "
     "DeviceReducePolicy DispatchSelectIf PtxSelectIfPolicyT Sum Equality TransformInputIterator "
     "CountingInputIterator device_select_policy_hub",
     "PyTorch's own copy of CUB works on plain pointers and counters. Its scratch space is a "
     "tensor."},
    {"pytorch_flash", "flash_fwd_* flash_bwd_*", NULL,
     "FlashAttention 2 has every tensor's pointer in its parameter struct, and uses no tensor "
     "maps."},
    {"N22PyTorchMemEffAttention",
     "fmha_cutlassF_f16_* fmha_cutlassF_bf16_* fmha_cutlassF_f32_* fmha_cutlassB_f16_* "
     "fmha_cutlassB_bf16_* fmha_cutlassB_f32_*",
     NULL,
     "The memory-efficient attention has every tensor's pointer in its parameter struct, and uses "
     "no tensor maps."},
};

const size_t family_count = COUNT(families);

const char *const families_by_operands[OPERANDS_KINDS] = {
    [OPERANDS_UNKNOWN] = "",
    [OPERANDS_PLAIN] =
        ("vectorized_elementwise_kernel unrolled_elementwise_kernel CatArrayBatchedCopy* "
         "vectorized_gather_kernel indexSelectSmallIndex indexSelectLargeIndex"),
    [OPERANDS_IN_CLOSURE] = "elementwise_kernel",
    [OPERANDS_IN_REDUCTION] = "reduce_kernel",
    [OPERANDS_IN_TABLE] = "multi_tensor_apply_kernel",
};
