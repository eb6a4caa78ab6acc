"""Tests that following each piece of the report's advice saves what the report predicted."""

import math
import re
import sys
from pathlib import Path

import pytest

MODELS = Path(__file__).with_name("models.py")
ADVISED = Path(__file__).with_name("advised.py")
FRAMEWORKS = Path(sys.prefix).with_name("frameworks") / "bin/python"


def advice_in(report):
    return {advice["id"]: advice for advice in report["recommendations"]}


def assert_saves(before, name, after, figure="peak_tensor_bytes"):
    saved = before["stats"][figure] - after["stats"][figure]
    assert saved == pytest.approx(advice_in(before)[name]["saved_bytes"], rel=0.25), name


def advice_said(run):
    """Return the ids of the advice that was printed on stderr, in order."""
    ids = {item["title"]: item["id"] for item in run.report(status=run.status)["recommendations"]}
    return [ids[title] for title in re.findall(r"^memshim: advice: (.*?)\. ", run.stderr, re.M)]


@pytest.fixture
def follow(simulate):
    """Give a function that runs a job of advised.py on a card of the given size, following the
    advice with the given ids."""

    def run(card, job, *ids, **keywords):
        variables = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": card, "MEMSHIM_HEADROOM": 0}
        return simulate(ADVISED, job, *ids, **variables, **keywords)

    return run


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


def test_sixteen_bits_are_not_offered_as_a_change_that_keeps_the_results(simulate):
    program = """import torch
layers = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(32)))
with torch.no_grad():
    for _ in range(8):
        layers(torch.zeros(64, 2048, device="cuda")).sum().item()"""
    run = simulate("-c", program, SIMGPU_DATA=0, SIMGPU_MEMORY="224MiB", MEMSHIM_HEADROOM=0)
    assert "precision" in advice_in(run.report())
    assert advice_said(run) == ["quantize"]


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
    # A block's activations are ten times the size of its input. So the peak is 10 + 6 inputs with
    # six segments, and 20 + 3 with three segments.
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
    # The suggested batch is not needlessly small: twice that batch does not fit.
    assert simulate(MODELS, variant, 2 * batch, MEMSHIM_MODE="off", **card).status == 1


def test_a_chunked_loss_saves_what_was_promised_and_a_batch_of_one_stays(follow):
    run = follow("2GiB", "long_context")
    assert advice_said(run) == ["chunked_loss"]
    before = run.report()
    assert 0 < before["compute"]["fitting_batch_scale"] < 1
    assert "batch_size" not in advice_in(before)
    after = follow("2GiB", "long_context", "chunked_loss").report()
    assert_saves(before, "chunked_loss", after)
    assert "chunked_loss" not in advice_in(after)
    saved = before["steps"]["steady_seconds"] - after["steps"]["steady_seconds"]
    assert saved == pytest.approx(advice_in(before)["chunked_loss"]["saved_seconds"], rel=0.25)


def test_a_job_that_dies_in_its_first_forward_pass_is_told_what_lets_it_run(follow):
    run = follow("512MiB", "long_context", MEMSHIM_HOST_LIMIT="256MiB")
    advice = advice_in(run.report(status=1))
    assert advice_said(run)[:3] == ["out_of_memory", "checkpointing", "chunked_loss"]
    assert "quantize" not in advice and "batch" not in advice["out_of_memory"]["change"]
    assert "would keep 1.2 GiB" in advice["checkpointing"]["evidence"]
    run = follow("512MiB", "long_context", "checkpointing", MEMSHIM_HOST_LIMIT="256MiB")
    assert run.status == 1 and advice_said(run)[:2] == ["out_of_memory", "chunked_loss"]
    both = "checkpointing", "chunked_loss"
    assert follow("512MiB", "long_context", *both, MEMSHIM_HOST_LIMIT="256MiB").status == 0


@pytest.mark.parametrize(
    ("limit", "suggested"),
    [("auto", ["80%"]), ("60%", ["80%"]), ("85%", []), ("1000GiB", ["2000GiB"])],
)
def test_a_suggested_host_limit_is_higher_than_the_one_that_was_set(simulate, limit, suggested):
    program = """import ctypes as c
cuda, context = c.CDLL("libcuda.so.1"), c.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(1 << 44))"""
    limits = {"MEMSHIM_HOST_LIMIT": limit, "MEMSHIM_CGROUP": "ignore"}
    run = simulate("-c", program, SIMGPU_DATA=0, **limits)
    assert advice_said(run) == ["out_of_memory"]
    change = advice_in(run.report())["out_of_memory"]["change"]
    assert re.findall(r"MEMSHIM_HOST_LIMIT=([\w%]+)", change) == suggested


def test_dropping_a_graph_saves_the_time_that_was_promised(follow):
    before = follow("1700MiB", "graph")
    advice = advice_in(before.report())
    assert advice_said(before) == ["graph"] and "overlap" not in advice
    assert all((item["saved_seconds"] or 0) < before.result() for item in advice.values())
    after = follow("1700MiB", "graph", "graph")
    saved = before.result() - after.result()
    assert saved == pytest.approx(advice["graph"]["saved_seconds"], rel=0.25)
    assert "graph" not in advice_in(after.report())


def test_an_average_a_reference_and_lora_each_save_what_was_promised(follow):
    run = follow("512MiB", "preference")
    before = run.report()
    # No single change makes the job fit. LoRA saves the most, but it changes what is trained.
    assert before["recommendations"][0]["priority"] == "medium"
    assert advice_said(run) == ["lora", "checkpointing"]
    followed = []
    for name in "average", "reference", "lora":
        followed.append(name)
        after = follow("512MiB", "preference", *followed).report()
        assert_saves(before, name, after)
        assert name not in advice_in(after)
        before = after


def test_tiling_and_quantising_a_pipeline_save_what_was_promised(follow):
    before = follow("256MiB", "pipeline", python=FRAMEWORKS).report()
    advice = advice_in(before)
    assert "batch_size" not in advice
    assert "PipelineQuantizationConfig" in advice["quantize"]["change"]
    after = follow("256MiB", "pipeline", "tiling", "quantize", python=FRAMEWORKS).report()
    weights = before["roles"]["parameter_bytes"] - after["roles"]["parameter_bytes"]
    rest = before["stats"]["peak_tensor_bytes"] - after["stats"]["peak_tensor_bytes"] - weights
    assert weights == pytest.approx(advice["quantize"]["saved_bytes"], rel=0.25)
    assert rest == pytest.approx(advice["tiling"]["saved_bytes"], rel=0.25)
