/* The FLOPs of PyTorch's attention kernels, from the sizes in their parameter structs, as
 * those are in PyTorch 2.4 to 2.16. */
#include "kernels/launch.h"

#include <stdio.h>

enum { WIDEST_HEAD = 1024 };

/* Where each 32-bit size is. With no offset, the grid has it. */
static const struct form {
    const char *kernel;
    uint16_t batches, heads, queries, keys, width, value_width;
    uint16_t mask;        /* of the byte that is not 0 for a causal one; if 0, see the next */
    uint16_t causal_flag; /* which of the kernel's own template flags says so */
    bool is_backward;
    uint16_t most_bytes; /* of its parameters, where a later PyTorch has a longer struct; or 0 */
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

/* The flags follow the traits, each as Lb0E or Lb1E. Where the traits are in a namespace, as in
 * PyTorch 2.4 and 2.6, their name ends with two more Es. */
static bool is_causal(const struct form *form, const char *name, const char *arguments) {
    const char *mark = strstr(name, "_EEEELb") != NULL ? "_EEEELb" : "_EELb";
    const char *flags = strstr(name, mark);
    size_t at = strlen(mark) + 4 * (size_t)form->causal_flag;
    return form->mask != 0 ? arguments[form->mask] != 0
                           : flags != NULL && strlen(flags) > at && flags[at] == '1';
}

/* Forward is two products of queries by keys, and backward five. A causal mask skips a triangle. */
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
        fputs("simgpu: an attention kernel's sizes could not be read, so it is charged only for "
              "its bytes\n",
              stderr);
    }
    return flops;
}
