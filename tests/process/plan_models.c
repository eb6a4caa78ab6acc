/* Tests of `memshim plan` on the layouts in which models are stored on disk. The safetensors files
 * here have headers but no data. */
#include "tests/process/shell.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void enter(void) {
    shell_enter();
    unsetenv("HF_HUB_CACHE");
    unsetenv("HUGGINGFACE_HUB_CACHE");
    setenv("HF_HOME", "home", 1);
}

TestSuite(plan_models, .init = enter, .fini = shell_leave);

#define JSON(...) #__VA_ARGS__

// clang-format off
/* The fields of Qwen3-8B's config.json, without the enclosing braces. */
#define QWEN JSON("model_type": "qwen3", "hidden_size": 4096, "intermediate_size": 12288,          \
                  "num_hidden_layers": 36, "head_dim": 128, "num_attention_heads": 32,             \
                  "num_key_value_heads": 8, "vocab_size": 151936, "dtype": "bfloat16")
#define UNKNOWN JSON("model_type": "novel", "hidden_size": 4096, "num_hidden_layers": 88,          \
                     "num_attention_heads": 32, "vocab_size": 131072, "dtype": "bfloat16",         \
                     "n_routed_experts": 512, "moe_intermediate_size": 2688)
// clang-format on
#define HEAD (151936.0 * 4096)
#define ATTENTION (36.0 * 4096 * (2 * 4096 + 2 * 1024))
#define FEED_FORWARD (36.0 * 3 * 4096 * 12288)
#define NORMS (73.0 * 4096)
#define QWEN_PARAMETERS (2 * HEAD + ATTENTION + FEED_FORWARD + NORMS)

static FILE *create(const char *path) {
    char command[512];
    snprintf(command, sizeof command, "mkdir -p \"$(dirname '%s')\"", path);
    EXPECT_STATUS(command, 0);
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file, "%s", path);
    return file;
}

__attribute__((format(printf, 2, 3))) static void put(const char *path, const char *format, ...) {
    FILE *file = create(path);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

/* Writes a safetensors header. `tensors` has three words for each tensor: its name, dtype and
 * shape, as in "a.weight BF16 [4,8]". */
static void put_weights(const char *path, const char *tensors) {
    char header[2048] = "{\"__metadata__\":{\"format\":\"pt\"}";
    char name[128];
    char type[16];
    char shape[64];
    for (int used = 0; sscanf(tensors, "%127s %15s %63s%n", name, type, shape, &used) == 3;
         tensors += used) {
        snprintf(header + strlen(header), sizeof header - strlen(header),
                 ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s}", name, type, shape);
    }
    uint64_t length = htole64(strlen(header) + 1);
    FILE *file = create(path);
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%s}", header);
    fclose(file);
}

static void put_index(double parameters, double bytes) {
    put("m/model.safetensors.index.json",
        "{\"metadata\":{\"total_parameters\":%.0f,\"total_size\":%.0f},"
        "\"weight_map\":{\"a.weight\":\"model-00001-of-00001.safetensors\"}}",
        parameters, bytes);
}

/* Runs `memshim plan`, and leaves its JSON both in p.json and in `output`. */
static void plan(const char *arguments) {
    char command[512];
    snprintf(command, sizeof command, "memshim plan %s --json >p.json && cat p.json", arguments);
    EXPECT_STATUS(command, 0);
}

static double number(const char *section, const char *name) {
    const json_t *field = report_field("p.json", section, name);
    cr_assert(json_is_number(field), "no %s in %s", name, output);
    return json_number_value(field);
}

static const char *text(const char *section, const char *name) {
    return json_string_value(report_field("p.json", section, name)) ?: "null";
}

static void expect_count(double parameters, const char *source) {
    cr_assert_eq(number(NULL, "parameters"), parameters, "not %.0f: %s", parameters, output);
    cr_assert_str_eq(text(NULL, "parameters_from"), source, "%s", output);
}

static void expect_bytes(double bytes) {
    cr_assert_float_eq(number("roles", "parameter_bytes"), bytes, 1, "not %.0f: %s", bytes, output);
}

/* Each row stores a quantised matrix of 512 outputs and 256 inputs. The test adds an embedding and
 * a bias that are not quantised. */
