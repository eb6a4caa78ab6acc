/* Sizes are doubles here, so that no config can overflow them; those of real models are exact. */
#include "tools/memshim/plan/model/config.h"
#include "core/options/options.h"
#include "tools/memshim/plan/model/families.h"
#include "tools/memshim/plan/model/layer.h"

#include <stdio.h>
#include <string.h>

/* Running totals over the model's layers. `shape` accumulates the average over all the layers. */
struct sum {
    double parameters, quantised_parameters, quantised_bytes;
    struct layer_shape shape;
    const struct quantization *quantization;
    double layers;
};

static void add_matrices(struct sum *sum, enum matrices group, size_t layer, double parameters) {
    double bytes = parameters > 0 ? quantization_bytes(sum->quantization, group, layer) : 0;
    sum->quantised_parameters += bytes > 0 ? parameters : 0;
    sum->quantised_bytes += bytes * parameters;
}

static void add(struct sum *sum, struct part part, size_t layer) {
    double layers = sum->layers;
    for (enum matrices group = 0; group < MATRIX_GROUPS; group++) {
        add_matrices(sum, group, layer, part.matrices[group]);
    }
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

/* Returns the parameters of a vision-language model's image encoder, including the projector that
 * connects the encoder to the language model. */
static double count_vision(struct reader *text_reader, const json_t *config) {
    struct reader reader = {.path = text_reader->path,
                            .config = config,
                            .is_quiet = text_reader->is_quiet || text_reader->failed};
    double width = fields_number(&reader, "embed_dim hidden_size", 768);
    double inner = fields_number(&reader, "intermediate_size", 4 * width);
    bool is_gated = strcmp(fields_text(config, "hidden_act"), "silu") == 0 ||
                    strcmp(fields_text(config, "model_type"), "pixtral") == 0;
    double merged = width * fields_number(&reader, "spatial_merge_size", 1) *
                    fields_number(&reader, "spatial_merge_size", 1);
    double joints =
        1 + (double)json_array_size(json_object_get(config, "deepstack_visual_indexes"));
    double count = fields_number(&reader, "num_hidden_layers depth", 12) * width *
                       (4 * width + (2 + is_gated) * inner) +
                   joints * merged * (merged + text_reader->width);
    text_reader->failed |= reader.failed;
    return count;
}

static bool is_tied(json_t *whole, unsigned traits) {
    return fields_flag(
        whole, "tie_word_embeddings",
        fields_flag(fields_of_text_model(whole), "tie_word_embeddings", (traits & TIED) != 0));
}

/* Returns the parameters outside the transformer layers: embeddings, the output head, the final
 * norm, and any audio convolutions or image encoder. */
static double count_outside(struct reader *reader, json_t *whole, double vocabulary) {
    double positions =
        (reader->traits & POSITIONS) != 0
            ? fields_number(reader, "n_positions max_position_embeddings max_target_positions", 0) +
                  fields_number(reader, "max_source_positions", 0)
            : 0;
    double width = reader->width;
    double embedded = fields_number(reader, "word_embed_proj_dim", width);
    const json_t *vision = json_object_get(whole, "vision_config");
    return vocabulary * embedded * (is_tied(whole, reader->traits) ? 1 : 2) +
           (embedded != width ? 2 * embedded * width : 0) +
           (positions + ((reader->traits & BIASED) != 0 ? 2 : 1)) * width +
           ((reader->traits & ENCODER) != 0 ? width * width : 0) +
           (fields_find(reader->config, "num_mel_bins") != NULL
                ? 3 * width * (width + fields_number(reader, "num_mel_bins", 0))
                : 0) +
           (json_is_object(vision) ? count_vision(reader, vision) : 0);
}

/* Returns the most tokens that the model accepts, or 0 if the config does not say. YaRN scaling
 * multiplies the context length that the model was trained on. */
static uint64_t context_limit(const json_t *config) {
    const json_t *scaling = fields_find(config, "rope_scaling rope_parameters");
    double limit = json_number_value(
        fields_find(config, "max_position_embeddings n_positions max_target_positions"));
    if (strcmp(fields_text(scaling, "rope_type type"), "yarn") == 0) {
        double trained =
            json_number_value(fields_find(scaling, "original_max_position_embeddings"));
        double stretched = trained * json_number_value(fields_find(scaling, "factor"));
        limit = MAX(limit, stretched);
    }
    return limit >= 1 && limit <= MOST_CONTEXT ? (uint64_t)limit : 0;
}

/* Reads the layers, width and heads that no flag gave. Returns the number of decoder layers in an
 * encoder-decoder model, and 0 for any other model. */
static double read_sizes(struct job *job, struct reader *reader, const json_t *whole) {
    double decoders = fields_flag(whole, "is_encoder_decoder", false)
                          ? fields_bounded(reader, "num_decoder_layers decoder_layers num_layers",
                                           REQUIRED, MOST_LAYERS / 2.0)
                          : 0;
    size_t listed = layer_count_single_parts(reader);
    job->layers =
        job->layers
            ?: (uint64_t)(decoders +
                          fields_bounded(
                              reader,
                              "num_hidden_layers n_layer n_layers num_layers encoder_layers",
                              listed > 0 && listed <= MOST_LAYERS / 2 ? (double)listed : REQUIRED,
                              MOST_LAYERS - decoders));
    job->width = job->width
                     ?: (uint64_t)fields_bounded(reader, "hidden_size n_embd d_model dim n_embed",
                                                 REQUIRED, MOST_WIDTH);
    job->heads =
        job->heads
            ?: (uint64_t)fields_bounded(
                   reader, "num_attention_heads n_head n_heads num_heads encoder_attention_heads",
                   REQUIRED, MOST_HEADS);
    reader->width = (double)job->width;
    reader->heads = (double)job->heads;
    job->model_context = context_limit(reader->config);
    return decoders;
}

/* If the config names a quantisation and yet no matrix is found to have it, then the format or the
 * modules' names are not known. The guess is then that the layers have 16 bits, an upper bound. */
static struct storage storage_of(const struct sum *sum, double parameters) {
    const struct quantization *quantization = sum->quantization;
    struct storage storage = {0};
    if (sum->quantised_parameters > 0) {
        storage.source = quantization->is_understood ? SOURCE_CONFIG : SOURCE_GUESS;
        storage.share = sum->quantised_parameters / parameters;
        storage.bytes_each = sum->quantised_bytes / sum->quantised_parameters;
    } else if (quantization->format[0] != '\0') {
        storage = (struct storage){
            .source = SOURCE_GUESS, .share = sum->parameters / parameters, .bytes_each = 2};
    }
    snprintf(storage.format, sizeof storage.format, "%s", quantization->format);
    return storage;
}

/* Counts the parameters layer by layer. In an encoder-decoder model, each decoder layer has a
 * second attention block for cross-attention. */
static bool count_parameters(struct job *job, struct reader *reader, const struct config *config) {
    json_t *whole = config->json;
    double decoders = read_sizes(job, reader, whole);
    double layers = (double)job->layers;
    double vocabulary = job->vocabulary != 0 ? (double)job->vocabulary
                                             : fields_number(reader, "vocab_size", REQUIRED);
    struct sum sum = {.quantization = &config->quantization, .layers = layers};
    double largest = vocabulary * reader->width;
    for (size_t layer = 0; layer < job->layers; layer++) {
        double before = sum.parameters;
        if (layer_count_single_parts(reader) > 0) {
            add(&sum, layer_single_part(reader, layer), layer);
        } else {
            add(&sum, layer_attention(reader, layer), layer);
            add(&sum, layer_feed_forward(reader, layer), layer);
        }
        if ((double)layer >= layers - decoders) {
            add(&sum, layer_attention(reader, layer), layer);
        }
        largest = MAX(largest, sum.parameters - before);
    }
    if (!is_tied(whole, reader->traits)) {
        add_matrices(&sum, MATRICES_HEAD, 0, vocabulary * reader->width);
    }
    double parameters = sum.parameters + count_outside(reader, whole, vocabulary);
    double too_many = 2.0 * MOST_PARAMETERS;
    job->parameters = (uint64_t)MIN(parameters, too_many);
    job->storage = storage_of(&sum, parameters);
    job->layer_parameters = (uint64_t)(MIN(sum.parameters, too_many) / layers);
    job->largest_layer = job->largest_layer ?: (uint64_t)MIN(largest, too_many);
    job->vocabulary = (reader->traits & ENCODER) != 0 ? job->vocabulary : (uint64_t)vocabulary;
    job->shape = sum.shape;
    job->has_shape = true;
    return !reader->failed;
}

/* Returns the traits of the config's family, and adds the family's default sizes to the config. A
 * model of an unknown family is counted as Llama if its activation (SiLU, or Gemma's GELU) implies
 * a gated feed-forward part, and otherwise as GPT-2. */
static unsigned find_traits(struct job *job, json_t *config, const json_t *whole) {
    const char *type = fields_text(config, "model_type");
    const struct family *family = families_find(type);
    if (family == NULL) {
        bool is_gated = strcmp(fields_text(config, "hidden_act"), "silu") == 0 ||
                        strcmp(fields_text(config, "hidden_activation"), "gelu_pytorch_tanh") == 0;
        job->is_shape_guessed = true;
        job_guess(job,
                  "the model_type \"%.40s\" is not one that plan knows, "
                  "so it is counted as %s",
                  type, is_gated ? "Llama" : "GPT-2");
        return is_gated
                   ? GATED
                   : TIED | BIASED | (fields_find(config, "n_positions") != NULL ? POSITIONS : 0);
    }
    if (fields_find(whole, "audio_config speech_config") != NULL) {
        job_guess(job, "the model's audio encoder is left out");
    }
    json_t *defaults = json_loads(family->defaults ?: "{}", 0, NULL);
    json_object_update_missing(config, defaults);
    json_decref(defaults);
    bool is_gated =
        strncmp(fields_text(config, "feed_forward_proj"), "gated", strlen("gated")) == 0;
    return family->traits | (is_gated ? GATED : 0);
}

bool config_count(const struct config *config, struct job *job, bool is_needed) {
    const struct job before = *job;
    json_t *text_model = fields_of_text_model(config->json);
    struct reader reader = {.path = config->path,
                            .config = text_model,
                            .traits = find_traits(job, text_model, config->json),
                            .is_quiet = !is_needed};
    bool is_read = count_parameters(job, &reader, config);
    *job = is_read ? *job : before;
    return is_read || !is_needed;
}

bool config_is_tied(const struct config *config) {
    const struct family *family =
        families_find(fields_text(fields_of_text_model(config->json), "model_type"));
    return is_tied(config->json, family != NULL ? family->traits : 0);
}

double config_value_bytes(const struct config *config) {
    static const char keys[] = "dtype torch_dtype";
    const char *type = json_string_value(fields_find(config->json, keys))
                           ?: fields_text(fields_of_text_model(config->json), keys);
    return options_find_choice("bfloat16, float16", type) >= 0 ? 2
           : strcmp(type, "float32") == 0                      ? 4
                                                               : 0;
}
