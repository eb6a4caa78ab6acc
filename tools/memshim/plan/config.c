/* Counts a transformer's parameters from its Hugging Face config.json. Sizes are doubles here, so
 * that no config can overflow them; those of real models are exact. */
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/families.h"
#include "tools/memshim/plan/job.h"

#include <stdio.h>
#include <string.h>

#define REQUIRED (-1)
#define MOST_SIZE 0x1p24

struct reader {
    const char *path;
    const json_t *config;
    unsigned traits;
    double width, heads;
    bool failed, is_quiet;
};

/* One part of one layer. */
struct part {
    double parameters;
    struct layer_shape shape;
};

/* The first of the keys, which have spaces between them, that is set. */
static const json_t *find(const json_t *config, const char *keys) {
    for (; *keys != '\0'; keys += strspn(keys, " ")) {
        char key[64];
        size_t length = strcspn(keys, " ");
        snprintf(key, sizeof key, "%.*s", (int)length, keys);
        const json_t *value = json_object_get(config, key);
        if (value != NULL && !json_is_null(value)) {
            return value;
        }
        keys += length;
    }
    return NULL;
}

/* It may be 0 only where it need not be there. */
static double bounded(struct reader *reader, const char *keys, double fallback, double most) {
    const json_t *value = find(reader->config, keys);
    double found = json_is_number(value) ? json_number_value(value) : -1;
    if (value == NULL && fallback != REQUIRED) {
        return fallback;
    }
    if (found >= (fallback != 0) && found <= most && found == (double)(uint64_t)found) {
        return found;
    }
    if (!reader->failed && !reader->is_quiet) {
        text_say("%s: expected %.*s to be a whole number from 1 to %.0f, as in a transformer's "
                 "config.json; for another kind of model, give its folder or --params",
                 reader->path, (int)strcspn(keys, " "), keys, most);
    }
    reader->failed = true;
    return 1;
}

static double number(struct reader *reader, const char *keys, double fallback) {
    return bounded(reader, keys, fallback, MOST_SIZE);
}

static bool flag(const json_t *config, const char *key, bool fallback) {
    const json_t *value = json_object_get(config, key);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

static const char *text(const json_t *config, const char *keys) {
    return json_string_value(find(config, keys)) ?: "";
}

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
    return (struct part){width * (queries + keys + values + results),
                         {.attention_values = queries + keys + values + results,
                          .cached_values = keys + values,
                          .projections = 3,
                          .edges = {2 * width + queries + values, edges, edges}}};
}

/* DeepSeek's, whose queries and keys pass through narrow matrices. */
static struct part latent_attention(struct reader *reader) {
    double position = number(reader, "qk_rope_head_dim", 64);
    double content = number(reader, "qk_nope_head_dim", 128);
    double values = reader->heads * number(reader, "v_head_dim", 128);
    double queries = reader->heads * (content + position);
    double query_rank = number(reader, "q_lora_rank", 0);
    double rank = number(reader, "kv_lora_rank", REQUIRED);
    struct part part = attention_of(reader, queries, queries, values, values);
    part.parameters =
        (query_rank > 0 ? query_rank * (reader->width + queries) : reader->width * queries) +
        reader->width * (rank + position) + rank * (reader->heads * content + values) +
        values * reader->width;
    return part;
}

/* Qwen's, which has a state of fixed size and no cache. */
static struct part linear_attention(struct reader *reader) {
    double value_heads = number(reader, "linear_num_value_heads", REQUIRED);
    double keys = number(reader, "linear_num_key_heads", REQUIRED) *
                  number(reader, "linear_key_head_dim", REQUIRED);
    double values = value_heads * number(reader, "linear_value_head_dim", REQUIRED);
    struct part part = attention_of(reader, keys, keys, 2 * (values + value_heads), values);
    part.shape.cached_values = 0;
    return part;
}

static struct part attention(struct reader *reader, size_t layer) {
    const json_t *config = reader->config;
    const json_t *kind = json_array_get(json_object_get(config, "layer_types"), layer);
    if (find(config, "kv_lora_rank") != NULL) {
        return latent_attention(reader);
    }
    if ((reader->traits & GATED_QUERY) != 0 &&
        (kind != NULL ? strcmp(json_string_value(kind) ?: "", "linear_attention") == 0
                      : (layer + 1) % (size_t)number(reader, "full_attention_interval", 4) != 0)) {
        return linear_attention(reader);
    }
    double head =
        number(reader, "head_dim d_kv", (double)(uint64_t)MAX(reader->width / reader->heads, 1));
    bool has_one = (reader->traits & MULTI_QUERY) != 0 && flag(config, "multi_query", true) &&
                   !flag(config, "new_decoder_architecture", false);
    double keys =
        head * (has_one ? 1 : number(reader, "num_kv_heads num_key_value_heads", reader->heads));
    double results = head * reader->heads;
    return attention_of(reader, results * ((reader->traits & GATED_QUERY) != 0 ? 2 : 1), keys, keys,
                        results);
}