Test(plan_models, counts_packed_weights_from_their_headers_alone) {
    static const struct {
        const char *format, *tensors;
        double bytes;
    } rows[] = {
        {"fp8", "a.weight F8_E4M3 [512,256] a.weight_scale_inv F32 [4,2]", 131072 + 32},
        {"awq", "a.qweight I32 [256,64] a.qzeros I32 [2,64] a.scales F16 [2,512]",
         65536 + 512 + 2048},
        {"gptq",
         "a.qweight I32 [24,512] a.qzeros I32 [2,48] a.scales F16 [2,512] a.g_idx I32 [256]",
         49152 + 384 + 2048 + 1024},
        {"bitsandbytes",
         "a.weight U8 [65536,1] a.weight.absmax F32 [2048] a.weight.quant_map F32 [16] "
         "a.weight.quant_state.bitsandbytes__nf4 U8 [80]",
         65536 + 8192 + 64 + 80},
        {"bitsandbytes", "a.weight BF16 [32768,1] a.weight.absmax U8 [2048]", 65536 + 2048},
        {"int8", "a.weight I8 [512,256] a.SCB F32 [512] a.weight_format U8 []", 131072 + 2049},
        {"nvfp4",
         "a.weight U8 [512,128] a.weight_scale F8_E4M3 [512,16] a.weight_scale_2 F32 [] "
         "a.input_scale F32 [] attention.k_scale F32 []",
         65536 + 8192 + 8},
        {"nvfp4", "a.weight_packed U8 [512,128] a.weight_scale F8_E4M3 [512,16]", 65536 + 8192},
        {"mxfp4", "a.down_proj_blocks U8 [2,256,8,16] a.down_proj_scales U8 [2,256,8]",
         65536 + 4096},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char tensors[512];
        snprintf(tensors, sizeof tensors, "%s embed.weight BF16 [100,256] a.bias BF16 [512]",
                 rows[i].tensors);
        put_weights("model.safetensors", tensors);
        plan(". --inference");
        expect_count(512 * 256 + 25600 + 512, "weights");
        expect_bytes(rows[i].bytes + 2 * (25600 + 512));
        cr_assert_str_eq(text("quantization", "format"), rows[i].format);
    }
}

Test(plan_models, takes_the_bits_from_the_config_where_the_headers_do_not_show_them) {
    put_weights("model-00001-of-00002.safetensors",
                "l.0.attn.weight_packed I32 [512,64] l.0.mlp.weight_packed I32 [512,32]");
    put_weights("model-00002-of-00002.safetensors", "l.0.mlp.weight_scale BF16 [512,2]");
    plan(". --inference");
    cr_assert_str_eq(text(NULL, "parameters_from"), "guess");
    expect_bytes(131072 + 65536 + 2048);
    put("config.json", "%s",
        "{\"quantization_config\":{\"quant_method\":\"compressed-tensors\",\"config_groups\":{"
        "\"a\":{\"targets\":[\"re:^l\\\\.(?:0|1)\\\\.attn\\\\Z\"],\"weights\":{\"num_bits\":8}},"
        "\"b\":{\"targets\":[\"re:l\\\\.\\\\d+\\\\.mlp\"],\"weights\":{\"num_bits\":4}}}}}");
    plan(". --inference");
    expect_count(2 * 512 * 256, "weights");
    expect_bytes(131072 + 65536 + 2048);
}

