/* The list of all policies, from which MEMSHIM_POLICY chooses. POLICIES is an X macro that
 * generates each policy's number and declaration, the list of names, and the `policies` array. The
 * first policy is the default. */
#ifndef MEMSHIM_POLICIES_TABLE_H
#define MEMSHIM_POLICIES_TABLE_H

#include "policies/policy.h"

#define POLICIES(FIRST, NEXT) \
    FIRST(PREDICT, predict) NEXT(LRU, lru) NEXT(IMPORTANCE, importance) NEXT(SPILL, spill)

#define POLICY_NUMBER(number, name) POLICY_##number,
#define POLICY_FIRST_NAME(number, name) #name
#define POLICY_NEXT_NAME(number, name) ", " #name
#define POLICY_DECLARATION(number, name) extern const struct policy policy_##name;

/* One string literal with all the names, separated by commas. */
#define POLICY_NAMES POLICIES(POLICY_FIRST_NAME, POLICY_NEXT_NAME)

enum { POLICIES(POLICY_NUMBER, POLICY_NUMBER) POLICY_COUNT };

POLICIES(POLICY_DECLARATION, POLICY_DECLARATION)

/* The array is indexed by the POLICY_ numbers above. */
extern const struct policy *const policies[];

#endif
