"""Tests of older PyTorch releases, each in a virtual environment of its own. `make test-versions`
runs this file."""

import os
import sys
from pathlib import Path

import pytest

from tests.torch.conftest import ROOT, simulate  # noqa: F401

RELEASES = os.environ["TEST_RELEASES"].split()
LAUNCHED = Path(os.environ["TEST_LAUNCHED"])
JOBS = Path(__file__).with_name("jobs.py")
WORKLOADS = ROOT / "tools/bench/workloads.py"
COMPUTING = ROOT / "tests/torch/computing.py"
COMPUTES = {"SIMGPU_COMPUTE": 1, "OMP_NUM_THREADS": 1}
LARGE_CARD = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "160GiB", "MEMSHIM_HOST_LIMIT": "64GiB"}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def newest(simulate):  # noqa: F811
    return simulate


@pytest.fixture
def older(newest, release):
    """Give a function that runs the release's Python, and records its kernels' names for `make
    audit-versions`."""
    python = Path(sys.prefix).with_name(f"torch-{release}") / "bin/python"
    noted = {"SIMGPU_KERNELS": LAUNCHED / f"{release}.txt"}
    return lambda *arguments, **variables: newest(*arguments, python=python, **noted, **variables)


def gpt_at_one_and_a_half(run):
    """Run the GPT workload on a large card, and with its peak at 1.5 times the limit. Return the
    step time on the large card in ms, the percentage of that speed that the second run keeps, and
    the second run's report."""
    alone = run(WORKLOADS, "gpt", MEMSHIM_MODE="off", **LARGE_CARD).result()
    limit = int(alone["peak_tensor_bytes"] / 1.5)
    small = run(WORKLOADS, "gpt", MEMSHIM_DEVICE_LIMIT=limit, **LARGE_CARD)
    assert "simgpu: an attention" not in small.stderr
    speed = 100 * alone["step_ns"] / small.result()["step_ns"]
    return alone["step_ns"] / 1e6, speed, small.report()


@pytest.fixture(scope="session")
def measured():
    return {}


def test_the_gpt_is_as_fast_as_on_the_newest_release(older, newest, release, measured):
    if "speed" not in measured:
        measured["ms"], measured["speed"], _ = gpt_at_one_and_a_half(newest)
    ms, speed, report = gpt_at_one_and_a_half(older)
    overlap = report["overlap"]
    unbounded, launches = overlap["unbounded_launches"], overlap["launches_under_pressure"]
    print(
        f"PyTorch {release}: {speed:.1f}% of a large card's speed, whose step is {ms:.0f} ms "
        f"(the newest: {measured['speed']:.1f}%, {measured['ms']:.0f} ms); "
        f"{unbounded} of {launches} launches unbounded"
    )
    assert launches > 5000
    assert unbounded <= 0.002 * launches, overlap
    assert abs(speed - measured["speed"]) <= 3
    # A slower step would hide more of the copying, and so inflate the percentage.
    assert ms == pytest.approx(measured["ms"], rel=0.05)


def test_attention_is_charged_as_on_the_newest_release(older, newest, measured):
    """simgpu reads the sizes from parameter structs, and those change between releases."""
    variables = {"MEMSHIM_MODE": "off", **LARGE_CARD}
    if "attention" not in measured:
        measured["attention"] = newest(JOBS, "timed_attention", **variables).result()["ms"]
    found = older(JOBS, "timed_attention", **variables).result()["ms"]
    assert found == pytest.approx(measured["attention"], rel=0.05)


def test_losses_and_weights_are_those_without_memshim(older):
    expected = older(JOBS, "learning", MEMSHIM_MODE="off", **COMPUTES).result()
    assert expected["cuda"] == pytest.approx(expected["cpu"], rel=1e-3)
    for losses in (expected["mixed"], expected["cuda"]):
        assert losses == sorted(set(losses), reverse=True)
    limit = expected["peak_tensor_bytes"] // 2
    run = older(JOBS, "learning", MEMSHIM_DEVICE_LIMIT=limit, **COMPUTES)
    assert run.result() == expected
    assert run.report()["stats"]["bytes_to_host"] > limit


def test_values_are_the_cpus(older, release):
    programs = ["attention_with_dropout", "modules", "expressions", "randomness"]
    programs += ["streams_and_threads", "resuming"]
    # The attention program uses grouped-query attention, which PyTorch added in 2.5.
    programs += ["attention"] if release != "2.4" else []
    run = older(COMPUTING, *programs, MEMSHIM_DEVICE_LIMIT="16MiB", **COMPUTES)
    assert run.report()["stats"]["peak_host_bytes"] > 0
    assert "simgpu:" not in run.stderr


@pytest.mark.parametrize("profile", ["rtx4090", "h100"])
def test_ordinary_kernels_are_listed(older, profile):
    run = older(JOBS, "ordinary", profile=profile, SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT="192MiB")
    overlap = run.report()["overlap"]
    assert overlap["launches_under_pressure"] > 5000
    assert [blocker["kernel"] for blocker in overlap["blocked_by"]] == []
    assert "simgpu: an attention" not in run.stderr


def test_tensors_and_modules_are_seen(older):
    run = older(JOBS, "explained", SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT="48MiB")
    counted, report = run.result(), run.report()
    assert report["stats"]["peak_tensor_bytes"] == counted["peak_tensor_bytes"]
    assert report["layer_count"] == 4
    for field, copies in {"parameter_bytes": 1, "optimizer_bytes": 2}.items():
        total = sum(module[field] for module in report["modules"])
        assert total == copies * counted["parameter_bytes"], field
    assert "jobs.py" in str(report["call_sites"]["by_peak"])


@pytest.mark.parametrize("allocator", ["backend:native", "expandable_segments:True"])
def test_the_cache_is_dropped_before_anything_is_pinned(older, allocator):
    variables = {"SIMGPU_DATA": 0, "PYTORCH_CUDA_ALLOC_CONF": allocator, "MEMSHIM_LOG": "debug"}
    run = older(JOBS, "growing", SIMGPU_MEMORY="1GiB", **variables)
    assert run.result()["retries"] == 0
    assert run.report()["stats"]["peak_host_bytes"] == 0
    assert ("PyTorch has emptied its cache" in run.stderr) == (allocator == "backend:native")


@pytest.mark.parametrize(
    "allocator", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]
)
def test_each_allocator_exceeds_the_card(older, allocator):
    variables = {"SIMGPU_DATA": 0, "PYTORCH_CUDA_ALLOC_CONF": allocator}
    run = older(JOBS, "oversized", SIMGPU_MEMORY="1GiB", MEMSHIM_HOST_LIMIT="8GiB", **variables)
    stats = run.report()["stats"]
    assert stats["peak_unmanaged_bytes"] == 0
    assert stats["peak_host_bytes"] > 1 << 30
