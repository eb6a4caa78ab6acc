"""Tests that the report accounts for each model's memory separately."""

import subprocess
from pathlib import Path

from conftest import MEMSHIM

JOBS = Path(__file__).with_name("several_models.py")
LAYER, ACTIVATION = 4 * 256 * 256, 4 * 512 * 256
COLUMNS = ("parameter_bytes", "trained_bytes", "gradient_bytes", "optimizer_bytes", "ran_forward")


def table(report):
    return {model["name"]: tuple(model[key] for key in COLUMNS) for model in report["models"]}


def test_a_reference_a_critic_and_an_average_are_distinguished_from_the_trained_model(simulate):
    run = simulate(JOBS, "preference", SIMGPU_DATA=0)
    report = run.report()
    assert table(report) == {
        "Policy": (4 * LAYER, 4 * LAYER, 4 * LAYER, 4 * 2 * 4 * 256, True),
        "Policy #2": (4 * LAYER, 0, 0, 0, False),
        "Policy #3": (4 * LAYER, 0, 0, 0, True),
        "Critic": (LAYER, 0, LAYER, 0, True),
    }
    assert report["models"][0]["activation_bytes"] == 4 * ACTIVATION
    modules = {module["name"]: module["gradient_bytes"] for module in report["modules"]}
    assert (modules["layers.*"], modules["Policy #3.layers.*"]) == (4 * LAYER, 0)
    assert report["roles"]["gradient_bytes"] == 5 * LAYER
    assert report["layer_count"] == 4
    entries = {phase["name"]: phase["count"] for phase in report["phases"]}
    assert entries == {"setup": 1, "training": 5, "Policy #3": 4}
    line = JOBS.read_text().splitlines().index("        optimizer.step()") + 1
    sites = report["call_sites"]["by_peak"]
    assert [site["role"] for site in sites if site["python"]["line"] == line] == ["optimizer"]
    text = subprocess.check_output([MEMSHIM, "report", run.folder / "report-0.json"], text=True)
    assert "Policy #2 (never ran)" in text and "Policy #3 (not trained)" in text


def test_two_models_that_are_trained_in_turn(simulate):
    report = simulate(JOBS, "adversarial", SIMGPU_DATA=0).report()
    assert table(report) == {
        "Policy": (4 * LAYER, 4 * LAYER, 4 * LAYER, 0, True),
        "Critic": (2 * LAYER, 2 * LAYER, 2 * LAYER, 4 * LAYER, True),
    }
    assert report["steps"]["count"] == 6


def test_the_buckets_of_distributed_data_parallel_are_no_activations(simulate):
    report = simulate(JOBS, "distributed", SIMGPU_DATA=0, GLOO_SOCKET_IFNAME="lo").report()
    assert table(report) == {"Policy": (4 * LAYER, 4 * LAYER, 4 * LAYER, 8 * LAYER, True)}
    assert sum(module["activation_bytes"] for module in report["modules"]) == 4 * ACTIVATION
