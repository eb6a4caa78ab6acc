"""Tests of PyTorch with simgpu's stand-in for cuDNN. All times are simgpu's modelled times."""

from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("cudnn_jobs.py")


def test_convolutions_and_attention_are_charged_their_flops(simulate):
    times = simulate(JOBS, "times", MEMSHIM_MODE="off", SIMGPU_DATA=0).result()
    assert times["last"] == pytest.approx([1, 3], rel=0.02)
    assert times["first"] == pytest.approx([1.23, 3.7], rel=0.02), "the image is transposed twice"
    assert times["full"] == pytest.approx([1, 3.5], rel=0.02)
    assert times["causal"] == pytest.approx([1, 3.5], rel=0.02)


def test_its_operators_give_the_values_of_the_cpus(simulate):
    assert simulate(JOBS, "values", MEMSHIM_MODE="off", SIMGPU_COMPUTE=1).result()


def test_all_of_its_work_is_bounded_but_the_seeding_of_dropout(simulate):
    report = simulate(JOBS, "overflowing", SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT="384MiB").report()
    assert report["stats"]["bytes_to_host"] > 0
    assert report["overlap"]["unbounded_launches"] == 1


def workspace(simulate, ballast_mib, mode, **variables):
    variables = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "1GiB", **variables}
    run = simulate(JOBS, "workspace", ballast_mib, mode, **variables)
    return run.result(), run


def test_benchmark_gives_a_job_that_overflows_the_workspace_of_a_large_card(simulate):
    large, _ = workspace(simulate, 1280, "benchmark", SIMGPU_MEMORY="8GiB", MEMSHIM_MODE="off")
    small, _ = workspace(simulate, 1280, "benchmark")
    assert small == {"workspace_mib": large["workspace_mib"], "free_mib": 0}
    assert small["workspace_mib"] >= 128


def test_a_job_that_fits_does_without_a_workspace_as_it_would_alone(simulate):
    alone, _ = workspace(simulate, 768, "heuristics", MEMSHIM_MODE="off")
    shimmed, run = workspace(simulate, 768, "heuristics")
    assert shimmed["workspace_mib"] == alone["workspace_mib"] == 0
    assert run.report()["stats"]["peak_host_bytes"] == 0
