/* Tests of the PTX analysis. Each case is the body of a kernel in which %a and %b are pointer
 * parameters, %n is an integer parameter, and %t is the thread's index. */
#include "core/kernels/ptx.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static struct verdict judge(const char *body) {
    static char text[8192];
    snprintf(text, sizeof text,
             ".global .b8 table[64];\n.entry other(.param .u64 .ptr x) { tex.1d.v4.f32.s32 {%%x}, "
             "[x, {%%y}]; }\n"
             ".entry k(.param .u64 .ptr .global .align 1 a, .param .u32 m, .param .u64 .ptr "
             ".global b, .param .u64 n)\n"
             ".reqntid 128 {\n.reg .b64 %%x<9>; // a comment; with ld.global.b8 %%x, [%%n];\n.loc "
             "1 2 3\n"
             "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u64 %%n, [n]; cvt.u64.u32 "
             "%%t, %%tid.x;\n%s\nret; }",
             body);
    return ptx_judge((struct bytes){text, strlen(text)}, "k");
}

static void expect_all(const char *const *bodies, size_t count, enum reach reach) {
    for (size_t i = 0; i < count; i++) {
        struct verdict verdict = judge(bodies[i]);
        cr_assert_eq(verdict.reach, reach, "%s: %s", bodies[i], verdict.reason);
    }
}

#define LOAD "ld.global.b64 %v, [%a]; "
#define STORE " st.global.b32 [%p + 4], 1;"

Test(ptx, parameters_plus_computed_offsets_are_bounded) {
    static const char *const bodies[] = {
        "mad.lo.s64 %p, %t, %n, %b;" STORE,
        "mov.b64 %p, %b; L: add.s64 %p, %p, 128;" STORE " setp.lt.s64 %q, %t, %n; @%q bra L;",
        LOAD "setp.gt.s64 %q, %v, 0; @%q st.global.b32 [%b], 1;",
        "setp.gt.s64 %q, %t, 0; selp.b64 %p, %a, %b, %q;" STORE,
        "mov.u64 %x, table; add.s64 %p, %x, %t; ld.global.nc.b8 %v, [%p];",
        "L: ld.global.cg.b32 %v, [%a]; st.global.b32 [%b], %v; setp.lt.s64 %q, %t, %n; @%q bra L;",
        "cp.async.cg.shared.global [%s + 0], [%a + 0], 0x10, %z; cp.async.wait_group 0;",
        "L: atom.global.gpu.relaxed.add.f32 %unused, [%b], %one; @%q bra L;",
        "{ .param .b64 param0; st.param.b64 [param0], %n; call.uni __assertfail, (param0); } trap;",
    };
    expect_all(bodies, COUNT(bodies), REACH_BOUNDED);
}

Test(ptx, what_comes_from_memory_by_any_way_makes_an_index) {
    static const char *const bodies[] = {
        LOAD "add.s64 %p, %b, %v;" STORE,
        LOAD "st.shared.b64 [%s], %v; ld.shared.b64 %w, [%s]; sub.s64 %p, %b, %w;" STORE,
        LOAD "setp.gt.s64 %q, %v, 0; selp.b64 %w, 4096, 0, %q; add.s64 %p, %b, %w;" STORE,
        LOAD "setp.gt.s64 %q, %v, 0; mov.b64 %p, %b; @%q add.s64 %p, %p, 4096;" STORE,
        LOAD "mov.b64 %p, %b; L: add.s64 %p, %p, 4; setp.gt.s64 %q, %v, %p; @%q bra L;" STORE,
        ("ld.global.v2.b64 %v, [%a]; add.s64 %p, %b, %v.y;" STORE),
    };
    expect_all(bodies, COUNT(bodies), REACH_INDEXED);
}

Test(ptx, all_else_is_unbounded) {
    static const char *const bodies[] = {
        "ld.global.b64 %p, [%a];" STORE,
        "mov.b64 %p, %a; L: ld.global.b64 %p, [%p]; @%q bra L;",
        "ld.global.v2.b32 {%l, %h}, [%a]; mov.b64 %p, {%l, %h};" STORE,
        "mov.b64 {%l, %h}, %a; mov.b64 %p, {%h, %l};" STORE,
        "st.shared.b64 [%s], %a; ld.shared.b64 %p, [%s];" STORE,
        "sub.s64 %d, %b, %a; add.s64 %p, %a, %d;" STORE,
        "add.s64 %p, %a, %b;" STORE,
        "add.s64 %p, %b, 0x7f1234560000;" STORE,
        "xor.b64 %p, %a, %t;" STORE,
        "add.s64 %p, %n, %t;" STORE,
        "selp.b64 %p, %a, %n, %q;" STORE,
        "ld.param.u32 %p, [a];" STORE,
        "st.b32 [%n], 1;",
        "st.global.b32 [0x1000], 1;",
        "st.global.b32 [%a + 139715000000000], 1;",
        "cp.async.ca.shared.global [%s], [%n], 4;",
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%a, "
        "{%x, %y}], [%m];",
        "cp.async.bulk.global.shared::cta.bulk_group [%a], [%s], 64;",
        "tensormap.replace.tile.global_address.global.b1024.b64 [%a], %n;",
        "tex.1d.v4.f32.s32 {%x, %y, %z, %w}, [%n, {%t}];",
        "call.uni (r), other, (%a);",
        "brx.idx %t, targets;",
        "L: ld.volatile.global.b32 %v, [%a]; setp.eq.s32 %q, %v, 0; @%q bra L;",
        "L: ld.global.cg.b32 %v, [%a]; setp.eq.s32 %q, %v, 0; @%q bra L;",
        "L: ld.global.L1::no_allocate.b32 %v, [%a]; setp.eq.s32 %q, %v, 0; @%q bra L;",
        "L: membar.sys; ld.global.b32 %v, [%a]; setp.eq.s32 %q, %v, 0; @%q bra L;",
        "L: atom.global.cas.b32 %v, [%a], 0, 1; st.shared.b32 [%s], %v; @%q bra L;",
        "future.instruction %x, %y;",
        "{",
    };
    expect_all(bodies, COUNT(bodies), REACH_UNBOUNDED);
    const char *with_map = ".entry k(.param .align 64 .b8 map[128]) { ret; }";
    cr_assert_eq(ptx_judge((struct bytes){with_map, strlen(with_map)}, "k").reach, REACH_UNBOUNDED);
    cr_assert_eq(ptx_judge((struct bytes){with_map, strlen(with_map)}, "absent").reach,
                 REACH_UNBOUNDED);
}
