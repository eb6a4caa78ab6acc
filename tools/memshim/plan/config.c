/* Counts a decoder-only transformer's parameters from its Hugging Face config.json. */
#include "core/text.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/plan/job.h"

#include <string.h>

struct reader {
    const char *path;
    const json_t *config;
    bool failed;
};

/* The first of two keys that is set; else `fallback`, or an error if that is 0. */
static uint64_t number(struct reader *reader, const char *key, const char *other_key, uint64_t most,
                       uint64_t fallback) {
    const json_t *value = json_object_get(reader->config, key);
    value =
        value == NULL || json_is_null(value) ? json_object_get(reader->config, other_key) : value;
    if ((value == NULL || json_is_null(value)) && fallback != 0) {
        return fallback;
    }
    double found = json_number_value(value);
    if (found >= 1 && found <= (double)most && found == (double)(uint64_t)found) {
        return (uint64_t)found;
    }
    if (!reader->failed) {
        text_say(
            "%s: expected %s to be a whole number from 1 to %ju, as in a transformer's config.json",
            reader->path, key, (uintmax_t)most);
    }
    reader->failed = true;
    return 1;
}

static bool text_is(const json_t *config, const char *key, const char *text) {
    const char *value = json_string_value(json_object_get(config, key));
    return value != NULL && strcmp(value, text) == 0;
}

/* Exact for GPT-2 and Llama. Other decoders are counted as the one they resemble: as Llama if their
 * feed-forward layer is gated, which SiLU and Gemma's activation imply. */
static bool count_parameters(struct job *job, struct reader *reader) {
    const json_t *config = reader->config;
    job->layers = job->layers != 0 ? job->layers
                                   : number(reader, "num_hidden_layers", "n_layer", MOST_LAYERS, 0);
    job->width =
        job->width != 0 ? job->width : number(reader, "hidden_size", "n_embd", MOST_WIDTH, 0);
    job->heads = job->heads != 0 ? job->heads
                                 : number(reader, "num_attention_heads", "n_head", MOST_HEADS, 0);
    uint64_t width = job->width;
    uint64_t embedding = width * number(reader, "vocab_size", "vocab_size", 1 << 24, 0);
    uint64_t inner = number(reader, "intermediate_size", "n_inner", 1 << 22, 4 * width);
    uint64_t head_width =
        number(reader, "head_dim", "head_dim", MOST_WIDTH, MAX(width / job->heads, 1));
    uint64_t shared_heads =
        number(reader, "num_key_value_heads", "num_key_value_heads", MOST_HEADS, job->heads);
    uint64_t experts = number(reader, "num_local_experts", "num_experts", 1024, 1);
    inner = experts > 1
                ? number(reader, "moe_intermediate_size", "moe_intermediate_size", 1 << 22, inner)
                : inner;
    bool gated = text_is(config, "hidden_act", "silu") ||
                 text_is(config, "hidden_activation", "gelu_pytorch_tanh");
    const json_t *tied = json_object_get(config, "tie_word_embeddings");
    uint64_t attention = 2 * width * head_width * (job->heads + shared_heads);
    job->layer_parameters = attention + (experts > 1 ? experts * width : 0) +
                            (gated ? experts * 3 * width * inner + 2 * width
                                   : experts * (2 * width * inner + inner) + 9 * width);
    uint64_t positions = json_object_get(config, "n_positions") != NULL
                             ? number(reader, "n_positions", "n_positions", MOST_SEQUENCE, 0)
                             : 0;
    uint64_t outside = embedding * ((tied != NULL ? json_is_true(tied) : !gated) ? 1 : 2) +
                       (positions + (gated ? 1 : 2)) * width;
    job->parameters =
        job->parameters != 0 ? job->parameters : job->layers * job->layer_parameters + outside;
    job->largest_layer =
        job->largest_layer != 0 ? job->largest_layer : MAX(job->layer_parameters, embedding);
    return !reader->failed;
}

bool job_read_config(struct job *job, const char *path) {
    json_t *config = json_file_read(path, "config.json", MIB);
    bool read =
        config != NULL && count_parameters(job, &(struct reader){.path = path, .config = config});
    json_decref(config);
    return read;
}
