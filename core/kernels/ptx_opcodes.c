#include "core/kernels/ptx_opcodes.h"

#include "core/kernels/names.h"

#include <string.h>

static const char computing[] =
    "mov mul cvt fma and or xor not shl shr setp set neg abs min max div rem bfe bfi prmt lop3 shf "
    "ex2 lg2 rcp sqrt rsqrt sin cos tanh copysign testp popc clz brev bfind fns szext bmsk cnot "
    "slct "
    "sad mul24 mad24 dp4a dp2a add sub mad selp cvta isspacep mapa createpolicy shfl";
static const char polling[] = "vote activemask elect match redux";
/* These instructions reach only shared or tensor memory, and are treated as loads. Some have a
 * first operand that is not a result. Treating that operand as a result only taints it, which is
 * safe. */
static const char sharing[] = "ldmatrix stmatrix movmatrix mma wgmma tcgen05 mbarrier bar barrier";
/* The analysis does not follow the carry flag, so these results are treated as loaded too. */
static const char carrying[] = "addc subc madc";
static const char inert[] = "ret exit trap membar fence griddepcontrol setmaxnreg nanosleep";

/* Returns whether any dot-separated part of the opcode is in `list`, ignoring :: qualifiers. */
static bool has_part(struct bytes name, const char *list) {
    for (const char *at = name.start, *end = at + name.size; at < end;) {
        const char *stop = memchr(at, '.', (size_t)(end - at)) ?: end;
        const char *colon = memchr(at, ':', (size_t)(stop - at)) ?: stop;
        if (names_list_has(list, (struct word){at, (size_t)(colon - at), false})) {
            return true;
        }
        at = stop + 1;
    }
    return false;
}

/* Only operations that keep all 64 bits can preserve a pointer. All others are PTX_COMPUTE. */
static enum ptx_effect effect_of_computing(struct bytes name, struct word root) {
    bool is_wide = has_part(name, "s64 u64 b64") && !has_part(name, "hi cc sat");
    if (names_list_has("mad", root) && !has_part(name, "cc") &&
        (is_wide || (has_part(name, "wide") && has_part(name, "s32 u32")))) {
        return PTX_ADD;
    }
    return !is_wide                                                   ? PTX_COMPUTE
           : names_list_has("add", root)                              ? PTX_ADD
           : names_list_has("sub", root)                              ? PTX_SUBTRACT
           : names_list_has("selp", root)                             ? PTX_SELECT
           : names_list_has("mov", root)                              ? PTX_COPY
           : names_list_has("cvta", root) && has_part(name, "global") ? PTX_COPY
                                                                      : PTX_COMPUTE;
}

/* Classifies a load, store, atomic or prefetch, and returns false if the opcode is not supported.
 * An access that names no state space uses a generic address, which may be global. */
static bool look_up_access(struct bytes name, struct word root, struct ptx_instruction *access) {
    bool is_global = has_part(name, "global") || !has_part(name, "shared local const param");
    bool loads = names_list_has("ld ldu", root);
    bool is_atomic = names_list_has("atom", root);
    bool stores = names_list_has("st red", root);
    *access = (struct ptx_instruction){
        .effect = loads && has_part(name, "param") ? PTX_PARAMETER : PTX_LOAD,
        .is_whole = has_part(name, "u64 s64 b64"),
        .is_global = is_global,
        .sees_others =
            is_global && (is_atomic || (loads && has_part(name, "volatile relaxed acquire cv"))),
        .skips_cache = has_part(name, "cg cs lu") ||
                       memmem(name.start, name.size, "no_allocate", strlen("no_allocate")) != NULL,
    };
    return (loads || is_atomic || stores || names_list_has("prefetch", root)) &&
           !has_part(name, "mmio async bulk tensormap");
}

bool ptx_look_up(struct bytes name, struct ptx_opcode *opcode) {
    const char *dot = memchr(name.start, '.', name.size);
    struct word root = {name.start, dot != NULL ? (size_t)(dot - name.start) : name.size, false};
    struct ptx_instruction *instruction = &opcode->instruction;
    *opcode = (struct ptx_opcode){.has_results = true};
    if (names_list_has(computing, root)) {
        instruction->effect = effect_of_computing(name, root);
        instruction->is_product = names_list_has("mad", root);
    } else if (names_list_has(polling, root)) {
        instruction->effect = PTX_POLL_WARP;
    } else if (names_list_has(sharing, root) || names_list_has(carrying, root)) {
        instruction->effect = PTX_LOAD;
    } else if (names_list_has("cp", root)) {
        opcode->has_results = false;
        instruction->is_global = has_part(name, "global");
        return has_part(name, "commit_group wait_group wait_all mbarrier ca cg") &&
               (!has_part(name, "bulk") || has_part(name, "commit_group wait_group"));
    } else if (names_list_has(inert, root) || names_list_has("bra call", root)) {
        opcode->has_results = false;
        opcode->is_call = names_list_has("call", root);
        instruction->is_fence = names_list_has("membar fence", root);
        instruction->effect = names_list_has("bra", root) ? PTX_BRANCH : PTX_NOTHING;
    } else {
        return look_up_access(name, root, instruction);
    }
    return true;
}
