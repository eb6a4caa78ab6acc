/* Findings as sentences, without a final stop. The report, the advice and stderr share them. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_WORDING_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_WORDING_H

#include "core/profile/analysis/findings.h"

#define WORDING_JAX_REMEDY                                                    \
    "To let JAX exceed the card, set XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async " \
    "and XLA_FLAGS=--xla_gpu_enable_command_buffer="

struct sentence {
    char text[448];
};

static inline bool wording_blames_jax(const struct run *run) {
    return run->has_jax_arena && run->shortage.spent == SPENT_DEVICE;
}

/* Which budget the latest refused allocation found spent, and what held the memory then. */
struct sentence wording_shortage(const struct run *run);
struct sentence wording_host_remedy(const struct run *run);
struct sentence wording_holders(const struct run *run, const struct findings *findings);
/* The roles in a snapshot, the largest first. Empty if none is known. */
struct sentence wording_roles(const struct snapshot *snapshot, const struct findings *findings);
/* The steady step, which must be known, and warm-up. */
struct sentence wording_steps(const struct findings *findings);
/* What offload cost, and whether and why the job is bound by PCIe. */
struct sentence wording_cost(const struct findings *findings);
/* What verification found, in which tensor, and beside which kernels. */
struct sentence wording_mismatch(const struct explained_mismatch *mismatch);

#endif
