/* Tests of judging a kernel by its mangled name, of shortening such names, and of recognising
 * tables of pointers in a kernel's parameters. */
#include "core/kernels/vetted.h"
#include "core/kernels/names.h"
#include "shim/frameworks/kernels/tables.h"
#include "tests/support/kernels.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

Test(vetted, a_template_is_vetted_only_with_known_functors) {
    cr_assert(vetted_allows(VETTED_MIX, ""));
    cr_assert_not(vetted_allows(DISGUISED_CHASE, ""));
    /* The first name has a known wrapper around an unknown functor. The second has a lambda from an
     * unknown function. */
    cr_assert_not(vetted_allows(
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIfff4EvilEEEEviT0_",
        ""));
    cr_assert_not(vetted_allows(
        "_ZN2at6native29vectorized_elementwise_kernelILi4EZ5my_opvEUlfE_EEviT0_", ""));
}

Test(vetted, enumeration_literals_are_not_taken_for_names) {
    cr_assert(
        vetted_allows("_ZN2at6native51_GLOBAL__N__99dedba0_18_ForeachReduceOp_cu_b83ec48c25multi_"
                      "tensor_apply_kernelINS1_18TensorListMetadataILi1EEENS0_13LpNormFunctorIf"
                      "LNS0_8NormTypeE0EN3c104HalfELi1ELi1ELi0EEEJPfPKlEEEvT_T0_DpT1_",
                      ""));
}

Test(vetted, the_same_name_in_another_namespace_is_not) {
    cr_assert(vetted_allows("_ZN2at6native13im2col_kernelIfEEvl", ""));
    cr_assert_not(vetted_allows("_ZN5other13im2col_kernelIfEEvl", ""));
    cr_assert_not(vetted_allows("im2col_kernel", ""));
}

Test(vetted, users_add_kernels_prefixes_and_functors) {
    cr_assert_not(vetted_allows("triton_poi_fused_add_0", "triton"));
    cr_assert(vetted_allows("triton_poi_fused_add_0", "other, triton_poi_*"));
    cr_assert(vetted_allows(DISGUISED_CHASE, "my_ext,Chase"));
    cr_assert(vetted_allows(DISGUISED_CHASE, DISGUISED_CHASE));
    cr_assert_not(vetted_allows("anything", "*"));
}

Test(vetted, broken_names_are_not) {
    cr_assert_not(vetted_allows("", ""));
    cr_assert_not(vetted_allows("_Z", ""));
    cr_assert_not(vetted_allows("_ZN2at99999999999999999999999", ""));
}

#define ELEMENTWISE "_ZN2at6native29vectorized_elementwise_kernelILi4E"

Test(vetted, lambdas_may_have_any_number) {
    cr_assert(
        vetted_allows(ELEMENTWISE "ZZNS0_15neg_kernel_cudaEvENKUlvE10_clEvEUlfE_EEviT0_", ""));
}

Test(vetted, look_alikes_from_other_libraries_are_not) {
    cr_assert(vetted_allows(ELEMENTWISE "NS0_10MulFunctorIfEEEEviT0_", ""));
    cr_assert_not(vetted_allows(ELEMENTWISE "10MulFunctorIfEEEviT0_", ""));
    cr_assert_not(vetted_allows(ELEMENTWISE "N12_GLOBAL__N_110MulFunctorIfEEEEviT0_", ""));
    cr_assert_not(vetted_allows(ELEMENTWISE "N6native10MulFunctorIfEEEEviT0_", ""));
    cr_assert(vetted_allows(
        "_Z39fmha_cutlassF_f16_aligned_64x64_rf_sm80N22PyTorchMemEffAttention6ParamsE", ""));
    cr_assert_not(vetted_allows("_Z39fmha_cutlassF_f16_aligned_64x64_rf_sm80Pf", ""));
    cr_assert_not(vetted_allows("fmha_cutlassF_mine", ""));
    cr_assert_not(vetted_allows("_Z20softmax_warp_forwardPf", ""));
    cr_assert_not(vetted_allows("_ZN2at6native13im2col_kernel4mineEPf", ""));
}

