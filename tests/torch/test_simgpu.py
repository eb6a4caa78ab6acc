"""Tests of simgpu's cost model and simulated machine, as PyTorch sees them. All times are
modelled."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("modelled.py")
ALONE = {"MEMSHIM_MODE": "off", "SIMGPU_DATA": 0}


def test_attention_is_charged_its_flops(simulate):
    for forward, both in simulate(PROGRAMS, "attention", **ALONE).result():
        assert forward == pytest.approx(1, abs=0.03)
        assert 3.5 < both < 4.2, "the rest is the kernels that only move bytes"


def test_stale_words_in_parameters_cost_nothing(simulate):
    times = {simulate(PROGRAMS, "stale_words", **ALONE).result() for _ in range(3)}
    assert len(times) == 1
    assert times.pop() < 2.3, "once through the large tensor would take 2.4 ms"


def test_the_first_read_of_a_value_that_was_never_computed_is_named_once(simulate):
    run = simulate(PROGRAMS, "reads")
    before, after = run.stderr.split("computed\n", 1)
    assert run.status == 0 and "simgpu:" not in before and after.count("may not end") == 1


def test_cuda_visible_devices(simulate):
    run = simulate(PROGRAMS, "cards", SIMGPU_DEVICES=3, CUDA_VISIBLE_DEVICES="2,0")
    assert run.result() == [2, "02"]
