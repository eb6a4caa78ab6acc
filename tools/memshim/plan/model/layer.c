#include "tools/memshim/plan/model/layer.h"
#include "core/options/options.h"
#include "core/text.h"
#include "tools/memshim/plan/model/families.h"

#include <string.h>

static bool lists(const json_t *list, size_t layer) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_number_value(json_array_get(list, i)) == (double)layer) {
            return true;
        }
    }
    return false;
}

static struct part attention_of(struct reader *reader, double queries, double keys, double values,
                                double results) {
    double width = reader->width;
    double edges = 4 * width + queries + keys + values + results;
    double parameters = width * (queries + keys + values + results);
    return (struct part){parameters,
                         {[MATRICES_ATTENTION] = parameters},
                         {.attention_values = queries + keys + values + results,
                          .cached_values = keys + values,
                          .projections = 3,
                          .edges = {2 * width + queries + values, edges, edges}}};
}

/* DeepSeek's multi-head latent attention, in which queries, keys and values pass through low-rank
 * projections. */
static struct part latent_attention(struct reader *reader) {
    double position = fields_number(reader, "qk_rope_head_dim", 64);
    double content = fields_number(reader, "qk_nope_head_dim", 128);
    double values = reader->heads * fields_number(reader, "v_head_dim", 128);
    double queries = reader->heads * (content + position);
    double query_rank = fields_number(reader, "q_lora_rank", 0);
    double rank = fields_number(reader, "kv_lora_rank", REQUIRED);
    struct part part = attention_of(reader, queries, queries, values, values);
    part.parameters =
        (query_rank > 0 ? query_rank * (reader->width + queries) : reader->width * queries) +
        reader->width * (rank + position) + rank * (reader->heads * content + values) +
        values * reader->width;
    part.matrices[MATRICES_ATTENTION] = part.parameters;
    return part;
}

/* A recurrent part has a state of fixed size, and no cache. */
static struct part recurrent(struct part part) {
    part.shape.cached_values = 0;
    part.matrices[MATRICES_RECURRENT] = part.matrices[MATRICES_ATTENTION];
    part.matrices[MATRICES_ATTENTION] = 0;
    return part;
}

/* Qwen's linear attention, which uses the gated delta rule. */
static struct part linear_attention(struct reader *reader) {
    double value_heads = fields_number(reader, "linear_num_value_heads", REQUIRED);
    double keys = fields_number(reader, "linear_num_key_heads", REQUIRED) *
                  fields_number(reader, "linear_key_head_dim", REQUIRED);
    double values = value_heads * fields_number(reader, "linear_value_head_dim", REQUIRED);
    return recurrent(attention_of(reader, keys, keys, 2 * (values + value_heads), values));
}

/* Mamba-2's matrices B and C take the place of keys and queries. Each value also has a gate. */
static struct part mamba(struct reader *reader) {
    double heads = fields_number(reader, "mamba_num_heads", 128);
    double values = heads * fields_number(reader, "mamba_head_dim", 64);
    double keys = fields_number(reader, "n_groups mamba_n_groups", 8) *
                  fields_number(reader, "ssm_state_size", 128);
    return recurrent(attention_of(reader, keys, keys, 2 * values + heads, values));
}

struct part layer_attention(struct reader *reader, size_t layer) {
    const json_t *config = reader->config;
    const json_t *kind = json_array_get(json_object_get(config, "layer_types"), layer);
    if (fields_find(config, "kv_lora_rank") != NULL) {
        return latent_attention(reader);
    }
    if ((reader->traits & GATED_QUERY) != 0 &&
        (kind != NULL
             ? strcmp(json_string_value(kind) ?: "", "linear_attention") == 0
             : (layer + 1) % (size_t)fields_number(reader, "full_attention_interval", 4) != 0)) {
        return linear_attention(reader);
    }
    double head = fields_number(reader, "head_dim d_kv",
                                (double)(uint64_t)MAX(reader->width / reader->heads, 1));
    bool has_one = (reader->traits & MULTI_QUERY) != 0 &&
                   fields_flag(config, "multi_query", true) &&
                   !fields_flag(config, "new_decoder_architecture", false);
    double keys =
        head *
        (has_one ? 1 : fields_number(reader, "num_kv_heads num_key_value_heads", reader->heads));
    double results = head * reader->heads;
    return attention_of(reader, results * ((reader->traits & GATED_QUERY) != 0 ? 2 : 1), keys, keys,
                        results);
}

