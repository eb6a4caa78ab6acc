/* Tests of `memshim plan`, mostly against published figures. */
#include "tests/process/shell.h"

#include <math.h>
#include <stdio.h>

TestSuite(plan, .init = shell_enter, .fini = shell_leave);

static void plan(const char *flags) {
    char command[512];
    snprintf(command, sizeof command, "memshim plan --json %s >p.json", flags);
    EXPECT_STATUS(command, 0);
}

static double entry(const char *section, const char *list, size_t index, const char *name) {
    const json_t *field =
        json_object_get(json_array_get(report_field("p.json", section, list), index), name);
    cr_assert(json_is_number(field), "%s[%zu].%s", list, index, name);
    return json_number_value(field);
}

static double figure(const char *section, const char *name) {
    return json_number_value(report_field("p.json", section, name));
}

/* The expected figures are Table 1 of Rajbhandari et al. 2020, in units of 10^9 bytes. Each may be
 * off by one in its last digit. */
Test(plan, reproduces_the_zero_papers_table) {
    static const struct {
        const char *flags;
        double stages[3], units[3];
    } rows[] = {
        {"--params 7.5e9 --gpus 1", {120, 120, 120}, {1, 1, 1}},
        {"--params 7.5B --gpus 4", {52.5, 41.3, 30}, {0.1, 0.1, 1}},
        {"--params=7500m --gpus=64", {31.4, 16.6, 1.88}, {0.1, 0.1, 0.01}},
        {"--params 128B --gpus 1", {2048, 2048, 2048}, {1, 1, 1}},
        {"--params 128B --gpus 4", {896, 704, 512}, {1, 1, 1}},
        {"--params 128B --gpus 64", {536, 284, 32}, {1, 1, 1}},
        {"--params 1T --gpus 1", {16000, 16000, 16000}, {1, 1, 1}},
        {"--params 1T --gpus 4", {7000, 5500, 4000}, {1, 1, 1}},
        {"--params 1T --gpus 64", {4187, 2218, 250}, {1, 1, 1}},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        plan(rows[i].flags);
        for (size_t stage = 1; stage <= 3; stage++) {
            double bytes = entry("zero", "stages", stage, "bytes_per_device");
            cr_assert_leq(fabs(bytes / 1e9 - rows[i].stages[stage - 1]), rows[i].units[stage - 1],
                          "%s", rows[i].flags);
            cr_assert_eq(bytes + entry("zero", "stages", stage, "total_memory_saved"),
                         entry("zero", "stages", 0, "bytes_per_device"));
        }
    }
    cr_assert_eq(entry("zero", "stages", 2, "traffic_bytes"), 2 * 2e12);
    cr_assert_eq(entry("zero", "stages", 3, "traffic_bytes"), 3 * 2e12);
}

Test(plan, reproduces_deepspeeds_estimator) {
    static const double device_gib[] = {11.28, 5.31, 6.09, 0.78, 0.12};
    static const double host_gib[] = {0, 127.45, 0, 63.72, 71.69};
    plan("--count deepspeed --params 2851e6 --largest-layer 32e6 --gpus 8");
    for (size_t i = 0; i < COUNT(device_gib); i++) {
        cr_assert_leq(fabs(entry(NULL, "deepspeed", i, "bytes_per_device") / GIB - device_gib[i]),
                      0.01);
        cr_assert(host_gib[i] == 0 ||
                  fabs(entry(NULL, "deepspeed", i, "host_bytes") / GIB - host_gib[i]) <= 0.01);
    }
}

/* Korthikanti et al. 2022 give a layer's activations as a multiple of sequence x batch x width
 * bytes. For GPT-3 the multiple is 80 for the attention scores and 34 for the rest. */
Test(plan, reproduces_gpt_3s_activations) {
    const double sbh = 2048.0 * 12288 * 96;
    plan("--layers 96 --width 12288 --heads 96 --sequence 2048 --recompute none");
    cr_assert_eq(figure("roles", "activation_bytes"), 114 * sbh);
    plan("--layers 96 --width 12288 --sequence 2048");
    cr_assert_eq(figure("roles", "activation_bytes"), 34 * sbh, "a saving of 70%%");
    cr_assert_eq(figure(NULL, "checkpointed_activation_bytes"), (2 * 34 + 48 * 2) * sbh / 96);
    plan("--layers 96 --width 12288 --sequence 2048 --recompute full");
    cr_assert_eq(figure("roles", "activation_bytes"), 2 * sbh);
}

Test(plan, partitions_cover_every_layer_and_parameter_once) {
    plan("--params 1000000007 --layers 10 --gpus 3");
    double parameters = 0;
    double next_layer = 0;
    for (size_t device = 0; device < 3; device++) {
        cr_assert_eq(entry(NULL, "partitions", device, "first_layer"), next_layer);
        next_layer = entry(NULL, "partitions", device, "last_layer") + 1;
        parameters += entry(NULL, "partitions", device, "parameters");
    }
    cr_assert(next_layer == 10 && parameters == 1000000007);
}

Test(plan, says_what_fits_and_by_how_much_the_rest_does_not) {
    plan("--params 7.5B --gpus 4 --memory 45GB");
    cr_assert_eq(figure("zero", "smallest_fitting_stage"), 2);
    cr_assert_eq(figure("zero", "fewest_fitting_gpus"), 3);
    EXPECT_STATUS("memshim plan --layers 8 --width 1024 --sequence 1024 --batch 9 --memory 4GiB",
                  0);
    EXPECT_OUTPUT("The largest batch that fits on each: 9.");
    EXPECT_STATUS("memshim plan --layers 8 --width 1024 --sequence 1024 --batch 10 --memory 4GiB",
                  1);
    EXPECT_OUTPUT("needs 160.0 MiB more than 4.0 GiB");
}

