/* JAX's default allocator makes an arena with cuMemCreate, sized from the card's total, and
 * suballocates it. memshim cannot offload that arena, and no driver call fails when it is full. So
 * all that memshim can do is to name the settings that make JAX allocate otherwise. */
#ifndef MEMSHIM_SHIM_PROFILER_JAX_H
#define MEMSHIM_SHIM_PROFILER_JAX_H

/* The code at `caller` is about to call cuMemCreate. Call this without the lock. */
void jax_note_create(const void *caller);
/* Why memory is left to the driver, to follow "because"; NULL if JAX has no arena. It needs the
 * lock. */
const char *jax_arena_reason(void);

#endif
