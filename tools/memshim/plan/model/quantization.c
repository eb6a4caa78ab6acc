#include "tools/memshim/plan/model/quantization.h"
#include "core/profile/accounting/zero.h"
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/model/fields.h"
#include "tools/memshim/plan/model/paths.h"

#include <stdio.h>
#include <string.h>

enum { LEFT_OUT = 0, MOST_BITS = 8 };

/* Double quantisation keeps a byte for each 64 values, and a float for each 256 of those bytes. */
#define BYTES_IN_NESTED_4_BITS (0.5 + (1 + 4.0 / 256) / 64)

static double number(const json_t *scheme, const char *keys) {
    return json_number_value(fields_find(scheme, keys));
}

/* Returns the width of a format that stores `bytes_for_group` of scales and zero points for every
 * `group` values. A group size of -1 or 0 means one scale for a whole row, which is negligible. */
static struct width grouped(double bits, double group, double bytes_for_group) {
    return bits >= 1 && bits <= MOST_BITS
               ? (struct width){bits, bits / 8 + (group >= 1 ? bytes_for_group / group : 0)}
               : (struct width){0};
}

/* Returns the width that a format's name implies, or zeros for an unknown name. The name is a
 * quant_method, or a quant_algo of Model Optimizer such as W4A16_NVFP4. */
static struct width named_width(const char *name) {
    static const struct {
        const char *word;
        double bits, group, bytes_for_group;
    } formats[] = {{"nvfp4", 4, 16, 1}, {"mxfp4", 4, 32, 1}, {"mxfp8", 8, 32, 1},
                   {"w4a", 4, 128, 4},  {"fp8", 8, 0, 0},    {"w8a", 8, 0, 0},
                   {"int8", 8, 0, 0},   {"eetq", 8, 0, 0}};
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (strcasestr(name, formats[i].word) != NULL) {
            return grouped(formats[i].bits, formats[i].group, formats[i].bytes_for_group);
        }
    }
    return (struct width){0};
}

/* Returns the width of a compressed-tensors group. Integer formats have a 16-bit scale and may have
 * a zero point. Small float formats have an 8-bit scale. */
static struct width compressed_width(const json_t *weights) {
    double bits = number(weights, "num_bits");
    double integer_bytes = 2 + (fields_flag(weights, "symmetric", true) ? 0 : bits / 8);
    return grouped(bits, number(weights, "group_size"),
                   strcmp(fields_text(weights, "type"), "float") == 0 ? 1 : integer_bytes);
}

static struct width plain_width(const json_t *scheme, const char *method) {
    if (json_is_true(fields_find(scheme, "load_in_4bit _load_in_4bit"))) {
        bool is_nested = fields_flag(scheme, "bnb_4bit_use_double_quant", false);
        return (struct width){4, is_nested ? BYTES_IN_NESTED_4_BITS : BYTES_IN_4_BITS};
    }
    if (json_is_true(fields_find(scheme, "load_in_8bit _load_in_8bit"))) {
        return grouped(8, 0, 0);
    }
    double bits = number(scheme, "bits w_bit");
    if (bits == 0 && strcasecmp(method, "awq") == 0) {
        return grouped(4, number(scheme, "group_size") ?: 128, 2.5);
    }
    /* GPTQ and AWQ keep a 16-bit scale and a packed zero point for each group. */
    return bits != 0 ? grouped(bits, number(scheme, "group_size q_group_size"), 2 + bits / 8)
                     : named_width(fields_text(scheme, "quant_algo quant_method"));
}

static int add_width(struct quantization *quantization, struct width width) {
    for (int i = 1; i < quantization->width_count; i++) {
        if (quantization->widths[i].bytes == width.bytes) {
            return i;
        }
    }
    if (width.bits == 0 || quantization->width_count == (int)COUNT(quantization->widths)) {
        quantization->is_understood = false;
        return LEFT_OUT;
    }
    quantization->widths[quantization->width_count] = width;
    return quantization->width_count++;
}

static void add_modules(struct quantization *quantization, const json_t *list, int width) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *module = json_string_value(json_array_get(list, i)) ?: "";
        if (strcmp(module, "Linear") == 0) {
            quantization->usual = width;
        } else {
            patterns_add(&quantization->patterns, module, width);
        }
    }
}

static void read_exclusions(struct quantization *quantization, const json_t *scheme) {
    static const char *const lists[] = {"ignore", "ignored_layers", "exclude_modules",
                                        "modules_to_not_convert", "llm_int8_skip_modules"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        add_modules(quantization, json_object_get(scheme, lists[i]), LEFT_OUT);
    }
    const char *rule = NULL;
    const json_t *value = NULL;
    /* GPTQModel leaves out what matches the expression after a "-:". */
    json_object_foreach(json_object_get(scheme, "dynamic"), rule, value) {
        if (name_starts_with(rule, "-:")) {
            patterns_add(&quantization->patterns, path_format("re%s", rule + 1).text, LEFT_OUT);
        }
    }
}

