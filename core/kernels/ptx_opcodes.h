/* What each PTX instruction does. Any that is not known here makes its kernel unbounded. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_OPCODES_H
#define MEMSHIM_CORE_KERNELS_PTX_OPCODES_H

#include "core/kernels/ptx_code.h"

struct ptx_opcode {
    struct ptx_instruction instruction; /* its effect and flags */
    bool has_results;                   /* in its first operand, unless that is an address */
    bool is_call;
};

/* `name` has its modifiers, as in ld.global.v4.b32. */
bool ptx_look_up(struct bytes name, struct ptx_opcode *opcode);

#endif
