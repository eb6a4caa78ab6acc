"""Tests of whole training jobs: they finish, and move little more data than they must."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/train.py"
WORKLOADS = ROOT / "tools/bench/workloads.py"
LIBRARY_JOBS = ROOT / "tools/bench/library_jobs.py"
LARGE = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "160GiB", "MEMSHIM_HOST_LIMIT": "128GiB"}


def test_the_example_runs_out_of_memory_without_the_shim(simulate):
    run = simulate(EXAMPLE, SIMGPU_MEMORY="1GiB", MEMSHIM_MODE="off")
    assert run.status == 1
    assert "torch.OutOfMemoryError" in run.stderr
    assert not list(run.folder.iterdir())


@pytest.mark.parametrize("profile", ["rtx4090", "h100"])
def test_and_finishes_with_it(simulate, profile):
    run = simulate(EXAMPLE, profile=profile, SIMGPU_MEMORY="1GiB")
    report = run.report()
    assert report["stats"]["peak_device_bytes"] < 1 << 30 < report["stats"]["peak_tensor_bytes"]
    assert report["steps"]["count"] == 6
    assert f"{report['stats']['peak_tensor_bytes'] / 2**30:.2f} GiB" in run.stdout


@pytest.mark.parametrize("workload", ["gpt", "gpt-unfused"])
def test_a_learned_step_moves_little_more_than_it_must(simulate, workload):
    limit = 60 << 30
    run = simulate(WORKLOADS, workload, MEMSHIM_DEVICE_LIMIT=limit, **LARGE)
    result, report = run.result(), run.report()
    assert report["stats"]["peak_tensor_bytes"] == result["peak_tensor_bytes"]
    assert report["overlap"]["blocked_by"] == []
    # The bytes that exceed the limit at the peak must be evicted and fetched again. Treating stale
    # words in kernel parameters as pointers would add more traffic.
    least = 2 * (result["peak_tensor_bytes"] - limit)
    assert result["moved_bytes"] + result["in_place_bytes"] < 1.2 * least


@pytest.mark.parametrize("shows", [0, 1])
def test_weights_that_are_only_read_are_seldom_written_back(simulate, shows):
    limit = 16 << 30
    variables = {**LARGE, "MEMSHIM_DEVICE_LIMIT": limit, "SIMGPU_BLAS_SHOWS": shows}
    result = simulate(WORKLOADS, "decoding", **variables).result()
    # In these early steps the written share varies from run to run between 0.3% and 1.5%.
    assert result["written_bytes"] < 0.025 * result["moved_bytes"]
    assert result["moved_bytes"] < 1.15 * (result["peak_tensor_bytes"] - limit)


def test_trainer_has_a_step_and_moves_little_more_than_it_must(simulate):
    run = simulate(LIBRARY_JOBS, "trainer", SIMGPU_DATA=0, MEMSHIM_HOST_LIMIT="64GiB")
    result, report = run.result(), run.report()
    assert report["steps"]["launches_per_step"] > 4000
    assert report["overlap"]["unbounded_launches"] == 0
    overflow = result["peak_tensor_bytes"] - report["config"]["device_limit_bytes"]
    assert result["moved_bytes"] + result["in_place_bytes"] < 1.2 * 2 * overflow
