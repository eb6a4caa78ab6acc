#include "shim/frameworks/vetted.h"
#include "tests/support/kernels.h"

#include <criterion/criterion.h>

Test(vetted, a_template_is_vetted_only_with_known_functors) {
    cr_assert(vetted_allows(VETTED_MIX, ""));
    cr_assert_not(vetted_allows(DISGUISED_CHASE, ""));
    /* A known wrapper around an unknown functor, and a lambda of an unknown function. */
    cr_assert_not(vetted_allows(
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIfff4EvilEEEEviT0_",
        ""));
    cr_assert_not(vetted_allows(
        "_ZN2at6native29vectorized_elementwise_kernelILi4EZ5my_opvEUlfE_EEviT0_", ""));
}

Test(vetted, enumeration_literals_are_not_taken_for_names) {
    cr_assert(vetted_allows("_ZN2at6native25multi_tensor_apply_kernelINS1_"
                            "18TensorListMetadataILi1EEENS0_13LpNormFunctorIf"
                            "LNS0_8NormTypeE2EfLi1ELi1ELi0EEEJPfPKlEEEvT_T0_DpT1_",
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
