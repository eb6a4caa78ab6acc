/* Tests of the arena, which allocates address ranges. */
#include "core/pager/memory/arena.h"

#include <criterion/criterion.h>

static struct arena arena;

enum { STREAM_A = 1, STREAM_B };

static void set_up(void) {
    cr_assert(arena_add(&arena, 4 * MIB, 16 * MIB));
}

static void tear_down(void) {
    arena_destroy(&arena);
}

TestSuite(arena, .init = set_up, .fini = tear_down);

Test(arena, small_blocks_fill_the_gaps_that_alignment_leaves) {
    cr_assert_eq(arena_take(&arena, 512, 512, ANYBODY)->start, 4 * MIB);
    cr_assert_eq(arena_take(&arena, 2 * MIB, 2 * MIB, ANYBODY)->start, 6 * MIB);
    cr_assert_eq(arena_take(&arena, 512, 512, ANYBODY)->start, 4 * MIB + 512);
}

Test(arena, only_the_freeing_stream_reuses_a_block_until_its_work_is_done) {
    arena_give(&arena, arena_take(&arena, 16 * MIB, 512, ANYBODY), STREAM_A, 7);
    cr_assert_null(arena_take(&arena, MIB, 512, ANYBODY));
    cr_assert_null(arena_take(&arena, MIB, 512, STREAM_B));
    struct block *reused = arena_take(&arena, MIB, 512, STREAM_A);
    cr_assert_not_null(reused);
    arena_give(&arena, reused, STREAM_A, 9);
    arena_settle(&arena, 8);
    cr_assert_null(arena_take(&arena, MIB, 512, ANYBODY));
    arena_settle(&arena, 9);
    cr_assert_not_null(arena_take(&arena, 16 * MIB, 512, ANYBODY));
}