static bool has_experts(struct reader *reader, size_t layer) {
    const json_t *named = json_object_get(reader->config, "moe_layers");
    size_t step = (size_t)number(reader, "decoder_sparse_step interleave_moe_layer_step", 1);
    return json_is_array(named)
               ? lists(named, layer)
               : (double)layer >= number(reader, "first_k_dense_replace", 0) &&
                     (layer + 1) % step == 0 &&
                     !lists(json_object_get(reader->config, "mlp_only_layers"), layer);
}

/* Transformers computes gelu_new in several steps, each of which keeps its input. */
static struct part feed_forward(struct reader *reader, size_t layer) {
    double width = reader->width;
    double matrices = (reader->traits & GATED) != 0 ? 3 : 2;
    double dense = number(reader,
                          "intermediate_size n_inner ffn_dim ffn_hidden_size hidden_dim d_ff "
                          "encoder_ffn_dim",
                          4 * width);
    double experts = number(reader, "num_local_experts num_experts n_routed_experts", 0);
    double all = number(reader, "intermediate_size_mlp", dense);
    double used = all;
    double routed_values = 0;
    double router = 0;
    if (experts > 1 && has_experts(reader, layer)) {
        double each = number(reader, "moe_intermediate_size", dense);
        double chosen = number(reader, "num_experts_per_tok", 2);
        double shared = number(reader, "shared_expert_intermediate_size", 0) +
                        each * (number(reader, "n_shared_experts", 0) +
                                ((reader->traits & SHARED_EXPERT) != 0));
        all = experts * each + shared;
        used = chosen * each + shared;
        routed_values = 2 * chosen * width;
        router = experts * width;
    }
    bool is_stepwise =
        strcmp(text(reader->config, "hidden_act activation_function"), "gelu_new") == 0;
    double biases = (reader->traits & BIASED) != 0 ? all + 9 * width : 2 * width;
    return (struct part){
        matrices * width * all + router + biases,
        {.inner_values = used * (2 * (matrices - 1) + 3 * is_stepwise) + routed_values,
         .inner_width = used,
         .projections = matrices - 1,
         .edges[TARGETS_ALL] = router > 0 ? 0 : matrices * (width + all)}};
}

static void add(struct part *sum, struct part part, double layers) {
    sum->parameters += part.parameters;
    sum->shape.attention_values += part.shape.attention_values / layers;
    sum->shape.cached_values += part.shape.cached_values / layers;
    sum->shape.inner_values += part.shape.inner_values / layers;
    sum->shape.inner_width += part.shape.inner_width / layers;
    sum->shape.projections += part.shape.projections / layers;
    for (int set = 0; set < TARGET_SETS; set++) {
        sum->shape.edges[set] += part.shape.edges[set] / layers;
    }
}

/* The image encoder of a model that also reads text, with what joins the two. */
static double count_vision(struct reader *text_reader, const json_t *config) {
    struct reader reader = {.path = text_reader->path,
                            .config = config,
                            .is_quiet = text_reader->is_quiet || text_reader->failed};
    double width = number(&reader, "embed_dim hidden_size", 768);
    double inner = number(&reader, "intermediate_size", 4 * width);
    bool is_gated = strcmp(text(config, "hidden_act"), "silu") == 0 ||
                    strcmp(text(config, "model_type"), "pixtral") == 0;
    double merged =
        width * number(&reader, "spatial_merge_size", 1) * number(&reader, "spatial_merge_size", 1);
    double joints =
        1 + (double)json_array_size(json_object_get(config, "deepstack_visual_indexes"));
    double count = number(&reader, "num_hidden_layers depth", 12) * width *
                       (4 * width + (2 + is_gated) * inner) +
                   joints * merged * (merged + text_reader->width);
    text_reader->failed |= reader.failed;
    return count;
}

static double count_outside(struct reader *reader, const json_t *whole, double vocabulary) {
    bool is_tied = flag(whole, "tie_word_embeddings",
                        flag(reader->config, "tie_word_embeddings", (reader->traits & TIED) != 0));
    double positions =
        (reader->traits & POSITIONS) != 0
            ? number(reader, "n_positions max_position_embeddings max_target_positions", 0) +
                  number(reader, "max_source_positions", 0)
            : 0;
    double width = reader->width;
    double embedded = number(reader, "word_embed_proj_dim", width);
    const json_t *vision = json_object_get(whole, "vision_config");
    return vocabulary * embedded * (is_tied ? 1 : 2) +
           (embedded != width ? 2 * embedded * width : 0) +
           (positions + ((reader->traits & BIASED) != 0 ? 2 : 1)) * width +
           ((reader->traits & ENCODER) != 0 ? width * width : 0) +
           (find(reader->config, "num_mel_bins") != NULL
                ? 3 * width * (width + number(reader, "num_mel_bins", 0))
                : 0) +
           (json_is_object(vision) ? count_vision(reader, vision) : 0);
}