Test(plan_models, a_config_alone_gives_the_stored_width) {
    // clang-format off
    static const struct {
        const char *scheme;
        double attention, feed_forward, head;
    } rows[] = {
        {JSON({"quant_method": "fp8"}), 1, 1, 2},
        {JSON({"quant_method": "awq", "bits": 4, "group_size": 128}),
         0.5 + 2.5 / 128, 0.5 + 2.5 / 128, 2},
        {JSON({"quant_method": "gptq", "bits": 8, "group_size": -1, "lm_head": true,
               "dynamic": {"-:.*attn.*": {}}}), 2, 1, 1},
        {JSON({"quant_method": "bitsandbytes", "load_in_4bit": true,
               "llm_int8_skip_modules": ["self_attn"]}), 2, 0.5625, 2},
        {JSON({"quant_method": "modelopt", "quant_algo": "NVFP4",
               "ignore": ["model.layers.*.self_attn*", "lm_head"]}), 2, 0.5625, 2},
        {JSON({"quant_method": "compressed-tensors", "ignore": ["re:.*mlp.*"], "config_groups":
               {"a": {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 32}}}}),
         0.5625, 2, 2},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT(rows); i++) {
        put("config.json", "{" QWEN ",\"quantization_config\":%s}", rows[i].scheme);
        plan(". --inference");
        expect_count(QWEN_PARAMETERS, "sizes");
        expect_bytes(rows[i].attention * ATTENTION + rows[i].feed_forward * FEED_FORWARD +
                     rows[i].head * HEAD + 2 * (HEAD + NORMS));
    }
}

Test(plan_models, the_stored_width_holds_unless_a_flag_or_training_changes_it) {
    put("config.json", "{" QWEN "}");
    put("hf_quant_config.json", "{\"quantization\":{\"quant_algo\":\"FP8\"}}");
    plan(". --lora 8");
    expect_bytes(2 * QWEN_PARAMETERS - ATTENTION - FEED_FORWARD +
                 4 * number(NULL, "trained_parameters"));
    plan(". --inference --quantize none");
    expect_bytes(2 * QWEN_PARAMETERS);
    plan(".");
    expect_bytes(2 * QWEN_PARAMETERS);
    EXPECT_OUTPUT("quantised weights cannot be trained");
}

Test(plan_models, an_unknown_quantisation_is_a_guess_until_an_index_gives_the_size) {
    put("m/config.json", "{" QWEN ",\"quantization_config\":{\"quant_method\":\"novel\"}}");
    EXPECT_STATUS("memshim plan m --inference", 0);
    EXPECT_OUTPUT("The size of the weights is a guess");
    put_index(0, 5e9);
    plan("m --inference");
    expect_bytes(5e9);
    cr_assert_str_eq(text("quantization", "bytes_from"), "index");
}

Test(plan_models, reads_a_config_that_lists_every_experts_matrices) {
    FILE *file = create("config.json");
    fputs("{" QWEN ",\"num_experts\":1024,\"moe_intermediate_size\":8,\"quantization_config\":{"
          "\"quant_method\":\"modelopt\",\"quantized_layers\":{",
          file);
    for (int i = 0; i < 36 * 1024; i++) {
        fprintf(file, "%s\"model.layers.%d.mlp.experts.%d.down_proj\":{\"quant_algo\":\"%s\"}\n",
                i > 0 ? "," : "", i / 1024, i % 1024, i / 1024 < 6 ? "FP8" : "NVFP4");
    }
    fputs("}}}", file);
    cr_assert_gt(ftell(file), 2 * (long)MIB);
    fclose(file);
    plan(". --inference");
    cr_assert_eq(number("quantization", "bytes"), (6 + 30 * 0.5625) * 1024 * 3 * 4096 * 8);
}

