"""Tests of the report for jobs that use Hugging Face's Trainer, peft, Lightning and DeepSpeed."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import MEMSHIM

TRAINERS = Path(__file__).with_name("trainers.py")
LAYERS, STEPS = 5, 6


@pytest.mark.parametrize(
    ("job", "settings"),
    [
        ("trainer", {"accumulation": 3, "arguments": {"fp16": True}}),
        ("experts", {"accumulation": 2, "steps": 12, "MEMSHIM_DEVICE_LIMIT": "768MiB"}),
        ("lora", {"keeps_loss": True, "looks_ahead": True}),
        ("lora", {"steps": 16, "MEMSHIM_DEVICE_LIMIT": "192MiB"}),
        ("lightning", {"accumulation": 2, "precision": "bf16-mixed"}),
        ("deepspeed", {"accumulation": 2, "stage": 2}),
        ("deepspeed", {"stage": 1}),
    ],
)
def test_roles_layers_and_steps_are_pytorchs_own(train, job, settings):
    run = train(job, **settings)
    report, counted = run.report(), run.counted()
    for role in ("parameter_bytes", "gradient_bytes", "optimizer_bytes"):
        assert report["roles"][role] == pytest.approx(counted[role], rel=0.02), role
    assert report["layer_count"] == LAYERS
    assert report["roles"]["passes_per_step"] == settings.get("accumulation", 1)
    assert report["steps"]["optimizer_steps"] == settings.get("steps", STEPS)
    # When these small jobs exceed a limit, their step times vary by a quarter. The report and the
    # job also take their medians over slightly different steps.
    share = 0.15 if "MEMSHIM_DEVICE_LIMIT" in settings else 0.05
    assert report["steps"]["steady_seconds"] == pytest.approx(counted["step_seconds"], rel=share)
    assert report["call_sites"]["by_peak"][0]["role"] != "other"
    (mlp,) = (module for module in report["modules"] if module["name"].endswith("layers.*.mlp"))
    assert mlp["parameter_bytes"] == counted["mlp_bytes"]


def test_the_steady_speed_is_against_a_large_card_and_leaves_warm_up_out(train, tmp_path):
    job = {"batch": 48, "dtype": "bfloat16", "steps": 10}
    large = train("trainer", **job).report()
    (tmp_path / "large.json").write_text(json.dumps(large))
    run = train("trainer", MEMSHIM_DEVICE_LIMIT=large["stats"]["peak_tensor_bytes"] * 3 // 4, **job)
    steps = run.report()["steps"]
    speed = large["steps"]["steady_seconds"] / steps["steady_seconds"]
    assert large["steps"]["steady_speed"] == 1 and speed < 0.9
    assert steps["steady_speed"] == pytest.approx(speed, abs=0.05)
    assert steps["warm_up_seconds"] > steps["warm_up_steps"] * steps["steady_seconds"]
    summary = [line for line in run.stderr.splitlines() if line.startswith("memshim: ")]
    assert summary[1].startswith("memshim: a steady step takes")
    command = [MEMSHIM, "diff", "large.json", "report-0.json"]
    rows = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert rows[4].startswith("steady step") and not any("moved to" in row for row in rows)


def test_compiled_code_is_credited_to_the_users_line(train):
    report = train("compiled").report()
    lines = [site["python"] for site in report["call_sites"]["by_peak"]]
    assert {line["file"] for line in lines} == {str(TRAINERS)}
    assert "gate" in {line["function"] for line in lines}
    assert report["layer_count"] is None and report["layer_note"]
    assert report["steps"]["optimizer_steps"] is None and "No optimizer" in report["steps"]["note"]
