"""Tests of the memshim Python module."""

import subprocess
import sys
from pathlib import Path

from conftest import ROOT


def test_every_function_works_on_tensors(simulate):
    run = simulate(Path(__file__).with_name("steering.py"), MEMSHIM_DEVICE_LIMIT="64MiB")
    report = run.report()
    assert report["compute"]["fed_by"] == "program"
    assert report["total_memory_saved_mb"] >= 32


def test_it_says_when_the_shim_is_off(simulate):
    run = simulate("-c", "import memshim; memshim.mark_step()", MEMSHIM_MODE="off")
    assert "InactiveError: memshim is not active: MEMSHIM_MODE is off" in run.stderr


def test_it_says_when_the_shim_is_not_loaded():
    program = "import memshim; assert not memshim.is_loaded(); memshim.statistics()"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT / "tools/python", capture_output=True, text=True
    )
    assert "NotLoadedError: memshim is not loaded" in done.stderr
    assert "memshim run --" in done.stderr
