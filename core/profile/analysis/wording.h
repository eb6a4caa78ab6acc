/* Puts findings into sentences, without a final full stop. The report, the advice and the summary
 * on stderr share these sentences, so they describe each fact in the same way. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_WORDING_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_WORDING_H

#include "core/profile/analysis/findings.h"

#define WORDING_JAX_REMEDY                                                    \
    "To let JAX exceed the card, set XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async " \
    "and XLA_FLAGS=--xla_gpu_enable_command_buffer="

struct sentence {
    char text[448];
};

/* Returns whether the latest refusal was due to JAX's arena, which memshim cannot offload. */
static inline bool wording_blames_jax(const struct run *run) {
    return run->has_jax_arena && run->shortage.spent == SPENT_DEVICE;
}

/* Says which limit the latest refused allocation ran into. */
struct sentence wording_shortage(const struct run *run);
/* Says what to do after an allocation was refused because of the host limit. */
struct sentence wording_host_remedy(const struct run *run);
/* Says which roles and source lines held the memory when the latest allocation was refused. */
struct sentence wording_holders(const struct run *run, const struct findings *findings);
/* Lists the four largest roles in a snapshot, the largest first. The text is empty if the snapshot
 * is. */
struct sentence wording_roles(const struct snapshot *snapshot, const struct findings *findings);
/* Gives the time and speed of the steady step, which must be known, and the length of warm-up. */
struct sentence wording_steps(const struct findings *findings);
/* Says what offload cost, and whether and why the job is bound by PCIe. */
struct sentence wording_cost(const struct findings *findings);
/* Says what verification found, in which tensor, and which kernels ran at the time. */
struct sentence wording_mismatch(const struct explained_mismatch *mismatch);

#endif
