#include "tools/memshim/plan/model/families.h"
#include "core/options/options.h"

#define JSON(...) #__VA_ARGS__

// clang-format off
static const struct family families[] = {
    {"llama", GATED,
     JSON({"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
           "num_attention_heads": 32, "vocab_size": 32000})},
    {"mistral", GATED,
     JSON({"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
           "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 32000})},
    {"gemma2, gemma3_text", GATED | TIED,
     JSON({"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "head_dim": 256,
           "num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 262208})},
    {"gemma", GATED | TIED, JSON({"head_dim": 256})},
    {"cohere, cohere2, smollm3", GATED | TIED, NULL},
    {"mixtral, qwen2, qwen2_moe, qwen3, qwen3_moe, phi3, olmo, olmo2, olmo3, olmoe, granite, glm, "
     "glm4, glm4_moe, gpt_oss, stablelm, deepseek_v2, deepseek_v3, kimi_k2, qwen2_vl, "
     "qwen2_vl_text, qwen2_5_vl, qwen2_5_vl_text, qwen3_vl_text, qwen3_vl_moe_text", GATED, NULL},
    {"qwen3_next, qwen3_5_text, qwen3_5_moe_text", GATED | GATED_QUERY, NULL},
    {"llama4_text", GATED | SHARED_EXPERT, NULL},
    {"gpt2, opt, bart, mbart, whisper", TIED | BIASED | POSITIONS, NULL},
    {"gpt_bigcode", TIED | BIASED | POSITIONS | MULTI_QUERY, NULL},
    {"bloom, starcoder2", TIED | BIASED, NULL},
    {"falcon", TIED | MULTI_QUERY, NULL},
    {"gpt_neox, gptj, phi", BIASED, NULL},
    {"bert, roberta, xlm-roberta, distilbert", TIED | BIASED | POSITIONS | ENCODER, NULL},
    {"t5", TIED, NULL},
    {"nemotron_h", 0, NULL},
};
// clang-format on

const struct family *families_find(const char *type) {
    for (size_t i = 0; type != NULL && i < COUNT(families); i++) {
        if (options_find_choice(families[i].types, type) >= 0) {
            return &families[i];
        }
    }
    return NULL;
}