static bool has_experts(struct reader *reader, size_t layer) {
    const json_t *named = json_object_get(reader->config, "moe_layers");
    size_t step = (size_t)fields_number(reader, "decoder_sparse_step interleave_moe_layer_step", 1);
    return json_is_array(named)
               ? lists(named, layer)
               : (double)layer >= fields_number(reader, "first_k_dense_replace", 0) &&
                     (layer + 1) % step == 0 &&
                     !lists(json_object_get(reader->config, "mlp_only_layers"), layer);
}

/* The Transformers library computes gelu_new as several operations, each of which saves its input.
 * Experts may work in a latent space that is narrower than the model, with one projection matrix
 * into that space and one out of it. */
static struct part feed_forward(struct reader *reader, size_t layer, bool may_have_experts) {
    double width = reader->width;
    double matrices = (reader->traits & GATED) != 0 ? 3 : 2;
    double dense =
        fields_number(reader,
                      "intermediate_size n_inner ffn_dim ffn_hidden_size hidden_dim d_ff "
                      "encoder_ffn_dim",
                      4 * width);
    double experts = fields_number(reader, "num_local_experts num_experts n_routed_experts", 0);
    double all = fields_number(reader, "intermediate_size_mlp", dense);
    double used = all;
    double routed_values = 0;
    struct part part = {0};
    if (may_have_experts && experts > 1 && has_experts(reader, layer)) {
        double each = fields_number(reader, "moe_intermediate_size", dense);
        double chosen = fields_number(reader, "num_experts_per_tok", 2);
        double latent = fields_number(reader, "moe_latent_size", 0);
        double shared = fields_number(reader, "moe_shared_expert_intermediate_size", 0)
                            ?: fields_number(reader, "shared_expert_intermediate_size", 0) +
                                   each * (fields_number(reader, "n_shared_experts", 0) +
                                           ((reader->traits & SHARED_EXPERT) != 0));
        all = experts * each + shared;
        used = chosen * each + shared;
        routed_values = 2 * chosen * (latent ?: width);
        part.parameters = (experts + 2 * latent) * width;
        part.matrices[MATRICES_EXPERTS] = matrices * (latent ?: width) * experts * each;
        part.matrices[MATRICES_SHARED_EXPERTS] = matrices * width * shared;
    } else {
        part.matrices[MATRICES_DENSE] = matrices * width * all;
        part.shape.edges[TARGETS_ALL] = matrices * (width + all);
    }
    for (int group = 0; group < MATRIX_GROUPS; group++) {
        part.parameters += part.matrices[group];
    }
    part.parameters += (reader->traits & BIASED) != 0 ? all + 9 * width : 2 * width;
    bool is_stepwise =
        strcmp(fields_text(reader->config, "hidden_act activation_function"), "gelu_new") == 0;
    part.shape.inner_values = used * (2 * (matrices - 1) + 3 * is_stepwise) + routed_values;
    part.shape.inner_width = used;
    part.shape.projections = matrices - 1;
    return part;
}

struct part layer_feed_forward(struct reader *reader, size_t layer) {
    return feed_forward(reader, layer, true);
}

/* Older configs have a letter for each layer, and newer ones a list of words. */
size_t layer_count_single_parts(const struct reader *reader) {
    bool has_list = strcmp(fields_text(reader->config, "model_type"), "nemotron_h") == 0;
    return strlen(fields_text(reader->config, "hybrid_override_pattern"))
               ?: has_list ? json_array_size(json_object_get(reader->config, "layers_block_type"))
                           : 0;
}

/* The pattern repeats if --layers asks for more layers than it has. */
struct part layer_single_part(struct reader *reader, size_t layer) {
    const char *letters = fields_text(reader->config, "hybrid_override_pattern");
    const json_t *words = json_object_get(reader->config, "layers_block_type");
    size_t place = layer % (layer_count_single_parts(reader) ?: 1);
    const char *kind = letters[0] != '\0' ? (char[]){letters[place], '\0'}
                                          : json_string_value(json_array_get(words, place)) ?: "";
    if (options_find_choice("M, mamba, linear_attention", kind) >= 0) {
        return mamba(reader);
    }
    if (options_find_choice("*, attention, full_attention", kind) >= 0) {
        return layer_attention(reader, layer);
    }
    bool is_routed = options_find_choice("E, moe", kind) >= 0;
    if (!is_routed && options_find_choice("-, mlp", kind) < 0) {
        if (!reader->failed && !reader->is_quiet) {
            text_say("%s: layer %zu is of the kind \"%.40s\", which plan does not know; give the "
                     "model's folder with its safetensors files",
                     reader->path, layer, kind);
        }
        reader->failed = true;
    }
    return feed_forward(reader, layer, is_routed);
}