Test(plan_models, believes_an_index_only_where_something_bears_it_out) {
    const double tied = QWEN_PARAMETERS - HEAD;
    const struct {
        const char *config;
        double claimed, bytes, parameters;
        const char *source, *words;
    } rows[] = {
        {QWEN, 8.2e9, 16.4e9, 8.2e9, "weights", "\"notes\": []"},
        {QWEN ",\"tie_word_embeddings\":true", tied + HEAD, 2 * tied, tied, "weights",
         "head twice"},
        {QWEN ",\"tie_word_embeddings\":true", tied + HEAD, 2 * (tied + HEAD), tied, "weights",
         "head twice"},
        {QWEN, 1e9, 2 * QWEN_PARAMETERS, QWEN_PARAMETERS, "sizes", "agrees with neither"},
        {QWEN, 0, 3e9, QWEN_PARAMETERS, "sizes", "does not suit"},
        {QWEN, 3e9, 6e9, 3e9, "weights", "may belong to another model"},
        {QWEN ",\"quantization_config\":{\"quant_method\":\"fp8\"}", 2e9, 2 * QWEN_PARAMETERS,
         QWEN_PARAMETERS, "sizes", "that of another checkpoint"},
        {UNKNOWN, 120e9, 240e9, 120e9, "weights", "\"guess\": null"},
        {UNKNOWN, 0, 240e9, 120e9, "guess", "total_size divided by 2"},
        {UNKNOWN, 900e9, 240e9, 120e9, "guess", "disagree"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        put("m/config.json", "{%s}", rows[i].config);
        put_index(rows[i].claimed, rows[i].bytes);
        plan("m --inference");
        expect_count(rows[i].parameters, rows[i].source);
        EXPECT_OUTPUT(rows[i].words);
    }
}

Test(plan_models, the_headers_outrank_the_index) {
    put("m/config.json", "{\"tie_word_embeddings\":true}");
    put_weights("m/model-00001-of-00001.safetensors",
                "model.embed_tokens.weight BF16 [100,8] lm_head.weight BF16 [100,8] b BF16 [8]");
    put_index(5000, 10000);
    plan("m");
    expect_count(808, "weights");
    EXPECT_OUTPUT("The files lack 1 of the tensors");
    EXPECT_OUTPUT("gives 5000 as total_parameters, but the files hold 808");
    EXPECT_OUTPUT("a total_size of 9.8 KiB, but the files hold 3.1 KiB");
    EXPECT_STATUS("cd m && mv model-0* model.safetensors", 0);
    plan("m");
    expect_count(808, "weights");
}

#define REPOSITORY "home/hub/models--some--model"

Test(plan_models, finds_a_model_in_the_hubs_cache) {
    put_weights(REPOSITORY "/blobs/0a", "w BF16 [1000]");
    put_weights(REPOSITORY "/snapshots/bb22/model.safetensors", "w BF16 [2000]");
    put_weights(REPOSITORY "/snapshots/bb22/part/model.safetensors", "w BF16 [3000]");
    plan("some/model");
    expect_count(2000, "weights");
    EXPECT_STATUS("cd " REPOSITORY "/snapshots && mkdir aa11 && "
                  "ln -s ../../blobs/0a aa11/model.safetensors",
                  0);
    EXPECT_STATUS("memshim plan some/model", 2);
    EXPECT_OUTPUT("has 2 snapshots");
    put(REPOSITORY "/refs/main", "aa11");
    put(REPOSITORY "/refs/old", "bb22\n");
    static const struct {
        const char *name;
        double parameters;
    } rows[] = {{"some/model", 1000},    {REPOSITORY, 1000},        {"some/model@old", 2000},
                {"some/model@bb", 2000}, {REPOSITORY "@old", 2000}, {"some/model/part@old", 3000}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        plan(rows[i].name);
        expect_count(rows[i].parameters, "weights");
    }
    EXPECT_STATUS("export HF_HOME=elsewhere HF_HUB_CACHE=home/hub; memshim plan some/model", 0);
    EXPECT_STATUS("mkdir .cache && mv home .cache/huggingface && unset HF_HOME && "
                  "export XDG_CACHE_HOME=.cache && memshim plan some/model && "
                  "unset XDG_CACHE_HOME && export HOME=\"$PWD\" && memshim plan some/model",
                  0);
}

static void put_pipeline(void) {
    put("p/model_index.json",
        "{\"_class_name\":\"P\",\"unet\":[\"diffusers\",\"U\"],\"vae\":[\"diffusers\",\"V\"],"
        "\"text_encoder\":[\"transformers\",\"T\"],\"safety_checker\":[null,null],"
        "\"scheduler\":[\"diffusers\",\"DDIMScheduler\"],\"force_zeros\":true}");
    put_weights("p/all-in-one.safetensors", "w F32 [99999]");
    put_weights("p/unet/diffusion_pytorch_model.safetensors", "a.to_q.weight F32 [10,100]");
    put_weights("p/unet/diffusion_pytorch_model.fp16.safetensors", "a.to_q.weight F16 [10,100]");
    put("p/vae/config.json", "{\"_class_name\":\"V\"}");
    put_weights("p/vae/diffusion_pytorch_model.fp16-00001-of-00002.safetensors", "a F16 [100]");
    put_weights("p/vae/diffusion_pytorch_model.fp16-00002-of-00002.safetensors", "b F16 [100]");
    put_weights("p/vae/diffusion_pytorch_model-00001-of-00002.safetensors", "a F32 [100]");
    put_weights("p/text_encoder/model.safetensors", "a.weight F8_E4M3 [50,100]");
}

Test(plan_models, counts_each_component_of_a_pipeline_once_and_trains_the_denoiser) {
    put_pipeline();
    plan("p --inference");
    expect_count(6200, "weights");
    expect_bytes(2 * 1200 + 5000);
    plan("p/model_index.json");
    cr_assert_eq(number(NULL, "trained_parameters"), 1000);
    cr_assert_eq(number("roles", "optimizer_bytes"), 12 * 1000);
    expect_bytes(2 * 6200);
    plan("p --lora 4");
    cr_assert_eq(number(NULL, "trained_parameters"), 4 * 110);
    put_weights("style.safetensors", "a.lora_A.weight F16 [2,100] a.lora_B.weight F16 [10,2]");
    plan("style.safetensors --base p");
    cr_assert_eq(number(NULL, "trained_parameters"), 220);
    EXPECT_STATUS("rm -r p/text_encoder", 0);
    plan("p");
    expect_count(1200, "guess");
    EXPECT_OUTPUT("text_encoder is left out");
    EXPECT_STATUS("truncate -s 8000 p/vae/diffusion_pytorch_model.bin; rm p/vae/*.safetensors", 0);
    plan("p");
    expect_count(1000 + 4000, "guess");
}

Test(plan_models, counts_an_adapter_with_its_base) {
    put(REPOSITORY "/snapshots/aa11/config.json", "{" QWEN "}");
    put("a/adapter_config.json", "{\"peft_type\":\"LORA\",\"r\":16,\"target_modules\":[\"q_proj\","
                                 "\"o_proj\"],\"base_model_name_or_path\":\"some/model\"}");
    plan("a");
    expect_count(QWEN_PARAMETERS, "sizes");
    cr_assert_eq(number(NULL, "trained_parameters"), 16 * 36 * (6 * 4096 + 2 * 1024));
    put_weights("a/adapter_model.safetensors",
                "q.lora_A.weight F32 [16,50] q.lora_B.weight F32 [50,16] "
                "e.base_layer.weight F32 [9,9]");
    plan("a");
    cr_assert_eq(number(NULL, "trained_parameters"), 1600);
    plan("a/adapter_model.safetensors --inference");
    cr_assert_eq(number(NULL, "trained_parameters"), 0);
    expect_bytes(2 * QWEN_PARAMETERS + 4 * 1600);
    plan("a --lora 8 --lora-targets qv");
    cr_assert_eq(number(NULL, "trained_parameters"), 8 * 36 * (3 * 4096 + 1024));
    put_weights("other/model.safetensors", "w BF16 [7000]");
    plan("a --base other");
    expect_count(7000, "weights");
}

Test(plan_models, the_longest_context_fits_and_one_more_token_does_not) {
    put("config.json", "{" QWEN ",\"max_position_embeddings\":40960}");
    plan(". --inference --memory 24GiB --batch 2");
    double longest = number(NULL, "longest_context");
    cr_assert(longest > 1000 && longest < 40960, "%.0f", longest);
    for (int more = 0; more <= 1; more++) {
        char command[128];
        snprintf(command, sizeof command,
                 "memshim plan . --inference --memory 24GiB --batch 2 --sequence %.0f",
                 longest + more);
        EXPECT_STATUS(command, more);
    }
    plan(". --inference --memory 80GiB");
    cr_assert_eq(number(NULL, "longest_context"), 40960);
    cr_assert_gt(number(NULL, "longest_context_in_memory"), 200000);
    put("config.json", "{" QWEN ",\"max_position_embeddings\":40960,\"rope_scaling\":{\"factor\":4,"
                       "\"rope_type\":\"yarn\",\"original_max_position_embeddings\":32768}}");
    EXPECT_STATUS("memshim plan . --inference --memory 80GiB", 0);
    EXPECT_OUTPUT("The longest context that fits, in a batch of 1: 131072 tokens.");
    EXPECT_STATUS("memshim plan . --inference --memory 8GiB", 1);
    EXPECT_OUTPUT("No context fits");
    plan(". --memory 200GiB");
    cr_assert(json_is_null(report_field("p.json", NULL, "longest_context")));
}

Test(plan_models, a_guess_is_marked_in_the_answer_with_a_remedy_that_works) {
    put("config.json", "{" UNKNOWN "}");
    EXPECT_STATUS("memshim plan . 2>/dev/null", 0);
    EXPECT_OUTPUT("billion parameters on 1 GPU (a guess)");
    EXPECT_OUTPUT("For the true count, give the model's folder");
    plan(".");
    cr_assert_not_null(strstr(text("guess", "reason"), "\"novel\""));
    cr_assert_not_null(strstr(text("guess", "remedy"), "--params"));
    plan(". --params 120B --sequence 100");
    expect_count(120e9, "sizes");
    EXPECT_OUTPUT("The activations are a guess");
}

/* The config is that of Nemotron 3 Super, whose model card gives 120 billion parameters. Only 8 of
 * its layers have a key-value cache. */
Test(plan_models, counts_layers_that_have_one_part_each) {
    // clang-format off
    put("config.json", "{\"hybrid_override_pattern\":\"%s\",%s}",
        "MEMEMEM*EMEMEMEM*EMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEM*EMEMEMEME",
        JSON("model_type": "nemotron_h", "hidden_size": 4096, "num_hidden_layers": 88,
             "num_attention_heads": 32, "num_key_value_heads": 2, "vocab_size": 131072,
             "n_routed_experts": 512, "moe_intermediate_size": 2688, "moe_latent_size": 1024,
             "moe_shared_expert_intermediate_size": 5376, "mamba_num_heads": 128));
    // clang-format on
    plan(". --inference --sequence 1000");
    cr_assert_float_eq(number(NULL, "parameters"), 120e9, 1e9);
    cr_assert_str_eq(text(NULL, "parameters_from"), "sizes");
    cr_assert_float_eq(number("roles", "activation_bytes"), 1000 * 8 * 2 * 256 * 2, 1);
}

Test(plan_models, bad_models_get_one_line_with_the_cause) {
    put_pipeline();
    put_weights("damaged.safetensors", "w BF16 [-1]");
    put(REPOSITORY "/snapshots/aa11/README.md", "Nothing else was fetched.");
    put("lost/adapter_config.json", "{\"r\":8,\"base_model_name_or_path\":\"gone/base\"}");
    put("self/adapter_config.json", "{\"r\":8,\"base_model_name_or_path\":\"self\"}");
    put("rank/adapter_config.json", "{\"r\":0.5}");
    put("ia3/adapter_config.json", "{\"peft_type\":\"IA3\"}");
    put("kind/config.json", "{" QWEN ",\"hybrid_override_pattern\":\"M?\"}");
    static const char *const cases[][2] = {
        {"memshim plan no/model", "no model of that name is in the Hugging Face cache at home/hub"},
        {"memshim plan some/model@v2", "no snapshot of the revision v2"},
        {"memshim plan some/model", "aa11 has neither a config.json nor"},
        {"memshim plan damaged.safetensors", "the tensor w has no valid dtype and shape"},
        {"touch m.gguf; memshim plan m.gguf", "m.gguf is in a format that plan does not read"},
        {"echo {} >m.safetensors.index.json; memshim plan m.safetensors.index.json", "weight_map"},
        {"memshim plan lost", "base model gone/base is neither a folder here nor in"},
        {"memshim plan self", "the base self is itself an adapter"},
        {"memshim plan rank", "expected r to be a whole number"},
        {"memshim plan ia3", "\"IA3\" and not LORA"},
        {"memshim plan kind", "layer 1 is of the kind \"?\""},
        {"memshim plan --base p", "--base needs an adapter"},
        {"memshim plan p --base p", "holds neither an adapter's weights"},
        {"memshim plan p --sequence 10", "which a pipeline does not give"},
        {"memshim plan p --count deepspeed", "only for training every weight"},
        {"rm p/unet/*; memshim plan p", "p/unet has no whole set of weights"},
        {"echo {} >p/model_index.json; memshim plan p", "names no component"},
    };
    expect_usage_errors(cases, COUNT(cases));
}
