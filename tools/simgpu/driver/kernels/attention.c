/* Computes the FLOPs of PyTorch's flash and memory-efficient attention kernels, by reading the
 * problem sizes out of their parameter structs. The offsets are those of PyTorch 2.4 to 2.16. */
#include "kernels/launch.h"

#include <stdio.h>

enum { WIDEST_HEAD = 1024 };

/* For each kernel, a substring of its mangled name and the byte offset of each 32-bit size in its
 * parameters. An offset of 0 means that the size is taken from the grid. */
static const struct form {
    const char *kernel;
    uint16_t batches, heads, queries, keys, width, value_width;
    /* The offset of a byte that is non-zero for a causal mask, or 0 to use causal_flag. */
    uint16_t mask;
    /* The index of the boolean template argument that means "causal". */
    uint16_t causal_flag;
    bool is_backward;
    /* If not 0, the row applies only to parameters of at most this size. Later releases of PyTorch
     * have a longer struct. */
    uint16_t most_bytes;
} forms[] = {
    {"16flash_fwd_kernel", 176, 96, 180, 184, 192, 192, 0, 1, false, 0},
    {"24flash_fwd_splitkv_kernel", 176, 96, 180, 184, 192, 192, 0, 0, false, 0},
    {"flash_bwd_dq_dk_dv_loop", 176, 96, 180, 184, 192, 192, 0, 1, true, 0},
    {"fmha_cutlassF", 0, 0, 104, 108, 96, 100, 116, 0, false, 0},
    {"fmha_cutlassB", 0, 0, 152, 156, 144, 148, 164, 0, true, 464},
    {"fmha_cutlassB", 0, 0, 152, 156, 144, 148, 168, 0, true, 0},
};

static double size_at(const char *arguments, size_t offset, unsigned from_grid) {
    int32_t value = (int32_t)from_grid;
    if (offset != 0) {
        memcpy(&value, arguments + offset, sizeof value);
    }
    return value;
}

/* In the mangled name, the boolean template arguments follow the kernel's traits type, each as Lb0E
 * or Lb1E. If the traits type is in a namespace, as in PyTorch 2.4 and 2.6, its mangling ends with
 * two more Es. */
static bool is_causal(const struct form *form, const char *name, const char *arguments) {
    const char *mark = strstr(name, "_EEEELb") != NULL ? "_EEEELb" : "_EELb";
    const char *flags = strstr(name, mark);
    size_t at = strlen(mark) + 4 * (size_t)form->causal_flag;
    return form->mask != 0 ? arguments[form->mask] != 0
                           : flags != NULL && strlen(flags) > at && flags[at] == '1';
}

/* The forward pass has two matmuls over all pairs of queries and keys, and the backward pass has
 * five. A causal mask skips a triangle of the pairs. Returns 0 if the sizes are implausible. */
static double flops_of(const struct form *form, const char *name, const char *arguments,
                       const unsigned grid[3]) {
    double heads =
        size_at(arguments, form->batches, grid[2]) * size_at(arguments, form->heads, grid[1]);
    double queries = size_at(arguments, form->queries, 0);
    double keys = size_at(arguments, form->keys, 0);
    double width = size_at(arguments, form->width, 0);
    double value_width = size_at(arguments, form->value_width, 0);
    if (heads < 1 || heads > (double)grid[1] * grid[2] || MIN(queries, keys) < 1 ||
        MIN(width, value_width) < 1 || MAX(width, value_width) > WIDEST_HEAD) {
        return 0;
    }
    double side = is_causal(form, name, arguments) ? MIN(queries, keys) : 0;
    return 2 * heads * (queries * keys - side * side / 2) *
           (form->is_backward ? 3 * width + 2 * value_width : width + value_width);
}

double attention_flops(const struct layout *layout, const char *arguments, const unsigned grid[3]) {
    static bool has_warned;
    const struct form *form = forms;
    while (form < forms + COUNT(forms) &&
           (strstr(layout->name, form->kernel) == NULL ||
            (form->most_bytes != 0 && layout->total_bytes > form->most_bytes))) {
        form++;
    }
    if (form == forms + COUNT(forms)) {
        return 0;
    }
    double flops = layout->total_bytes >= 256 ? flops_of(form, layout->name, arguments, grid) : 0;
    if (flops == 0 && !has_warned) {
        has_warned = true;
        fputs("simgpu: an attention kernel's sizes could not be read, so its modelled time leaves "
              "out its arithmetic and may be too short\n",
              stderr);
    }
    return flops;
}
