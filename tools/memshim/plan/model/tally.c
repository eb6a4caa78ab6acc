/* A quantised matrix is one narrow or packed tensor and several companions: scales, zero points and
 * the like. They all share a stem, which is the name of their module. The companions are not
 * parameters, but they take memory, and they show how many values an element holds:
 *
 *   FP8, INT8           weight                 one value in an element
 *   AWQ, GPTQ           qweight (I32)          qzeros is packed as qweight is, and scales is not
 *   bitsandbytes 4-bit  weight (any dtype)     weight.absmax
 *   NVFP4               weight, weight_packed  a one-byte scale for 16 values, so for 8 bytes
 *   MXFP4               *_blocks, weight       a one-byte scale for 32 values, so for 16 bytes
 *
 * For any other packing the config gives the bits. */
#include "tools/memshim/plan/model/tally.h"
#include "tools/memshim/plan/model/paths.h"

#include <string.h>

enum { ASSUMED_BITS = 4, NVFP4_BLOCK_BYTES = 8, MXFP4_BLOCK_BYTES = 16 };

/* What the companions of one matrix add up to, and what they show. */
struct companions {
    double parameters, bytes;
    double scales, one_byte_scales, zero_bytes;
    bool has_absmax, has_group_index, has_second_scale;
};

struct packing {
    const char *format;
    double bits; /* 0 if it is not known */
};

static const char *leaf_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

/* Returns the tensor's number of elements, or 0 if the tensor holds no parameters. Checkpoints also
 * store attention masks, position indices, and scales for a quantised KV cache. */
static double plain_parameters(const struct tensor *tensor) {
    const char *leaf = leaf_of(tensor->name);
    bool is_mask = tensor->dimensions == 4 && strcmp(leaf, "bias") == 0;
    bool is_cache_scale = strcmp(leaf, "k_scale") == 0 || strcmp(leaf, "v_scale") == 0 ||
                          strcmp(leaf, "kv_scale") == 0;
    return is_mask || is_cache_scale || tensor->element == ELEMENT_INDEX ? 0 : tensor->elements;
}

/* Returns the length of the name's stem if the name has the ending of a quantised matrix, and
 * otherwise the length of the whole name. */
static size_t stem_length(const char *name) {
    const char *leaf = leaf_of(name);
    if (strcmp(leaf, "weight") == 0 || strcmp(leaf, "qweight") == 0 ||
        strcmp(leaf, "weight_packed") == 0) {
        return (size_t)(leaf - name);
    }
    return strlen(name) - (name_ends_with(leaf, "blocks") ? strlen("blocks") : 0);
}

static bool is_quantised(const struct tensors *tensors, size_t place) {
    const struct tensor *tensor = &tensors->all[place];
    size_t length = strlen(tensor->name);
    if (tensor->element == ELEMENT_WIDE_FLOAT) {
        const char *next = place + 1 < tensors->count ? tensor[1].name : "";
        return name_starts_with(next, tensor->name) && strcmp(next + length, ".absmax") == 0;
    }
    if (plain_parameters(tensor) == 0 || name_holds_any(leaf_of(tensor->name), "scale zero")) {
        return false;
    }
    return stem_length(tensor->name) < length ||
           (tensor->dimensions >= 2 && (tensor->element != ELEMENT_WORD || tensor->elements > MIB));
}

static struct companions find_companions(const struct tensors *tensors, const char *stem) {
    struct companions found = {0};
    for (size_t i = safetensors_seek(tensors, stem);
         i < tensors->count && name_starts_with(tensors->all[i].name, stem); i++) {
        const struct tensor *tensor = &tensors->all[i];
        const char *rest = tensor->name + strlen(stem);
        if (is_quantised(tensors, i) || name_ends_with(rest, "bias") ||
            name_ends_with(rest, ".weight")) {
            continue;
        }
        found.parameters += plain_parameters(tensor);
        found.bytes += tensor->bytes;
        found.scales += strcmp(rest, "scales") == 0 ? tensor->elements : 0;
        found.zero_bytes += strcmp(rest, "qzeros") == 0 ? tensor->bytes : 0;
        if (strstr(rest, "scale") != NULL && tensor->bytes == tensor->elements) {
            found.one_byte_scales += tensor->elements;
        }
        found.has_absmax |= strcmp(rest, "weight.absmax") == 0;
        found.has_group_index |= strcmp(rest, "g_idx") == 0;
        found.has_second_scale |= name_holds_any(rest, "weight_scale_2 weight_global_scale");
    }
    return found;
}

