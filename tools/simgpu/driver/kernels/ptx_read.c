/* Parses PTX text into the form that kernels/ptx_code.h defines. */
#include "kernels/ptx_code.h"

#include <ctype.h>
#include <stdlib.h>

#define SEPARATORS " \n,[]{}()"

struct reader {
    struct ptx_kernel *kernel;
    const char *names[MOST_REGISTERS];
    size_t name_count;
    uint32_t shared_bytes;
    bool failed;
};

/* Instructions are matched by their prefix. Loads complete at once and threads run in lockstep, so
 * barriers and fences have nothing to do. */
static const struct {
    const char *start;
    enum opcode opcode;
} spellings[] = {
    {"mov.", MOVE},
    {"cvt.u", MOVE},
    {"cvta.", MOVE},
    {"add.u", ADD},
    {"mul.lo.u", MULTIPLY},
    {"mad.lo.u", MULTIPLY_ADD},
    {"mad.wide.u", MULTIPLY_ADD},
    {"shl.b", SHIFT_LEFT},
    {"shr.u", SHIFT_RIGHT},
    {"and.", AND},
    {"setp.eq.u", IS_EQUAL},
    {"setp.ne.u", IS_UNEQUAL},
    {"setp.lt.u", IS_BELOW},
    {"setp.lt.and.u", IS_BELOW_AND_NOT},
    {"setp.ge.u", IS_NOT_BELOW},
    {"ld.param.u", LOAD_PARAMETER},
    {"ld.shared.", LOAD_SHARED},
    {"st.shared.", STORE_SHARED},
    {"ld.global.", LOAD},
    {"ld.volatile.global.", LOAD},
    {"st.global.", STORE},
    {"cp.async.bulk.tensor.1d.shared::cluster.global.", TMA_LOAD},
    {"cp.async.bulk.tensor.1d.shared::cta.global.", TMA_LOAD},
    {"cp.async.bulk.tensor.1d.global.shared::cta.", TMA_STORE},
    {"red.global.add.f32", ADD_SINGLE},
    {"red.global.add.noftz.f16x2", ADD_HALVES},
    {"red.global.add.noftz.bf16x2", ADD_BFLOATS},
    {"atom.global.cas.b32", COMPARE_AND_SWAP},
    {"mbarrier.test_wait.", SET_TRUE},
    {"mbarrier.", NOTHING},
    {"fence.", NOTHING},
    {"membar.", NOTHING},
    {"bar.sync", NOTHING},
    {"cp.async.bulk.commit_group", NOTHING},
    {"cp.async.bulk.wait_group", NOTHING},
    {"bra", BRANCH},
    {"ret", RETURN},
};

static char *next_word(char **text) {
    char *word = *text + strspn(*text, SEPARATORS);
    *text = word + strcspn(word, SEPARATORS);
    if (**text != '\0') {
        *(*text)++ = '\0';
    }
    return word;
}

static uint8_t register_of(struct reader *reader, const char *name) {
    size_t number = 0;
    while (number < reader->name_count && strcmp(reader->names[number], name) != 0) {
        number++;
    }
    if (number == MOST_REGISTERS || (name[0] == '%' && strchr(name, '.') && number >= NAMED)) {
        reader->failed = true;
        return ALWAYS;
    }
    if (number == reader->name_count) {
        reader->names[reader->name_count++] = name;
        reader->kernel->initial[number] = strtoull(name, NULL, 0);
    }
    return (uint8_t)number;
}

/* Returns the size in bytes of the type that ends a word such as .b64 or ld.global.u8, or 8 if the
 * word has no such type. */
static uint8_t bytes_of(const char *word) {
    const char *type = strrchr(word, '.');
    return type != NULL && type[1] != '\0' && isdigit((unsigned char)type[2])
               ? (uint8_t)(strtoul(type + 2, NULL, 10) / 8)
               : 8;
}

/* Parses a declaration of the form "[.align N] .type name[count]". Places the variable at the first
 * aligned offset from `*end` on, advances `*end`, and returns the placement. */
static struct parameter read_variable(struct reader *reader, char *text, uint32_t *end) {
    char *word = next_word(&text);
    uint32_t alignment = 1;
    if (strcmp(word, ".align") == 0) {
        alignment = (uint32_t)strtoul(next_word(&text), NULL, 10);
        word = next_word(&text);
    }
    uint32_t element_bytes = MAX(bytes_of(word), 1);
    uint8_t name = register_of(reader, next_word(&text));
    uint32_t count = (uint32_t)strtoul(next_word(&text), NULL, 10);
    struct parameter place = {ROUND_UP(*end, MAX(alignment, element_bytes)),
                              element_bytes * MAX(count, 1)};
    reader->kernel->initial[name] = place.offset;
    *end = place.offset + place.size_bytes;
    return place;
}