/* The expected parameter counts are those of the models that Transformers builds from these
 * configs. */
Test(plan, reads_hugging_face_configs_however_they_were_saved) {
    EXPECT_STATUS(
        "printf "
        "'\\357\\273\\277{\"vocab_size\":50257,\"new\":[{}],\\r\\n\"n_layer\":12,\"n_inner\":null,"
        "\"n_embd\":768,\"n_head\":12,\"n_positions\":1024}\\r\\n' >gpt2.json; "
        "echo "
        "'{\"hidden_act\":\"silu\",\"hidden_size\":4096,\"intermediate_size\":14336,\"num_"
        "attention_heads\":32,"
        "\"num_hidden_layers\":32,\"num_key_value_heads\":8,\"vocab_size\":128256}' >llama.json",
        0);
    plan("--config gpt2.json");
    cr_assert_eq(figure(NULL, "parameters"), 124439808);
    plan("--config llama.json");
    cr_assert_eq(figure(NULL, "parameters"), 8030261248);
}

Test(plan, reads_a_config_with_the_numbers_that_only_python_writes) {
    EXPECT_STATUS(
        "echo '{\"limit\":[-Infinity,Infinity],\"x\":NaN,\"name\":\"NaN\\\"\",\"n_layer\":12,'"
        "'\"vocab_size\":50257,\"n_embd\":768,\"n_head\":12,\"n_positions\":1024}' >c.json",
        0);
    plan("--config c.json");
    cr_assert_eq(figure(NULL, "parameters"), 124439808);
}

#define LLAMA_1B                                                                               \
    "echo "                                                                                    \
    "'{\"model_type\":\"llama\",\"hidden_size\":2048,\"intermediate_size\":8192,\"num_hidden_" \
    "layers\":16,"                                                                             \
    "\"num_key_value_heads\":8,\"vocab_size\":128256,\"tie_word_embeddings\":true}' >config.json"

Test(plan, counts_the_logits_and_says_what_would_be_offloaded) {
    EXPECT_STATUS(LLAMA_1B "; memshim plan . --sequence 2048 --batch 8 --memory 24GiB --precision "
                           "fp16 --optimizer AdamW --json >p.json",
                  1);
    cr_assert_eq(figure(NULL, "parameters"), 1235814400);
    cr_assert_eq(figure("roles", "logit_bytes"), 12.0 * 8 * 2048 * 128256);
    cr_assert_gt(figure(NULL, "offloaded_bytes"), figure(NULL, "peak_bytes") - 24 * GIB);
    cr_assert_gt(figure(NULL, "host_bytes"), figure(NULL, "offloaded_bytes"));
    cr_assert_eq(figure(NULL, "largest_batch"), 1);
}

Test(plan, counts_inference_adapters_and_fewer_bits) {
    EXPECT_STATUS(LLAMA_1B, 0);
    plan(". --inference --sequence 1000 --batch 3 --precision bf16");
    cr_assert_eq(figure("roles", "parameter_bytes"), 2 * 1235814400.0);
    cr_assert_eq(figure("roles", "gradient_bytes") + figure("roles", "optimizer_bytes"), 0);
    cr_assert_eq(figure("roles", "activation_bytes"), 3.0 * 1000 * 16 * 2 * 512 * 2, "the cache");
    plan(". --lora 8 --quantize nf4 --precision bf16");
    cr_assert_eq(figure(NULL, "trained_parameters"), 8 * 16 * (2 * 2048 + 2048 + 512));
    cr_assert_float_eq(figure("roles", "parameter_bytes"), 1.076e9, 1e6);
    plan("--params 256e6 --precision fp32 --optimizer adamw_bnb_8bit");
    cr_assert_eq(figure("roles", "optimizer_bytes"), 2 * 260e6);
}

Test(plan, bad_input_gets_one_line_with_the_cause) {
    static const char *const cases[][2] = {
        {"memshim plan", "needs --params"},
        {"memshim plan --params lots", "--params lots is not valid"},
        {"memshim plan --params 1B --gpus 0", "--gpus 0 is not valid"},
        {"memshim plan --params 1B --gpus 2.5", "--gpus 2.5 is not valid"},
        {"memshim plan --params 1B --precision fp8", "expected mixed, fp32, bf16"},
        {"memshim plan --params 1B --sequence 10", "needs --layers"},
        {"memshim plan --params", "--params is not a flag of plan with its value"},
        {"memshim plan --config gone.json", "cannot read gone.json: No such file"},
        {"printf '{\"n_layer\": 1' >c.json; memshim plan --config c.json",
         "c.json is not whole JSON"},
        {"echo '[1]' >c.json; memshim plan --config c.json", "c.json is not a config.json"},
        {"memshim plan --params 1B --quantize 4bit", "needs --lora or --inference"},
        {"memshim plan --params 1B --lora 8", "--lora needs a model"},
        {"mkdir empty; memshim plan empty", "empty has neither a config.json nor"},
        {"echo version https >m.safetensors; memshim plan .",
         "m.safetensors has no whole safetensors"},
        {"memshim plan --config /dev/zero", "/dev/zero: it is over 64 MiB"},
    };
    expect_usage_errors(cases, COUNT(cases));
}
