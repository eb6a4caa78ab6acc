"""Tests that real values (SIMGPU_COMPUTE=1) survive paging, and that simgpu detects a lost write
with or without real values."""

import math
from pathlib import Path

import pytest
from conftest import MEMSHIM

LEARNING = Path(__file__).with_name("learning.py")
COMPUTING = Path(__file__).with_name("computing.py")
JOBS = ["decoder", "experts", "lora", "convolutional"]
COMPUTES = {"SIMGPU_COMPUTE": 1, "OMP_NUM_THREADS": 1}
WITHOUT_VALUES = {"SIMGPU_DATA": 0}
LOST = "simgpu: fault: a live tensor lost its contents"


@pytest.mark.parametrize(
    ("allocator", "seed"),
    [("backend:native", 0), ("expandable_segments:True", 1), ("backend:cudaMallocAsync", 2)],
)
def test_losses_and_weights_are_those_without_memshim(simulate, allocator, seed):
    def train(**variables):
        variables |= {"PYTORCH_ALLOC_CONF": allocator, "SIMGPU_SEED": seed, **COMPUTES}
        return simulate(LEARNING, seed, *JOBS, **variables).result()

    expected = train(MEMSHIM_MODE="off")
    least_peak = min(result["peak_bytes"] for result in expected.values())
    for result in expected.values():
        assert all(map(math.isfinite, result["losses"])) and len(set(result["losses"])) == 4
    for ratio in (1.5, 3):
        for job, result in train(MEMSHIM_DEVICE_LIMIT=int(least_peak / ratio)).items():
            assert result["losses"] == expected[job]["losses"], (job, ratio)
            assert result["weights"] == expected[job]["weights"], (job, ratio)
            assert result["bytes_to_host"] > 0, (job, ratio)


@pytest.mark.parametrize(
    "programs",
    [
        "attention attention_with_dropout modules expressions randomness",
        "streams_and_threads generation resuming",
    ],
)
def test_values_are_the_cpus(simulate, programs):
    run = simulate(COMPUTING, *programs.split(), MEMSHIM_DEVICE_LIMIT="16MiB", **COMPUTES)
    assert run.report()["stats"]["peak_host_bytes"] > 0
    assert "simgpu:" not in run.stderr
    assert "simgpu_compute" not in (run.folder / "report-0.json").read_text(), "in a call site"


@pytest.mark.parametrize(
    ("program", "named"),
    [
        ("triton_kernel", "triton_poi_fused_add_sin"),
        ("graph_replay", "the replay of a CUDA graph"),
        ("cuda_only_operator", "aten.batch_norm_stats"),
        ("hidden_pointers", "aten.unique_dim"),
    ],
)
def test_what_cannot_be_computed_stops_with_one_line(simulate, tmp_path, program, named):
    quiet = {"MEMSHIM_LOG": "quiet", "PYTHONWARNINGS": "ignore"}
    run = simulate(COMPUTING, program, TORCHINDUCTOR_CACHE_DIR=tmp_path, **quiet, **COMPUTES)
    assert (run.status, run.stdout) == (1, "before\n")
    assert len(run.stderr.splitlines()) == 1
    assert run.stderr.startswith(f"simgpu: cannot compute {named}")


def broken(name):
    """Return the memshim command that preloads a library which mk/checks.mk has broken on
    purpose."""
    return MEMSHIM.parent / "tests" / name / "memshim"


@pytest.mark.parametrize("mode", [COMPUTES, WITHOUT_VALUES], ids=["with values", "without"])
def test_a_library_that_drops_the_optimizers_writes_is_caught(simulate, mode):
    job = {"MEMSHIM_DEVICE_LIMIT": "48MiB", **mode}
    assert simulate(LEARNING, 0, "decoder", **job).status == 0
    run = simulate(LEARNING, 0, "decoder", memshim=broken("drops_writes"), **job)
    assert run.status != 0 and LOST in run.stderr


@pytest.mark.parametrize("mode", [COMPUTES, WITHOUT_VALUES], ids=["with values", "without"])
def test_a_library_that_discards_freed_tensors_at_once_is_caught(simulate, mode):
    job = {"MEMSHIM_DEVICE_LIMIT": "16MiB", "MEMSHIM_POLICY": "lru", **mode}
    mean = simulate(COMPUTING, "late_pointer", **job).result()
    assert mean == 6 or mode is WITHOUT_VALUES
    run = simulate(COMPUTING, "late_pointer", memshim=broken("discards_at_once"), **job)
    assert run.status != 0 and LOST in run.stderr