static void read_operands(struct reader *reader, struct instruction *instruction, char *text) {
    size_t count = 0;
    for (char *word = next_word(&text); *word != '\0'; word = next_word(&text)) {
        char *offset = strchr(word, '+');
        if (offset != NULL) {
            *offset = '\0';
            instruction->offset = (uint32_t)strtoul(offset + 1, NULL, 0);
        }
        bool wants_negation = instruction->opcode == IS_BELOW_AND_NOT && count == 3;
        if (count == MOST_OPERANDS || wants_negation != (*word == '!')) {
            reader->failed = true;
            return;
        }
        instruction->operands[count++] = register_of(reader, word + wants_negation);
    }
}

static void read_statement(struct reader *reader, char *text) {
    struct ptx_kernel *kernel = reader->kernel;
    struct instruction instruction = {.guard = ALWAYS};
    char *word = next_word(&text);
    if (*word != '\0' && word[strlen(word) - 1] == ':') {
        word[strlen(word) - 1] = '\0';
        kernel->initial[register_of(reader, word)] = kernel->count;
        word = next_word(&text);
    }
    kernel->polls |= strncmp(word, "ld.volatile.", strlen("ld.volatile.")) == 0;
    if (strcmp(word, ".shared") == 0) {
        read_variable(reader, text, &reader->shared_bytes);
    }
    if (*word == '\0' || strcmp(word, ".shared") == 0 || strcmp(word, ".reg") == 0) {
        return;
    }
    if (*word == '@') {
        instruction.guard_is_negated = word[1] == '!';
        instruction.guard = register_of(reader, word + 1 + instruction.guard_is_negated);
        word = next_word(&text);
    }
    size_t row = 0;
    while (row < COUNT(spellings) &&
           strncmp(word, spellings[row].start, strlen(spellings[row].start)) != 0) {
        row++;
    }
    if (row == COUNT(spellings) || kernel->count == MOST_INSTRUCTIONS) {
        reader->failed = true;
        return;
    }
    instruction.opcode = spellings[row].opcode;
    instruction.elements = strstr(word, ".v4.") != NULL ? 4 : strstr(word, ".v2.") != NULL ? 2 : 1;
    instruction.element_bytes =
        strstr(word, ".wide.") != NULL || strncmp(word, "cvt.u64", 7) == 0 ? 8
        : strncmp(word, "cvt.", 4) == 0 || strstr(word, "16x2") != NULL    ? 4
                                                                           : bytes_of(word);
    read_operands(reader, &instruction, text);
    kernel->code[kernel->count++] = instruction;
}

static bool read_text(struct reader *reader, struct layout **layouts, char *text) {
    char *head = strstr(text, ".entry");
    char *body = head != NULL ? strchr(head, '{') : NULL;
    if (body == NULL || strstr(body, ".entry") != NULL) {
        return false;
    }
    *body++ = '\0';
    next_word(&head);
    struct layout *layout = image_add_layout(layouts, next_word(&head));
    uint32_t end = 0;
    for (char *parameter = strsep(&head, ","); parameter != NULL; parameter = strsep(&head, ",")) {
        if (strcmp(next_word(&parameter), ".param") == 0) {
            image_set_parameter(layout, layout->count, read_variable(reader, parameter, &end));
        }
    }
    while (body != NULL) {
        read_statement(reader, strsep(&body, ";"));
    }
    return !reader->failed && reader->shared_bytes <= SHARED_BYTES;
}

bool ptx_is_text(const void *image) {
    return strncmp(image, ".version", strlen(".version")) == 0;
}

CUresult ptx_read(struct ptx_kernel **kernel, struct layout **layouts, const char *text) {
    const char *target = strstr(text, ".target sm_");
    long card = 10 * (long)sim.config.profile->major + (long)sim.config.profile->minor;
    REQUIRE(target != NULL && strtol(target + strlen(".target sm_"), NULL, 10) <= card,
            CUDA_ERROR_INVALID_PTX);
    struct reader reader = {.kernel = sim_alloc(sizeof **kernel),
                            .names = {"1", "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y",
                                      "%ntid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z"},
                            .name_count = NAMED};
    reader.kernel->references = 1;
    reader.kernel->initial[ALWAYS] = 1;
    char *copy = memcpy(sim_alloc(strlen(text) + 1), text, strlen(text));
    bool is_read = read_text(&reader, layouts, copy);
    free(copy);
    if (!is_read) {
        image_free(layouts);
        ptx_release(reader.kernel);
        return CUDA_ERROR_INVALID_PTX;
    }
    *kernel = reader.kernel;
    return CUDA_SUCCESS;
}

struct ptx_kernel *ptx_retain(struct ptx_kernel *kernel) {
    if (kernel != NULL) {
        kernel->references++;
    }
    return kernel;
}

void ptx_release(struct ptx_kernel *kernel) {
    if (kernel != NULL && --kernel->references == 0) {
        free(kernel);
    }
}
