#include "tools/memshim/plan/model/safetensors.h"
#include "core/text.h"
#include "tools/memshim/plan/model/fields.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The limit on one tensor's elements, which keeps sums over tensors from overflowing a double. */
#define MOST_ELEMENTS 0x1p60

static json_t *read_header(const char *path) {
    FILE *file = fopen(path, "rb");
    uint64_t length = 0;
    if (file == NULL) {
        text_say("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    bool has_length = fread(&length, sizeof length, 1, file) == 1;
    length = le64toh(length);
    char *text = has_length && length <= LARGEST_HEADER_BYTES ? malloc(length + 1) : NULL;
    json_t *header = text != NULL && fread(text, 1, length, file) == length
                         ? json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL)
                         : NULL;
    free(text);
    fclose(file);
    if (!json_is_object(header)) {
        text_say("%s has no whole safetensors header. If it is a stub from git, fetch it with `git "
                 "lfs pull`, or give the config.json instead",
                 path);
        json_decref(header);
        return NULL;
    }
    return header;
}

/* A dtype is letters and then its bits, as in BF16, U8 and F8_E4M3. BOOL takes a byte. */
static bool describe(struct tensor *tensor, const json_t *entry) {
    const char *type = fields_text(entry, "dtype");
    const json_t *shape = json_object_get(entry, "shape");
    bool is_boolean = strcmp(type, "BOOL") == 0;
    long bits = is_boolean ? 8 : strtol(type + strcspn(type, "0123456789"), NULL, 10);
    bool is_valid = bits > 0 && bits <= 128 && json_is_array(shape);
    *tensor = (struct tensor){.dimensions = json_array_size(shape), .elements = 1};
    for (size_t i = 0; i < tensor->dimensions; i++) {
        const json_t *size = json_array_get(shape, i);
        tensor->elements *= json_number_value(size);
        tensor->edges += json_number_value(size);
        is_valid &= json_is_number(size) && json_number_value(size) >= 0 &&
                    tensor->elements <= MOST_ELEMENTS;
    }
    tensor->bytes = tensor->elements * (double)bits / 8;
    if (type[0] != 'I' && type[0] != 'U' && !is_boolean) {
        tensor->element = bits <= 8 ? ELEMENT_SMALL_FLOAT : ELEMENT_WIDE_FLOAT;
    } else if (bits == 8 && !is_boolean) {
        tensor->element = type[0] == 'I' ? ELEMENT_SIGNED_BYTE : ELEMENT_BYTE;
    } else {
        tensor->element = bits == 64 || is_boolean ? ELEMENT_INDEX : ELEMENT_WORD;
    }
    return is_valid;
}

static bool add_header(struct tensors *tensors, json_t *header, const char *path) {
    struct tensor *all =
        reallocarray(tensors->all, tensors->count + json_object_size(header) + 1, sizeof *all);
    const char *name = NULL;
    const json_t *entry = NULL;
    tensors->all = all ?: tensors->all;
    json_object_del(header, "__metadata__");
    json_object_foreach(header, name, entry) {
        struct tensor tensor;
        if (!describe(&tensor, entry)) {
            text_say("%s is damaged: the tensor %.200s has no valid dtype and shape", path, name);
            return false;
        }
        tensor.name = all != NULL ? strdup(name) : NULL;
        if (tensor.name == NULL) {
            text_say("cannot read %s: %s", path, strerror(ENOMEM));
            return false;
        }
        all[tensors->count++] = tensor;
    }
    return true;
}

bool safetensors_add(struct tensors *tensors, const char *path) {
    json_t *header = read_header(path);
    bool is_read = header != NULL && add_header(tensors, header, path);
    json_decref(header);
    return is_read;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct tensor *)left)->name, ((const struct tensor *)right)->name);
}

void safetensors_sort(struct tensors *tensors) {
    if (tensors->count > 0) {
        qsort(tensors->all, tensors->count, sizeof *tensors->all, compare_names);
    }
}

size_t safetensors_seek(const struct tensors *tensors, const char *name) {
    size_t low = 0;
    for (size_t high = tensors->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(tensors->all[middle].name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void safetensors_free(struct tensors *tensors) {
    for (size_t i = 0; i < tensors->count; i++) {
        free(tensors->all[i].name);
    }
    free(tensors->all);
    *tensors = (struct tensors){0};
}
