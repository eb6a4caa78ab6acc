#include "shim/cuda/kernels/copy_kernel.h"

enum { BLOCK_THREADS = 256, MOST_BLOCKS = 65535, WIDEST_UNIT = 16 };

/* PTX that computes the address of this thread's unit on one side of the copy. */
#define PLACE(side)                                         \
    "    ld.param.u64 %" side ", [" side "];\n"             \
    "    ld.param.u64 %step, [" side "+16];\n"              \
    "    mad.lo.u64 %" side ", %slice, %step, %" side ";\n" \
    "    ld.param.u64 %step, [" side "+8];\n"               \
    "    mad.lo.u64 %" side ", %row, %step, %" side ";\n"   \
    "    mad.lo.u64 %" side ", %column, %unit, %" side ";\n"

/* PTX that computes this thread's index on one axis, and returns if the index is out of range. */
#define INDEX(name, axis, limit)                              \
    "    mov.u32 %block, %ctaid." axis ";\n"                  \
    "    mov.u32 %size, %ntid." axis ";\n"                    \
    "    mov.u32 %thread, %tid." axis ";\n"                   \
    "    cvt.u64.u32 %" name ", %thread;\n"                   \
    "    mad.wide.u32 %" name ", %block, %size, %" name ";\n" \
    "    ld.param.u64 %step, [" limit "];\n"                  \
    "    setp.ge.u64 %outside, %" name ", %step;\n"           \
    "    @%outside ret;\n"

/* Each thread copies or fills one unit of 16, 4 or 1 bytes. To fill a single byte, a thread takes
 * the byte of the pattern that matches the address modulo 4. The target sm_50 is old enough for
 * every card that can map host memory. */
