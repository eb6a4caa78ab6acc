"""PyTorch with cuDNN, on simgpu's stand-in for it. Times are modelled."""

from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("cudnn_jobs.py")


def test_convolutions_and_attention_are_charged_their_flops(simulate):
    times = simulate(JOBS, "times", MEMSHIM_MODE="off", SIMGPU_DATA=0).result()
    assert times["last"] == pytest.approx([1, 3], rel=0.02)
    assert times["first"] == pytest.approx([1.23, 3.7], rel=0.02), "it is transposed and back"
    assert times["full"] == pytest.approx([1, 3.5], rel=0.02)
    assert times["causal"] == pytest.approx([1, 3.5], rel=0.02)


def test_its_operators_give_the_values_of_the_cpus(simulate):
    assert simulate(JOBS, "values", MEMSHIM_MODE="off", SIMGPU_COMPUTE=1).result()