/* A decoder's layers also attend to the encoder's output. */
static bool count_parameters(struct job *job, struct reader *reader, const json_t *whole) {
    double decoders = flag(whole, "is_encoder_decoder", false)
                          ? bounded(reader, "num_decoder_layers decoder_layers num_layers",
                                    REQUIRED, MOST_LAYERS / 2.0)
                          : 0;
    double layers =
        job->layers != 0
            ? (double)job->layers
            : decoders + bounded(reader,
                                 "num_hidden_layers n_layer n_layers num_layers encoder_layers",
                                 REQUIRED, MOST_LAYERS - decoders);
    job->layers = (uint64_t)layers;
    job->width = job->width
                     ?: (uint64_t)bounded(reader, "hidden_size n_embd d_model dim n_embed",
                                          REQUIRED, MOST_WIDTH);
    job->heads =
        job->heads
            ?: (uint64_t)bounded(
                   reader, "num_attention_heads n_head n_heads num_heads encoder_attention_heads",
                   REQUIRED, MOST_HEADS);
    reader->width = (double)job->width;
    reader->heads = (double)job->heads;
    double vocabulary =
        job->vocabulary != 0 ? (double)job->vocabulary : number(reader, "vocab_size", REQUIRED);
    struct part sum = {0};
    double largest = vocabulary * reader->width;
    for (size_t layer = 0; layer < job->layers; layer++) {
        double before = sum.parameters;
        add(&sum, attention(reader, layer), layers);
        add(&sum, (double)layer >= layers - decoders ? attention(reader, layer) : (struct part){0},
            layers);
        add(&sum, feed_forward(reader, layer), layers);
        largest = MAX(largest, sum.parameters - before);
    }
    double parameters = sum.parameters + count_outside(reader, whole, vocabulary);
    double too_many = 2.0 * MOST_PARAMETERS;
    job->parameters = job->parameters ?: (uint64_t)MIN(parameters, too_many);
    job->layer_parameters = (uint64_t)(MIN(sum.parameters, too_many) / layers);
    job->largest_layer = job->largest_layer ?: (uint64_t)MIN(largest, too_many);
    job->vocabulary = (reader->traits & ENCODER) != 0 ? job->vocabulary : (uint64_t)vocabulary;
    job->shape = sum.shape;
    job->has_shape = true;
    return !reader->failed;
}

/* One of no known family is counted as Llama if it is gated, as SiLU and Gemma's activation imply,
 * and else as GPT-2. */
static unsigned find_traits(struct job *job, json_t *config, const json_t *whole) {
    const char *type = text(config, "model_type");
    const struct family *family = families_find(type);
    if (family == NULL) {
        bool is_gated = strcmp(text(config, "hidden_act"), "silu") == 0 ||
                        strcmp(text(config, "hidden_activation"), "gelu_pytorch_tanh") == 0;
        snprintf(job->guess, sizeof job->guess,
                 "the model_type \"%.40s\" is not one that plan knows, "
                 "so it is counted as %s",
                 type, is_gated ? "Llama" : "GPT-2");
        return is_gated ? GATED
                        : TIED | BIASED | (find(config, "n_positions") != NULL ? POSITIONS : 0);
    }
    if (find(whole, "audio_config speech_config") != NULL) {
        snprintf(job->guess, sizeof job->guess, "the model's part for sound is left out");
    }
    json_t *defaults = json_loads(family->defaults ?: "{}", 0, NULL);
    json_object_update_missing(config, defaults);
    json_decref(defaults);
    bool is_gated = strncmp(text(config, "feed_forward_proj"), "gated", strlen("gated")) == 0;
    return family->traits | (is_gated ? GATED : 0);
}

bool job_read_config(struct job *job, const char *path, bool is_needed) {
    const struct job before = *job;
    json_t *whole = json_file_read(path, "config.json", MIB);
    if (whole == NULL) {
        return false;
    }
    json_t *nested = (json_t *)find(whole, "text_config llm_config language_config");
    json_t *config = json_is_object(nested) ? nested : whole;
    struct reader reader = {.path = path,
                            .config = config,
                            .traits = find_traits(job, config, whole),
                            .is_quiet = !is_needed};
    bool is_read = count_parameters(job, &reader, whole);
    json_decref(whole);
    *job = is_read ? *job : before;
    return is_read || !is_needed;
}
