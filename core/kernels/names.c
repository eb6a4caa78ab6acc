#include "core/kernels/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$"
#define DIGITS "0123456789"
#define SEPARATORS ", \n"

enum { ARGUMENTS_SHOWN = 3 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's, linked in from libsupc++ */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

static const char keywords[] =
    "void bool char short int long float double signed unsigned __int128 const volatile restrict "
    "true false operator lambda auto decltype nullptr unnamed type sizeof parm";

static const char namespaces[] =
    "at native cuda detail at_cuda_detail cub CUB_* _V_* radix_sort scan unique_by_key reduce "
    "scan_by_key select sbtopk mbtopk philox pytorch_flash";

static const char neutral_words[] =
    "std __4 array Array tuple pair enable_if c10 torch headeronly BFloat16 Half Float8_* complex "
    "Scalar "
    "Tensor "
    "TensorBase TensorIterator TensorIteratorBase ArrayRef memory binary_internal templates thrust "
    "THRUST_* function_traits result_type __half __nv_bfloat16 float4 double2 uint4 ulonglong2 "
    "OffsetCalculator "
    "TrivialOffsetCalculator LoadWithCast LoadWithoutCast StoreWithCast StoreWithoutCast "
    "gpu_kernel_impl gpu_kernel_impl_nocast AUnaryFunctor BUnaryFunctor BinaryFunctor OpaqueType "
    "plus minus multiplies divides minimum maximum equal_to";

bool names_list_has(const char *list, struct word word) {
    for (size_t length = 0; list != NULL && *list != '\0';
         list += length + strspn(list + length, SEPARATORS)) {
        length = strcspn(list, SEPARATORS);
        bool is_prefix = length > 1 && list[length - 1] == '*';
        if (length > 0 && (is_prefix ? word.length >= length - 1 : word.length == length) &&
            strncmp(list, word.text, length - is_prefix) == 0) {
            return true;
        }
    }
    return false;
}

bool names_is_namespace(struct word word) {
    return word.text[0] == '(' || names_list_has(namespaces, word);
}

bool names_is_neutral(struct word word) {
    return names_is_namespace(word) || names_list_has(neutral_words, word);
}

/* If the text before `end` ends with the bracket `closing`, returns the start of that bracketed
 * group. Otherwise returns `end`. Angle brackets inside parentheses are not counted, since they may
 * be comparisons in template arguments. */
static const char *before_group(const char *start, const char *end, char closing) {
    int round = 0;
    int angle = 0;
    for (const char *at = end; at > start && end[-1] == closing;) {
        char letter = *--at;
        round += (letter == ')') - (letter == '(');
        angle += round == 0 ? (letter == '>') - (letter == '<') : 0;
        if (round == 0 && angle == 0) {
            return at;
        }
    }
    return end;
}

/* Returns the qualified name at the start of a mangled name, to be freed by the caller, or NULL.
 * This is the fallback for names of over 1,024 characters, such as CUTLASS's, which the demangler
 * rejects. A mangled name begins with its namespaces and its own name, each after its length. */
static char *read_beginning(const char *mangled) {
    char text[256] = "";
    char *rest = (char *)mangled + strlen("_Z") + (mangled[2] == 'N');
    for (size_t length = 0; strspn(rest, DIGITS) > 0; rest += length) {
        length = strtoul(rest, &rest, 10);
        length = strnlen(rest, MIN(length, sizeof text));
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%.*s", used > 0 ? "::" : "", (int)length,
                 rest);
    }
    return text[0] != '\0' ? strdup(text) : NULL;
}

struct kernel_name names_open(const char *mangled) {
    bool is_mangled = strncmp(mangled, "_Z", 2) == 0;
    struct kernel_name name = {.text = is_mangled ? __cxa_demangle(mangled, NULL, NULL, &(int){0})
                                                  : strdup(mangled)};
    if (name.text == NULL && is_mangled) {
        name = (struct kernel_name){.text = read_beginning(mangled), .is_partial = true};
    }
    if (name.text != NULL) {
        name.end = before_group(name.text, strchr(name.text, '\0'), ')');
        name.own = name.end = before_group(name.text, name.end, '>');
        while (name.own > name.text && name.own[-1] != ' ') {
            name.own = MIN(before_group(name.text, name.own, name.own[-1] == '>' ? '>' : ')'),
                           name.own - 1);
        }
    }
    return name;
}

void names_close(struct kernel_name *name) {
    free(name->text);
}

bool names_next(const struct kernel_name *name, const char **rest, const char *end,
                struct word *word) {
    for (const char *at = *rest; at < end && *at != '\0';) {
        bool is_anonymous = *at == '(' && strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0;
        size_t length = is_anonymous ? strlen(ANONYMOUS) : strspn(at, LETTERS DIGITS);
        *word = (struct word){at, length, at == name->text || at[-1] != ':'};
        *rest = at += MAX(length, 1);
        if (length > 0 && strchr(DIGITS, word->text[0]) == NULL &&
            !names_list_has(keywords, *word)) {
            return true;
        }
    }
    return false;
}

static uint32_t add_to_hash(uint32_t hash, struct word word) {
    for (size_t i = 0; i < word.length; i++) {
        hash = (uint32_t)hash_mix(hash, (unsigned char)word.text[i]);
    }
    return hash;
}

uint32_t names_signature(const char *mangled) {
    struct kernel_name name = names_open(mangled);
    if (name.text == NULL || name.is_partial) {
        names_close(&name);
        return add_to_hash(0, (struct word){mangled, strlen(mangled), true});
    }
    uint32_t signature = 0;
    struct word word;
    for (const char *rest = name.text, *end = strchr(rest, '\0');
         names_next(&name, &rest, end, &word);) {
        signature = add_to_hash(signature, word);
    }
    names_close(&name);
    return signature;
}

static void append(struct short_name *name, const char *before, struct word word) {
    size_t used = strlen(name->text);
    snprintf(name->text + used, sizeof name->text - used, "%s%.*s", before,
             (int)MIN(word.length, sizeof name->text), word.text);
}

struct short_name names_shorten(const char *mangled) {
    struct short_name result = {""};
    struct kernel_name name =
        strncmp(mangled, "_Z", 2) == 0 ? names_open(mangled) : (struct kernel_name){0};
    struct word word;
    for (const char *rest = name.own; rest != NULL && names_next(&name, &rest, name.end, &word);) {
        if (!names_is_namespace(word) || rest == name.end) {
            append(&result, result.text[0] != '\0' ? "::" : "", word);
        }
    }
    if (result.text[0] == '\0') {
        snprintf(result.text, sizeof result.text, "%s", mangled);
    } else {
        const char *end = before_group(name.text, strchr(name.end, '\0'), ')');
        unsigned shown = 0;
        for (const char *rest = name.end;
             shown < ARGUMENTS_SHOWN && names_next(&name, &rest, end, &word);) {
            if (!names_is_neutral(word) &&
                memmem(result.text, strlen(result.text), word.text, word.length) == NULL) {
                append(&result, shown++ == 0 ? "<" : ", ", word);
            }
        }
        append(&result, shown > 0 ? ">" : "", (struct word){"", 0, false});
    }
    names_close(&name);
    return result;
}
