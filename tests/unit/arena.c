#include "core/pager/memory/arena.h"

#include <criterion/criterion.h>

static struct arena arena;
static const char stream_a, stream_b;

static void set_up(void) {
    cr_assert(arena_init(&arena, 4 * MIB, 16 * MIB));
}

static void tear_down(void) {
    arena_destroy(&arena);
}

TestSuite(arena, .init = set_up, .fini = tear_down);

Test(arena, small_blocks_fill_the_gaps_that_alignment_leaves) {
    cr_assert_eq(arena_take(&arena, 512, 512, NULL)->start, 4 * MIB);
    cr_assert_eq(arena_take(&arena, 2 * MIB, 2 * MIB, NULL)->start, 6 * MIB);
    cr_assert_eq(arena_take(&arena, 512, 512, NULL)->start, 4 * MIB + 512);
}

Test(arena, only_the_freeing_stream_reuses_a_block_until_its_work_is_done) {
    arena_give(&arena, arena_take(&arena, 16 * MIB, 512, NULL), &stream_a, 7);
    cr_assert_null(arena_take(&arena, MIB, 512, NULL));
    cr_assert_null(arena_take(&arena, MIB, 512, &stream_b));
    struct block *reused = arena_take(&arena, MIB, 512, &stream_a);
    cr_assert_not_null(reused);
    arena_give(&arena, reused, &stream_a, 9);
    arena_settle(&arena, 8);
    cr_assert_null(arena_take(&arena, MIB, 512, NULL));
    arena_settle(&arena, 9);
    cr_assert_not_null(arena_take(&arena, 16 * MIB, 512, NULL));
}
