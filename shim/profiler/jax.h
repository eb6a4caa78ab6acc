/* Detects JAX's default allocator, so that memshim can tell the user how to replace it.
 *
 * That allocator creates one arena with cuMemCreate, sized from the card's total memory, and
 * suballocates it. memshim cannot offload the arena, and no driver call fails when the arena is
 * full. So memshim can only name the settings that make JAX use another allocator. */
#ifndef MEMSHIM_SHIM_PROFILER_JAX_H
#define MEMSHIM_SHIM_PROFILER_JAX_H

/* Call this, without the lock, before passing a cuMemCreate on to the driver. If the return address
 * `caller` is in JAX's CUDA plugin, this records that JAX has an arena. */
void jax_note_create(const void *caller);
/* If JAX has an arena, returns a clause that says so and gives the remedy, to follow "because" in
 * the warning about memory that cannot be offloaded. Otherwise returns NULL. This function needs
 * the lock. */
const char *jax_arena_reason(void);

#endif
