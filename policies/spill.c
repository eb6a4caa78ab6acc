/* The `spill` policy never moves a page, so it has no callbacks. Memory that does not fit on the
 * device is allocated on the host, and kernels access it there over PCIe. */
#include "policies/policy.h"

const struct policy policy_spill = {0};