static struct packing packing_of(const struct tensor *tensor, const struct companions *companions) {
    double zero_bits = companions->scales > 0 ? 8 * companions->zero_bytes / companions->scales : 0;
    if (companions->has_absmax) {
        return (struct packing){"bitsandbytes", 4};
    }
    if (tensor->element == ELEMENT_SMALL_FLOAT) {
        double bits = 8 * tensor->bytes / tensor->elements;
        return (struct packing){bits == 8 ? "fp8" : bits == 6 ? "fp6" : "fp4", bits};
    }
    if (tensor->element == ELEMENT_WORD) {
        bool is_whole = zero_bits >= 2 && zero_bits <= 8 && zero_bits == (int)zero_bits;
        return is_whole ? (struct packing){companions->has_group_index ? "gptq" : "awq", zero_bits}
                        : (struct packing){"packed", 0};
    }
    if (tensor->bytes == MXFP4_BLOCK_BYTES * companions->one_byte_scales) {
        return (struct packing){"mxfp4", 4};
    }
    if (tensor->bytes == NVFP4_BLOCK_BYTES * companions->one_byte_scales ||
        companions->has_second_scale) {
        return (struct packing){"nvfp4", 4};
    }
    return tensor->element == ELEMENT_SIGNED_BYTE ? (struct packing){"int8", 8}
                                                  : (struct packing){"packed", 0};
}

/* Returns whether an element holds more than one value. */
static bool add_quantised(struct tally *tally, const struct tensors *tensors,
                          const struct tensor *tensor, const struct quantization *quantization) {
    int length = (int)stem_length(tensor->name);
    struct companions companions =
        find_companions(tensors, path_format("%.*s", length, tensor->name).text);
    struct packing packing = packing_of(tensor, &companions);
    if (packing.bits == 0) {
        length -= length > 0 && tensor->name[length - 1] == '.';
        packing.bits =
            quantization_bits(quantization, path_format("%.*s", length, tensor->name).text);
    }
    double values = 8 * tensor->bytes / (packing.bits != 0 ? packing.bits : ASSUMED_BITS);
    tally->has_unknown_packing |= packing.bits == 0;
    tally->format = tally->format ?: packing.format;
    tally->parameters += values - companions.parameters;
    tally->quantised_parameters += values;
    tally->quantised_bytes += tensor->bytes + companions.bytes;
    return values != tensor->elements;
}

static void add_edges(struct tally *tally, const struct tensor *tensor) {
    if (tensor->dimensions != 2 || !name_ends_with(tensor->name, ".weight")) {
        return;
    }
    bool is_query_or_value = name_holds_any(tensor->name, ".to_q. .to_v.");
    bool is_attention = is_query_or_value || name_holds_any(tensor->name, ".to_k. .to_out.");
    tally->edges[TARGETS_QUERY_VALUE] += is_query_or_value ? tensor->edges : 0;
    tally->edges[TARGETS_ATTENTION] += is_attention ? tensor->edges : 0;
    tally->edges[TARGETS_ALL] += tensor->edges;
}

/* Some checkpoints store a tied head beside the embedding, and only one of the two is loaded. */
static double repeated_head(const struct tensors *tensors) {
    double head = 0;
    double embedding = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        const struct tensor *tensor = &tensors->all[i];
        if (tensor->element == ELEMENT_WIDE_FLOAT && name_ends_with(tensor->name, ".weight")) {
            head = name_ends_with(tensor->name, "lm_head.weight") ? tensor->elements : head;
            if (name_holds_any(tensor->name, "embed_tokens.w embeddings.w wte.w shared.w")) {
                embedding = MAX(embedding, tensor->elements);
            }
        }
    }
    return head == embedding ? head : 0;
}

struct tally tally_count(const struct tensors *tensors, const struct quantization *quantization,
                         bool is_tied) {
    struct tally tally = {.repeated_parameters = is_tied ? repeated_head(tensors) : 0};
    bool is_packed = false;
    for (size_t i = 0; i < tensors->count; i++) {
        const struct tensor *tensor = &tensors->all[i];
        tally.bytes += tensor->bytes;
        add_edges(&tally, tensor);
        if (is_quantised(tensors, i)) {
            is_packed |= add_quantised(&tally, tensors, tensor, quantization);
            continue;
        }
        double parameters = plain_parameters(tensor);
        tally.parameters += parameters;
        if (name_holds_any(tensor->name, "lora_A lora_B lora_down lora_up lora.down lora.up")) {
            tally.lora_parameters += parameters;
        }
        tally.wrapped_parameters += strstr(tensor->name, ".base_layer.") != NULL ? parameters : 0;
    }
    tally.parameters -= tally.repeated_parameters;
    if (is_packed) {
        memset(tally.edges, 0, sizeof tally.edges);
    }
    return tally;
}