/* clang-format off */
static const char text[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry memshim_copy(.param .align 8 .b8 to[24], .param .align 8 .b8 from[24],\n"
    "        .param .u64 columns, .param .u64 rows, .param .u64 unit, .param .u64 pattern) {\n"
    "    .reg .b32 %block, %size, %thread, %shift;\n"
    "    .reg .b64 %column, %row, %slice, %step, %unit, %to, %from, %low, %high;\n"
    "    .reg .pred %outside, %copies, %wide, %word, %byte, %loads;\n"
    INDEX("column", "x", "columns")
    INDEX("row", "y", "rows")
    "    mov.u32 %block, %ctaid.z;\n"
    "    cvt.u64.u32 %slice, %block;\n"
    "    ld.param.u64 %unit, [unit];\n"
    "    ld.param.u64 %from, [from];\n"
    "    setp.ne.u64 %copies, %from, 0;\n"
    "    setp.eq.u64 %wide, %unit, 16;\n"
    "    setp.eq.u64 %word, %unit, 4;\n"
    "    setp.eq.u64 %byte, %unit, 1;\n"
    PLACE("to")
    PLACE("from")
    "    ld.param.u64 %low, [pattern];\n"
    "    mov.b64 %high, %low;\n"
    "    @%byte cvt.u32.u64 %shift, %to;\n"
    "    @%byte and.b32 %shift, %shift, 3;\n"
    "    @%byte shl.b32 %shift, %shift, 3;\n"
    "    @%byte shr.u64 %low, %low, %shift;\n"
    "    and.pred %loads, %copies, %wide;\n"
    "    @%loads ld.global.v2.u64 {%low, %high}, [%from];\n"
    "    and.pred %loads, %copies, %word;\n"
    "    @%loads ld.global.u32 %low, [%from];\n"
    "    and.pred %loads, %copies, %byte;\n"
    "    @%loads ld.global.u8 %low, [%from];\n"
    "    @%wide st.global.v2.u64 [%to], {%low, %high};\n"
    "    @%word st.global.u32 [%to], %low;\n"
    "    @%byte st.global.u8 [%to], %low;\n"
    "    ret;\n"
    "}\n";
/* clang-format on */

CUresult own_kernel_load(CUfunction *kernel, const char *ptx, const char *name) {
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUresult result = REAL(cuModuleLoadData)(&module, ptx);
    if (result == CUDA_SUCCESS &&
        (result = REAL(cuModuleGetFunction)(&function, module, name)) != CUDA_SUCCESS) {
        REAL(cuModuleUnload)(module);
    }
    if (result == CUDA_SUCCESS) {
        *kernel = function;
    }
    return result;
}

CUresult copy_kernel_load(CUfunction *kernel) {
    return own_kernel_load(kernel, text, "memshim_copy");
}

static struct box_side advance(struct box_side side, uint64_t bytes, uint64_t rows,
                               uint64_t slices) {
    side.address +=
        side.address != 0 ? bytes + rows * side.pitch_bytes + slices * side.slice_bytes : 0;
    return side;
}

/* The width must be a multiple of the unit. A grid has at most MOST_BLOCKS blocks in y and in z, so
 * a box with more rows or slices takes several launches. */
static CUresult launch_units(CUfunction kernel, struct kernel_copy copy, uint64_t unit_bytes,
                             CUstream stream) {
    uint64_t columns = copy.width_bytes / unit_bytes;
    uint64_t pattern = (uint64_t)copy.pattern << 32 | copy.pattern;
    unsigned across = BLOCK_THREADS;
    while (across / 2 >= columns && across > 1) {
        across /= 2;
    }
    unsigned down = BLOCK_THREADS / across;
    CUresult result = CUDA_SUCCESS;
    for (uint64_t slice = 0; columns > 0 && slice < copy.depth; slice += MOST_BLOCKS) {
        for (uint64_t row = 0, rows = 0; row < copy.height && result == CUDA_SUCCESS; row += rows) {
            struct box_side to = advance(copy.to, 0, row, slice);
            struct box_side from = advance(copy.from, 0, row, slice);
            rows = MIN(copy.height - row, (uint64_t)MOST_BLOCKS * down);
            result = REAL(cuLaunchKernel)(
                kernel, (unsigned)((columns - 1) / across + 1), (unsigned)((rows - 1) / down + 1),
                (unsigned)MIN(copy.depth - slice, MOST_BLOCKS), across, (unsigned)MIN(down, rows),
                1, 0, stream, (void *[]){&to, &from, &columns, &rows, &unit_bytes, &pattern}, NULL);
        }
    }
    return result;
}

static uint64_t widest_dividing(uint64_t bits) {
    return bits % WIDEST_UNIT == 0 ? WIDEST_UNIT : bits % 4 == 0 ? 4 : 1;
}

/* The aligned middle of each row is copied in the widest unit that both sides allow. The unaligned
 * head and tail of the rows are copied byte by byte, in separate launches. */
CUresult copy_kernel_launch(CUfunction kernel, struct kernel_copy copy, CUstream stream) {
    uint64_t unit_bytes =
        widest_dividing((copy.from.address != 0 ? copy.to.address - copy.from.address : 0) |
                        (copy.height > 1 ? copy.to.pitch_bytes | copy.from.pitch_bytes : 0) |
                        (copy.depth > 1 ? copy.to.slice_bytes | copy.from.slice_bytes : 0));
    uint64_t head_bytes = MIN(-copy.to.address % unit_bytes, copy.width_bytes);
    uint64_t tail_bytes = (copy.width_bytes - head_bytes) % unit_bytes;
    const uint64_t widths_bytes[] = {head_bytes, copy.width_bytes - head_bytes - tail_bytes,
                                     tail_bytes};
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < COUNT(widths_bytes) && result == CUDA_SUCCESS; i++) {
        copy.width_bytes = widths_bytes[i];
        result = launch_units(kernel, copy, i == 1 ? unit_bytes : 1, stream);
        copy.to = advance(copy.to, widths_bytes[i], 0, 0);
        copy.from = advance(copy.from, widths_bytes[i], 0, 0);
    }
    return result;
}
