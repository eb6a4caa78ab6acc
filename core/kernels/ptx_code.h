/* One PTX kernel, cut down to what decides where its addresses come from. Every identifier is a
 * numbered symbol, and an instruction is an effect with the symbols that it reads and writes. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_CODE_H
#define MEMSHIM_CORE_KERNELS_PTX_CODE_H

#include "core/kernels/elf.h"
#include "core/kernels/verdict.h"

#define NO_SYMBOL UINT32_MAX

enum symbol_kind {
    SYMBOL_REGISTER, /* or anything else that holds no pointer of its own */
    SYMBOL_POINTER_PARAMETER,
    SYMBOL_OTHER_PARAMETER,
    SYMBOL_VARIABLE, /* of the module, in global memory, which is never paged */
};

struct ptx_symbol {
    struct bytes name;
    enum symbol_kind kind;
    uint32_t place; /* 1 more than the instruction at a label */
};

enum ptx_effect {
    PTX_NOTHING,
    PTX_COPY,      /* of its one source */
    PTX_ADD,       /* its last source to the sum or product of the others */
    PTX_SUBTRACT,  /* the second from the first */
    PTX_SELECT,    /* one of the first two, by the third */
    PTX_COMPUTE,   /* any other function of its sources */
    PTX_POLL_WARP, /* that, and of which threads are running */
    PTX_PARAMETER, /* a load from `address` among them */
    PTX_LOAD,      /* from any other memory */
    PTX_BRANCH,    /* to its one source */
};

struct ptx_instruction {
    enum ptx_effect effect;
    bool is_product;  /* for an add: the other sources are multiplied */
    bool is_whole;    /* for a load: of 64 bits */
    bool is_global;   /* it reads or writes global memory, at `address` */
    bool sees_others; /* it is made for loading what others change while the kernel runs */
    bool skips_cache; /* a load that bypasses L1, and so sees other threads' writes */
    bool is_fence;    /* a fence, after which any load may see other threads' writes */
    uint32_t guard, address;
    uint32_t first, result_count, source_count; /* in the operands: results, and then sources */
};

struct ptx_code {
    struct ptx_symbol *symbols;
    struct ptx_instruction *instructions;
    uint32_t *operands; /* NO_SYMBOL for a number */
    uint32_t symbol_count, instruction_count, operand_count;
};

/* In the text, a zero byte ends a line. If it fails, the verdict has the reason. Free it either
 * way. */
bool ptx_read(struct ptx_code *code, struct bytes text, const char *kernel,
              struct verdict *verdict);
void ptx_free(struct ptx_code *code);

#endif
