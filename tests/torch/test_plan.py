"""Compares `memshim plan` with Transformers' own parameter counts and with simulated runs."""

import json
import subprocess

import diffusers
import peft
import pytest
import torch
import transformers
from conftest import MEMSHIM, ROOT

CAUSAL = """llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next gemma gemma2
gemma3_text phi phi3 deepseek_v2 deepseek_v3 gpt2 gpt_neox gptj gpt_bigcode gpt_oss opt bloom falcon
starcoder2 olmo olmo2 olmo3 olmoe granite cohere cohere2 glm glm4 glm4_moe smollm3 stablelm
llama4_text nemotron_h"""
WITH_IMAGES = """gemma3 llava llama4 mistral3 qwen2_vl qwen2_5_vl qwen3_vl qwen3_vl_moe qwen3_5
qwen3_5_moe"""
FAMILIES = {
    **dict.fromkeys(CAUSAL.split(), "AutoModelForCausalLM"),
    **dict.fromkeys(WITH_IMAGES.split(), "AutoModelForImageTextToText"),
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "distilbert"), "AutoModel"),
    **dict.fromkeys(("t5", "bart", "mbart", "whisper"), "AutoModel"),
}
TINY = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 500}
QWEN = transformers.Qwen2Config(
    num_hidden_layers=28,
    hidden_size=1536,
    intermediate_size=8960,
    num_attention_heads=12,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)
LLAMA = transformers.LlamaConfig(
    num_hidden_layers=40, hidden_size=5120, intermediate_size=13824, num_attention_heads=40
)


def plan(*arguments):
    command = [MEMSHIM, "plan", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout), done.stderr


def own_count(config, factory="AutoModelForCausalLM"):
    with torch.device("meta"):
        return getattr(transformers, factory).from_config(config).num_parameters()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_count_is_that_of_transformers(tmp_path, family):
    config = transformers.AutoConfig.for_model(family)
    config.save_pretrained(tmp_path)
    found, said = plan(tmp_path)
    assert found["parameters"] == pytest.approx(own_count(config, FAMILIES[family]), rel=0.02)
    assert (found["parameters_from"], said) == ("sizes", "")


def test_a_nested_config_may_leave_out_its_familys_defaults(tmp_path):
    sizes = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34}
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "gemma3", "text_config": sizes})
    )
    counted = own_count(transformers.AutoConfig.for_model(**sizes))
    assert plan(tmp_path)[0]["parameters"] == pytest.approx(counted, rel=0.001)


@pytest.mark.parametrize("shard_size", ["1GB", "100KB"])
def test_weights_give_the_exact_count_of_any_model(tmp_path, shard_size):
    model = transformers.MambaForCausalLM(transformers.MambaConfig(**TINY))
    model.save_pretrained(tmp_path, max_shard_size=shard_size)
    found, said = plan(tmp_path)
    assert (found["parameters"], found["parameters_from"]) == (model.num_parameters(), "weights")
    assert said == ""


def test_an_index_serves_before_the_weights_are_there_and_else_it_is_a_guess(tmp_path):
    model = transformers.NemotronForCausalLM(
        transformers.NemotronConfig(**TINY, num_key_value_heads=2)
    )
    model.save_pretrained(tmp_path, max_shard_size="1MB")
    next(tmp_path.glob("*.safetensors")).unlink()
    assert plan(tmp_path)[0]["parameters"] == model.num_parameters()
    (tmp_path / "model.safetensors.index.json").unlink()
    found, said = plan(tmp_path)
    assert found["parameters_from"] == "guess" and 'a guess: the model_type "nemotron"' in said


@pytest.mark.parametrize("targets", [["q_proj", "v_proj"], "all-linear"])
def test_an_adapter_is_counted_with_its_base_as_peft_counts_it(tmp_path, targets):
    config = transformers.LlamaConfig(**TINY, intermediate_size=96)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "base")
    base = transformers.LlamaForCausalLM.from_pretrained(tmp_path / "base")
    model = peft.get_peft_model(base, peft.LoraConfig(r=4, target_modules=targets))
    model.save_pretrained(tmp_path / "adapter")
    trained, everything = model.get_nb_trainable_parameters()
    from_weights, _ = plan(tmp_path / "adapter")
    (tmp_path / "adapter/adapter_model.safetensors").unlink()
    from_config, _ = plan(tmp_path / "adapter")
    for found in from_weights, from_config:
        assert (found["trained_parameters"], found["parameters"]) == (trained, everything - trained)


def test_a_pipeline_is_counted_as_diffusers_counts_it(tmp_path):
    unet = diffusers.UNet2DModel(
        block_out_channels=(32, 32),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    vqvae = diffusers.VQModel()
    pipeline = diffusers.LDMPipeline(vqvae, unet, diffusers.DDIMScheduler())
    pipeline.save_pretrained(tmp_path, variant="fp16", max_shard_size="500KB")
    found, said = plan(tmp_path)
    counts = {"unet": unet.num_parameters(), "vqvae": vqvae.num_parameters()}
    assert {part["name"]: part["parameters"] for part in found["components"]} == counts
    assert (found["parameters"], found["notes"], said) == (sum(counts.values()), [], "")
    assert found["trained_parameters"] == counts["unet"]
    lora = peft.LoraConfig(r=4, target_modules=["to_q", "to_k", "to_v", "to_out.0"])
    peft.inject_adapter_in_model(lora, unet)
    found, _ = plan(tmp_path, "--lora", 4, "--lora-targets", "attention")
    assert found["trained_parameters"] == unet.num_parameters(only_trainable=True)


@pytest.mark.parametrize(
    ("job", "config", "flags"),
    [
        ("trainer", QWEN, "--batch 2 --precision bf16-mixed --optimizer adamw"),
        ("accumulation", QWEN, "--batch 2 --precision autocast --accumulate 4"),
        ("lora", LLAMA, "--batch 4 --precision bf16 --lora 16 --recompute full"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_the_peak_and_the_offload_are_those_of_a_run(simulate, tmp_path, job, config, flags):
    config.save_pretrained(tmp_path)
    found, _ = plan(tmp_path, "--sequence", 1024, "--memory", "24GiB", *flags.split())
    limit = {"MEMSHIM_HOST_LIMIT": found["host_bytes"], "MEMSHIM_CGROUP": "ignore"}
    run = simulate(ROOT / "tools/bench/library_jobs.py", job, SIMGPU_DATA=0, **limit)
    report = run.report()
    assert found["peak_bytes"] == pytest.approx(run.result()["peak_tensor_bytes"], rel=0.15)
    for role in ("parameter_bytes", "gradient_bytes", "optimizer_bytes"):
        assert found["roles"][role] == pytest.approx(report["roles"][role], rel=0.02)
    assert report["steps"]["steady_seconds"] == pytest.approx(
        run.result()["step_ns"] / 1e9, rel=0.05
    )
    assert report["layer_count"] == config.num_hidden_layers
