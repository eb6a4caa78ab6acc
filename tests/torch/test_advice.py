"""Each piece of advice is followed, and saves what it promised."""

import math
import re
from pathlib import Path

import pytest

MODELS = Path(__file__).with_name("models.py")


def advice_in(report):
    return {advice["id"]: advice for advice in report["recommendations"]}


def assert_saves(before, name, after, figure="peak_tensor_bytes"):
    saved = before["stats"][figure] - after["stats"][figure]
    assert saved == pytest.approx(advice_in(before)[name]["saved_bytes"], rel=0.25), name


def test_trainers_own_settings_save_what_was_promised(train):
    job = {"batch": 16, "steps": 3, "MEMSHIM_DEVICE_LIMIT": "2GiB"}
    before = train("trainer", arguments={"bf16": True}, **job).report()
    advice = advice_in(before)
    assert list(advice)[-1] == "zero"
    for name, setting, arguments, dtype in [
        (
            "checkpointing",
            "gradient_checkpointing=True",
            {"gradient_checkpointing": True},
            "float32",
        ),
        ("optimizer_8bit", 'optim="adamw_bnb_8bit"', {"optim": "adamw_bnb_8bit"}, "float32"),
        ("weights_16bit", "dtype=torch.bfloat16", {}, "bfloat16"),
    ]:
        assert setting in advice[name]["change"]
        after = train("trainer", arguments={"bf16": True, **arguments}, dtype=dtype, **job).report()
        assert_saves(before, name, after)
        assert name not in advice_in(after)
    change = advice["batch_size"]["change"]
    percent = int(re.match(r"Cut per_device_train_batch_size to (\d+)%", change)[1])
    assert re.findall(r"\d+", change) == [str(percent)]
    job.update(batch=job["batch"] * percent // 100, accumulation=math.ceil(100 / percent))
    assert_saves(before, "batch_size", train("trainer", arguments={"bf16": True}, **job).report())


def test_lightnings_precisions_save_what_was_promised(train):
    job = {"batch": 32, "steps": 3, "MEMSHIM_DEVICE_LIMIT": "4GiB"}
    before = train("lightning", **job).report()
    assert "accumulate_grad_batches" in advice_in(before)["batch_size"]["change"]
    for name, precision in [("precision", "bf16-mixed"), ("weights_16bit", "bf16-true")]:
        assert f'precision="{precision}"' in advice_in(before)[name]["change"]
        assert_saves(before, name, train("lightning", precision=precision, **job).report())


def test_quantising_frozen_weights_saves_what_was_promised(train):
    job = {"steps": 3, "MEMSHIM_DEVICE_LIMIT": "192MiB"}
    after = train("quantised_lora", **job).report()
    assert_saves(train("lora", **job).report(), "quantize", after)
    assert "quantize" not in advice_in(after)


def test_inference_is_not_told_to_shard(train):
    job = {"batch": 1, "MEMSHIM_DEVICE_LIMIT": "256MiB"}
    before = train("scoring", **job).report()
    assert before["zero"]["fewest_fitting_gpus"] > 1 and "zero" not in advice_in(before)
    assert "quantize" in advice_in(before)
    assert_saves(before, "precision", train("scoring", dtype="bfloat16", **job).report())


@pytest.mark.parametrize(
    ("name", "variant", "batch", "limit"),
    [("fused_optimizer", "fused_fp32", 1, "300MiB"), ("checkpointing", "checkpointed", 64, "2GiB")],
)
def test_a_plain_loops_advice_saves_what_was_promised(simulate, name, variant, batch, limit):
    card = {"SIMGPU_DATA": 0, "MEMSHIM_DEVICE_LIMIT": limit}
    before = simulate(MODELS, "adam", batch, **card).report()
    assert_saves(before, name, simulate(MODELS, variant, batch, **card).report())


def test_a_plain_loop_gets_checkpoint_segments_and_advice_on_precision(simulate):
    report = simulate(MODELS, "adam", 64, SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT="2GiB").report()
    # A block keeps ten times its input, so six segments keep 10 + 6 inputs, and three 20 + 3.
    assert report["checkpoint_layers"] == [0, 1, 2, 3, 4, 5] and "precision" in advice_in(report)


def test_expandable_segments_save_what_was_promised(simulate):
    program = "import torch\nfor size in range(64, 128, 8): torch.zeros(size << 18, device='cuda')"
    before = simulate("-c", program, SIMGPU_DATA=0).report()
    name, value = re.match(
        r"Set (\w+)=(\S+)\.", advice_in(before)["fragmentation"]["change"]
    ).groups()
    after = simulate("-c", program, SIMGPU_DATA=0, **{name: value}).report()
    assert_saves(before, "fragmentation", after, "peak_allocated_bytes")


@pytest.mark.parametrize("variant", ["adam", "fused"])
def test_following_the_batch_advice_makes_the_job_fit(simulate, variant):
    card = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "1GiB"}
    report = simulate(MODELS, variant, 64, **card).report()
    assert report["stats"]["bytes_to_host"] > 0
    percent = int(re.search(r"to (\d+)%", advice_in(report)["batch_size"]["change"])[1])
    batch = math.floor(64 * percent / 100)
    assert simulate(MODELS, variant, batch, MEMSHIM_MODE="off", **card).status == 0
    after = simulate(MODELS, variant, batch, **card).report()
    assert after["stats"]["bytes_to_host"] == 0
    assert_saves(report, "batch_size", after)
    # The advice is not needlessly timid.
    assert simulate(MODELS, variant, 2 * batch, MEMSHIM_MODE="off", **card).status == 1
