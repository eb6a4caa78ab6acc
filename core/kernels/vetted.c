/* A kernel is identified by the first identifier in its qualified name that is not a namespace.
 * Some kernels are templates that run whatever functor they are given, and an extension can
 * instantiate such a template with its own functor. For these kernels every other identifier in the
 * name must be known too, and must be inside one of PyTorch's namespaces. */
#include "core/kernels/vetted.h"

#include "core/kernels/families.h"
#include "core/kernels/names.h"

#include <string.h>

/* The identifiers that may appear unqualified in a listed kernel's name: the namespaces that
 * PyTorch uses, and the global types of CUDA and of PyTorch. */
static const char roots[] =
    "__half __nv_bfloat16 at c10 std torch at_cuda_detail thrust cuda function_traits float4 "
    "double2 "
    "uint4 ulonglong2 OffsetCalculator TrivialOffsetCalculator curandStatePhilox4_32_10";

/* Returns whether every identifier outside the kernel's own name is allowed by the family or by the
 * user's `additions`. This always holds for a family without functors. */
static bool knows_every_word(const struct kernel_name *name, const struct family *family,
                             const char *additions) {
    struct word word;
    for (const char *rest = name->text, *end = strchr(rest, '\0');
         family->functors != NULL && names_next(name, &rest, end, &word);) {
        bool is_own = word.text >= name->own && word.text < name->end;
        bool is_known = (names_list_has(family->functors, word) || names_is_neutral(word)) &&
                        (!word.is_root || names_list_has(roots, word));
        if (!is_own && !is_known && !names_list_has(additions, word) &&
            !(word.text[0] == '(' && additions[0] != '\0')) {
            return false;
        }
    }
    return true;
}

/* Returns whether the kernel comes from the namespace or file that the family requires. */
static bool is_within(const struct family *family, const char *mangled, struct word outermost) {
    bool has_namespace = outermost.length > 0 && outermost.text[0] != '(';
    return has_namespace ? names_list_has(family->within, outermost)
                         : (family->within[0] == '_' || family->within[0] == 'N') &&
                               strstr(mangled, family->within) != NULL;
}

static bool allows_name(const struct kernel_name *name, const char *mangled,
                        const char *additions) {
    struct word outermost = {"", 0, true};
    struct word kernel = outermost;
    const char *rest = name->own;
    bool is_found = false;
    while ((is_found = names_next(name, &rest, name->end, &kernel)) && names_is_namespace(kernel) &&
           rest < name->end) {
        outermost = outermost.length == 0 ? kernel : outermost;
    }
    for (size_t i = 0; is_found && rest == name->end && !name->is_partial && i < family_count;
         i++) {
        if (is_within(&families[i], mangled, outermost) &&
            names_list_has(families[i].kernels, kernel)) {
            return knows_every_word(name, &families[i], additions);
        }
    }
    return is_found && names_list_has(additions, kernel);
}

/* Returns whether `additions` has an entry that is the kernel's whole name followed by a colon. */
static bool has_entry_with_mask(const char *kernel_name, const char *additions) {
    size_t length = strlen(kernel_name);
    for (const char *at = additions; length > 0 && (at = strstr(at, kernel_name)) != NULL; at++) {
        if ((at == additions || strchr(", \n", at[-1]) != NULL) && at[length] == ':') {
            return true;
        }
    }
    return false;
}

bool vetted_allows(const char *kernel_name, const char *additions) {
    if (has_entry_with_mask(kernel_name, additions) ||
        names_list_has(additions, (struct word){kernel_name, strlen(kernel_name), true})) {
        return true;
    }
    struct kernel_name name = names_open(kernel_name);
    bool is_allowed = name.text != NULL && allows_name(&name, kernel_name, additions);
    names_close(&name);
    return is_allowed;
}

bool vetted_is_listed(const char *kernel_name) {
    return vetted_allows(kernel_name, "");
}

enum operands vetted_operands(const char *kernel_name) {
    enum operands found = OPERANDS_UNKNOWN;
    struct kernel_name name = names_open(kernel_name);
    bool is_listed = name.text != NULL && allows_name(&name, kernel_name, "");
    struct word word;
    for (const char *rest = name.own; is_listed && names_next(&name, &rest, name.end, &word);) {
        for (enum operands kind = 0; kind < OPERANDS_KINDS; kind++) {
            found = names_list_has(families_by_operands[kind], word) ? kind : found;
        }
    }
    names_close(&name);
    return found;
}
