/* The parsed form of one PTX kernel, which ptx_read.c builds and ptx.c analyses. Only what
 * determines the origin of addresses is kept. Every identifier becomes a numbered symbol, and every
 * instruction becomes an effect with the symbols that it reads and writes. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_CODE_H
#define MEMSHIM_CORE_KERNELS_PTX_CODE_H

#include "core/kernels/elf.h"
#include "core/kernels/verdict.h"

#define NO_SYMBOL UINT32_MAX

enum symbol_kind {
    SYMBOL_REGISTER, /* a register, a label, or any other name not covered below */
    SYMBOL_POINTER_PARAMETER,
    SYMBOL_OTHER_PARAMETER,
    SYMBOL_VARIABLE, /* a module's variable in global memory, which memshim never pages */
};

struct ptx_symbol {
    struct bytes name;
    enum symbol_kind kind;
    uint32_t place; /* for a label, 1 + the index of the instruction that follows; otherwise 0 */
};

enum ptx_effect {
    PTX_NOTHING,
    PTX_COPY,      /* copies its one source */
    PTX_ADD,       /* adds its last source to the first, or to the product of the first two */
    PTX_SUBTRACT,  /* subtracts the second source from the first */
    PTX_SELECT,    /* selects one of the first two sources by the third */
    PTX_COMPUTE,   /* computes any other function of its sources */
    PTX_POLL_WARP, /* like PTX_COMPUTE, but also depends on which threads are active */
    PTX_PARAMETER, /* loads the kernel parameter at `address` */
    PTX_LOAD,      /* loads from other memory, or gives a result that is no more trustworthy */
    PTX_BRANCH,    /* jumps to the label that is its one source */
};

struct ptx_instruction {
    enum ptx_effect effect;
    bool is_product;         /* for PTX_ADD: the first two sources are multiplied */
    bool is_whole;           /* for a load: the value has 64 bits, so it can hold a pointer */
    bool is_global;          /* reads or writes global memory at `address` */
    bool sees_others;        /* an atomic, or a load that is meant to see concurrent writes */
    bool skips_cache;        /* a load that bypasses L1, and so sees other threads' writes */
    bool is_fence;           /* a fence, after which any load may see other threads' writes */
    uint32_t guard, address; /* the symbols of the predicate and the base address, or NO_SYMBOL */
    /* The instruction's range of ptx_code.operands, which starts at `first` and holds the results
     * and then the sources. */
    uint32_t first, result_count, source_count;
};

struct ptx_code {
    struct ptx_symbol *symbols;
    struct ptx_instruction *instructions;
    uint32_t *operands; /* symbol indexes, with NO_SYMBOL for a numeric literal */
    uint32_t symbol_count, instruction_count, operand_count;
};

/* Parses the entry point named `kernel`. A zero byte in the text counts as the end of a line. On
 * failure, returns false and sets `verdict->reason`. Call ptx_free in either case. */
bool ptx_read(struct ptx_code *code, struct bytes text, const char *kernel,
              struct verdict *verdict);
void ptx_free(struct ptx_code *code);

#endif