/* Model Optimizer may give a width for each module, and compressed-tensors one for each group. */
static void read_widths(struct quantization *quantization, const json_t *scheme) {
    json_t *modules = json_object_get(scheme, "quantized_layers");
    json_t *groups = json_object_get(scheme, "config_groups");
    const char *name = NULL;
    const json_t *value = NULL;
    if (json_object_size(modules) > 0) {
        json_object_foreach(modules, name, value) {
            int width = add_width(quantization, named_width(fields_text(value, "quant_algo")));
            patterns_add(&quantization->patterns, name, width);
        }
    } else if (json_object_size(groups) > 0) {
        json_object_foreach(groups, name, value) {
            int width = add_width(quantization, compressed_width(fields_find(value, "weights")));
            const json_t *targets = fields_find(value, "targets");
            quantization->usual = targets == NULL ? width : quantization->usual;
            add_modules(quantization, targets, width);
        }
    } else {
        quantization->usual = add_width(quantization, plain_width(scheme, quantization->format));
    }
    if (fields_flag(scheme, "lm_head", false)) {
        patterns_add(&quantization->patterns, "lm_head", quantization->usual);
    }
}

static void read_scheme(struct quantization *quantization, const json_t *scheme,
                        const char *unnamed_method) {
    const char *method = fields_text(scheme, "quant_method quant_algo");
    snprintf(quantization->format, sizeof quantization->format, "%s",
             method[0] != '\0' ? method : unnamed_method);
    text_make_harmless(quantization->format);
    read_exclusions(quantization, scheme);
    read_widths(quantization, scheme);
    quantization->is_understood &= !quantization->patterns.has_unread;
}

bool quantization_read(struct quantization *quantization, json_t *config, const char *folder) {
    static const struct {
        const char *name, *method;
    } files[] = {{"hf_quant_config.json", "modelopt"},
                 {"quantize_config.json", "gptq"},
                 {"quant_config.json", "awq"}};
    static const char keys[] = "quantization_config compression_config";
    *quantization = (struct quantization){.is_understood = true, .width_count = 1};
    const json_t *scheme =
        fields_find(config, keys) ?: fields_find(fields_of_text_model(config), keys);
    if (json_object_size(scheme) > 0) {
        read_scheme(quantization, scheme,
                    fields_find(scheme, "load_in_4bit load_in_8bit") != NULL ? "bitsandbytes"
                                                                             : "unnamed");
        return true;
    }
    for (size_t i = 0; folder != NULL && i < COUNT(files); i++) {
        if (path_exists(folder, files[i].name)) {
            json_t *file = json_file_read(path_within(folder, files[i].name).text, files[i].name,
                                          LARGEST_CONFIG_BYTES);
            read_scheme(quantization, fields_find(file, "quantization") ?: file, files[i].method);
            json_decref(file);
            return file != NULL;
        }
    }
    return true;
}

void quantization_free(struct quantization *quantization) {
    patterns_free(&quantization->patterns);
}

double quantization_bits(const struct quantization *quantization, const char *module) {
    if (quantization->width_count == 2 && quantization->is_understood) {
        return quantization->widths[1].bits;
    }
    int width = patterns_find(&quantization->patterns, module);
    return quantization->widths[width != NO_PATTERN ? width : quantization->usual].bits;
}

/* A config does not list the model's module names. A group is therefore represented by its output
 * matrix, which is looked up under each name that the known families give that matrix. */
double quantization_bytes(const struct quantization *quantization, enum matrices group,
                          size_t layer) {
    static const char *const stacks[] = {"model", "model.language_model", "language_model.model",
                                         "backbone"};
    static const char *const outputs[MATRIX_GROUPS][5] = {
        [MATRICES_ATTENTION] = {"self_attn.o_proj", "mixer.o_proj"},
        [MATRICES_RECURRENT] = {"linear_attn.out_proj", "mixer.out_proj"},
        [MATRICES_DENSE] = {"mlp.down_proj", "feed_forward.down_proj", "mixer.down_proj"},
        [MATRICES_EXPERTS] = {"mlp.experts.0.down_proj", "feed_forward.experts.0.down_proj",
                              "block_sparse_moe.experts.0.w2", "mixer.experts.0.down_proj"},
        [MATRICES_SHARED_EXPERTS] = {"mlp.shared_experts.down_proj", "mlp.shared_expert.down_proj",
                                     "feed_forward.shared_expert.down_proj",
                                     "mixer.shared_experts.down_proj"}};
    if (group == MATRICES_HEAD) {
        int width = patterns_find(&quantization->patterns, "lm_head");
        return quantization->widths[width != NO_PATTERN ? width : LEFT_OUT].bytes;
    }
    int width = NO_PATTERN;
    for (size_t i = 0; quantization->width_count > 1 && i < COUNT(stacks); i++) {
        for (const char *const *output = outputs[group]; *output != NULL; output++) {
            struct path module = path_format("%s.layers.%zu.%s", stacks[i], layer, *output);
            int found = patterns_find(&quantization->patterns, module.text);
            width = MIN(width, found);
        }
    }
    return quantization->widths[width != NO_PATTERN ? width : quantization->usual].bytes;
}
