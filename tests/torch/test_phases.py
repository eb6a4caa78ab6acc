"""Compares the report's steps and phases with the jobs' own counts and timings.

PHASES_SEEDS=100 runs that many random jobs of phased.py. The seed is in each test's name.
"""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import MEMSHIM

PHASED = Path(__file__).with_name("phased.py")
JOBS = Path(__file__).with_name("several_models.py")
AS_ON_A_CARD = {"MEMSHIM_PAGE_SIZE": "16MiB", "MEMSHIM_HOST_LIMIT": "8GiB"}


def phases_of(report):
    return {phase["name"]: phase for phase in report["phases"]}


def check_drawn_job(run):
    """Compare the report with the job's own figures. Return the step's time in milliseconds, as the
    job measured it with CUDA events."""
    report, job = run.report(), run.result()
    print(job)
    steps, phases = report["steps"], phases_of(report)
    assert steps["count"] == steps["optimizer_steps"] == job["steps"]
    assert report["roles"]["passes_per_step"] == job["drawn"]["accumulation"]
    assert 1000 * steps["steady_seconds"] == pytest.approx(job["step_ms"], rel=0.05)
    assert set(phases) == {"setup", *job["phases"]} and report["phases_note"] is None
    for name, timed in job["phases"].items():
        assert phases[name]["count"] == timed["count"], name
        # memshim detects a phase only after its first operator, which is one of the eight layers.
        slack_ms = job["step_ms"] / 8
        assert 1000 * phases[name]["seconds"] == pytest.approx(timed["ms"], 0.05, slack_ms), name
    assert (
        phases["training"]["peak_bytes"] == job["peak_tensor_bytes"] > phases["setup"]["peak_bytes"]
    )
    kinds = ("bytes_to_host", "bytes_to_device", "bytes_used_in_place")
    traffic = sum(report["stats"][kind] for kind in kinds)
    assert sum(phase["traffic_bytes"] for phase in phases.values()) == traffic
    assert (phases["training"]["traffic_bytes"] > 0) == (report["stats"]["peak_host_bytes"] > 0)
    return job["step_ms"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PHASES_SEEDS", 4))))
def test_the_steps_phases_and_speed_of_a_drawn_job(simulate, seed):
    large = simulate(PHASED, seed, SIMGPU_DATA=0)
    large_ms = check_drawn_job(large)
    assert large.report()["steps"]["steady_speed"] == 1
    limit_bytes = int(large.result()["peak_tensor_bytes"] * (0.85, 0.75, 0.6)[seed % 3])
    small = simulate(PHASED, seed, SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT=limit_bytes, **AS_ON_A_CARD)
    speed = large_ms / check_drawn_job(small)
    assert small.report()["stats"]["peak_host_bytes"] > 0
    assert small.report()["steps"]["steady_speed"] == pytest.approx(speed, abs=0.05)


def test_a_pipelines_step_is_one_image_and_its_phases_are_its_models(simulate):
    run = simulate(JOBS, "pipeline", SIMGPU_DATA=0)
    report = run.report()
    assert report["steps"]["count"] == 20
    assert 1000 * report["steps"]["steady_seconds"] == pytest.approx(run.result(), rel=0.05)
    phases = phases_of(report)
    entries = {name: phase["count"] for name, phase in phases.items()}
    assert entries == {"setup": 1, "Critic": 40, "Critic #2": 40, "Policy": 20, "Decoder": 20}
    assert phases["Policy"]["seconds"] > 5 * phases["Decoder"]["seconds"] > 0
    text = subprocess.check_output([MEMSHIM, "report", run.folder / "report-0.json"], text=True)
    assert ["40", "Critic"] in [line.split()[::7] for line in text.splitlines()]


def test_a_model_that_is_trained_in_parts_and_then_generates(simulate):
    report = simulate(JOBS, "language_model", SIMGPU_DATA=0, USE_HUB_KERNELS=0).report()
    assert report["steps"]["count"] == 3
    entries = {name: phase["count"] for name, phase in phases_of(report).items()}
    assert entries == {"setup": 1, "training": 1, "decoding": 1}
    (model,) = report["models"]
    assert model["name"] == "GPT2LMHeadModel"
    assert model["activation_bytes"] > 0.7 * report["roles"]["activation_bytes"]


def test_a_call_inside_an_autograd_function_is_training(simulate):
    phases = simulate(JOBS, "inside_a_function", SIMGPU_DATA=0).report()["phases"]
    entries = [(phase["name"], phase["count"]) for phase in phases]
    assert entries == [("setup", 1), ("training", 1), ("evaluation", 1)]


def test_a_step_of_lbfgs_is_one_however_often_it_evaluates(simulate):
    assert simulate(JOBS, "line_search").report()["steps"]["count"] == 4


def test_a_loop_inside_the_first_forward_pass_is_not_counted_as_warm_up_steps(simulate):
    program = """import torch
weight = torch.ones(1024, device="cuda", requires_grad=True)
for _ in range(6):
    loss = weight
    for _ in range(200):
        loss = loss.sin().exp()
    loss.sum().backward()"""
    steps = simulate("-c", program, SIMGPU_DATA=0).report()["steps"]
    assert 1 <= steps["warm_up_steps"] < steps["count"] == 6


def test_a_job_that_finished_no_step_has_none(simulate):
    limits = {"MEMSHIM_DEVICE_LIMIT": "512MiB", "MEMSHIM_HOST_LIMIT": "512MiB"}
    run = simulate(JOBS, "too_long", SIMGPU_DATA=0, **limits)
    steps = run.report(status=1)["steps"]
    assert {key for key, value in steps.items() if value is not None} == {
        "note",
        "run_seconds",
        "run_speed",
    }
    assert "steady step" not in run.stderr
