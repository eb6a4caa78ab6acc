#include "policies/table.h"

#define ROW(number, name) &policy_##name,

const struct policy *const policies[] = {POLICIES(ROW, ROW)};
