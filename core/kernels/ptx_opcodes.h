/* Classifies PTX opcodes by their effect on addresses, for the parser in ptx_read.c. The lists are
 * allowlists: a kernel that uses any other opcode is unbounded. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_OPCODES_H
#define MEMSHIM_CORE_KERNELS_PTX_OPCODES_H

#include "core/kernels/ptx_code.h"

struct ptx_opcode {
    struct ptx_instruction instruction; /* only the effect and the flags are set */
    bool has_results; /* the first operand holds results, unless it is an address */
    bool is_call;
};

/* Classifies an opcode with its modifiers, such as ld.global.v4.b32. Returns false if the opcode is
 * not supported. */
bool ptx_look_up(struct bytes name, struct ptx_opcode *opcode);

#endif