Test(vetted, older_releases_name_their_kernels_differently) {
    cr_assert(
        vetted_is_listed(ELEMENTWISE "NS0_11FillFunctorIfEENS_6detail5ArrayIPcLi1EEEEEviT0_T1_"));
    cr_assert_not(vetted_is_listed(ELEMENTWISE "NS0_11FillFunctorIfEE5ArrayIPcLi1EEEEviT0_T1_"));
    cr_assert(vetted_is_listed(
        "_ZN14at_cuda_detail3cub16DeviceScanKernelINS0_16DeviceScanPolicyIiE9Policy600EPKiPiNS0_"
        "13ScanTileStateIiLb1EEENS0_3SumENS0_6detail10InputValueIiS7_EEiiEEvT0_T1_T2_iT3_T4_T5_"));
}

/* A reverse iterator points one past the end of its tensor, and that address may be the start of
 * another tensor. */
Test(vetted, a_reversed_scan_is_not) {
#define SCAN_BY_KEY(iterator) \
    "_ZN14at_cuda_detail3cub21DeviceScanByKeyKernelIN6thrust" iterator "IPKiEEEEvT_"
    cr_assert(vetted_is_listed(SCAN_BY_KEY("18transform_iterator")));
    cr_assert_not(vetted_is_listed(SCAN_BY_KEY("16reverse_iterator")));
}

Test(vetted, a_mask_after_a_name_is_ignored) {
    cr_assert(vetted_allows("scale", "rescale:1\nscale:6,other"));
    cr_assert(vetted_allows("scale", "other,scale:0"));
    cr_assert(vetted_allows("scale", "scale:"));
    cr_assert(vetted_allows(DISGUISED_CHASE, DISGUISED_CHASE ":ffffffffffffffff\n"));
    cr_assert_not(vetted_allows("scale", "scaled:1"));
    cr_assert_not(vetted_allows("scale", "rescale:1"));
}

Test(names, are_shortened_for_people) {
    char long_name[2000] = "_ZN7cutlass6KernelI";
    memset(long_name + strlen(long_name), 'i', 1500);
    cr_assert_str_eq(names_shorten(VETTED_MIX).text,
                     "vectorized_elementwise_kernel<CUDAFunctor_add>");
    cr_assert_str_eq(names_shorten("_ZN6my_ext5scaleEPf").text, "my_ext::scale");
    cr_assert_str_eq(names_shorten("a host callback").text, "a host callback");
    cr_assert_str_eq(names_shorten(long_name).text, "cutlass::Kernel");
}

Test(names, differ_in_signature_by_their_words_and_not_their_numbers) {
    uint32_t signature = names_signature(VETTED_MIX);
    cr_assert_eq(
        names_signature(
            "_ZN2at6native29vectorized_elementwise_kernelILi8ENS0_15CUDAFunctor_addIjEEEEviT0_"),
        signature);
    cr_assert_neq(names_signature(DISGUISED_CHASE), signature);
}

/* The sizes are those of the structs in PyTorch's MultiTensorApply.cuh. */
Test(tables, of_complex_scalars_have_fewer_slots) {
    static const struct {
        const char *arguments;
        size_t size_bytes;
        unsigned slots;
    } cases[] = {{"dLi1E", 3904, 96},
                 {"N3c107complexIfEELi1E", 3904, 96},
                 {"N3c107complexIdEELi1E", 3904, 72},
                 {"N3c107complexIdEELi2E", 4000, 60},
                 {"N3c107complexIdEELi2E", 30240, 420}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char name[128];
        snprintf(name, sizeof name,
                 "25multi_tensor_apply_kernelI28TensorListScalarListMetadataI%sE",
                 cases[i].arguments);
        struct table table = tables_recognise(name, (size_t[]){cases[i].size_bytes, 1});
        cr_assert(table.parameter == 0 && table.slots == cases[i].slots, "%s", name);
    }
}
