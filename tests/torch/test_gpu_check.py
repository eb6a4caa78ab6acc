"""Tests of the parts of `make gpu-check` that a run on simgpu does not exercise: judging results
that differ, and surviving a hang."""

import json
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / "tools/gpu_check"), str(ROOT / "tools/bench")]

import agreement  # noqa: E402
import check  # noqa: E402
import runner  # noqa: E402


def result(last_loss=2.0, checksum=7):
    return {"losses": [(3.0).hex(), last_loss.hex()], "checksum": checksum, "norms": [1.0, 0.0]}


@pytest.mark.parametrize(
    ("shimmed", "again", "outcome"),
    [
        (result(), None, "passed"),
        (result(checksum=8), result(), "FAILED"),
        (result(2.001), result(2.0005), "passed"),
        (result(2.1), result(2.0005), "FAILED"),
        (result(float("nan")), result(2.0005), "FAILED"),
        (result(2.001), None, "not tried"),
    ],
)
def test_a_difference_counts_against_that_of_two_plain_runs(shimmed, again, outcome):
    assert agreement.judge(result(), shimmed, lambda: again)[0] == outcome


def test_losses_that_never_change_prove_nothing():
    assert agreement.proves_something(result()) and not agreement.proves_something(result(3.0))


def test_a_hang_costs_one_row_and_each_row_is_saved_at_once(tmp_path):
    output = tmp_path / "out.json"
    checker = runner.Runner(tmp_path, tmp_path, None, lambda r: check.save(output, r))
    checker.add_failure("hangs", checker.run(["sleep", "100"], 0.1))
    assert json.loads(output.read_text())["rows"][0]["outcome"] == "FAILED"
    assert checker.run(["true"], 60).passed
    checker.started -= runner.BUDGET_SECONDS
    checker.add_failure("late", checker.run(["true"], 60))
    saved = json.loads(output.read_text())
    assert saved["rows"][1]["outcome"] == "not tried" and not saved["complete"]
