/* What does not fit is allocated on the host and used from there. Nothing ever moves. */
#include "policies/policy.h"

const struct policy policy_spill = {0};
