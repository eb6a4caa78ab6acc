"""Tests of a JAX training loop that needs 1.5 times the card's memory."""

import sys
from pathlib import Path

import pytest

CARD_BYTES = 24 << 30
LARGE = (10, 16384, 4608)
SMALL = (2, 1024, 1024)
STEPS = 6

ALLOCATOR = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"
NO_GRAPHS = "--xla_gpu_enable_command_buffer="
# These flags turn off the autotuner and Triton's matmuls. The autotuner would spend most of the
# test compiling kernels that simgpu does not execute. simgpu can count the FLOPs of cuBLAS's
# matmuls but not of Triton's.
QUICK = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"


@pytest.fixture
def train(simulate):
    def run(shape, allocator="default", flags="", **variables):
        return simulate(
            sys.executable,
            Path(__file__).with_name("jax_job.py"),
            *shape,
            STEPS,
            SIMGPU_DATA=0,
            MEMSHIM_HOST_LIMIT="64GiB",
            XLA_PYTHON_CLIENT_ALLOCATOR=allocator,
            XLA_FLAGS=f"{QUICK} {flags}",
            **variables,
        )

    return run


def test_it_finishes_with_the_two_settings(train):
    run = train(LARGE, "cuda_async", NO_GRAPHS)
    run.check_paged(CARD_BYTES)
    assert run.result() == {"platform": "gpu", "steps": STEPS, "intact": True}
    assert run.report()["warnings"] == []
    blockers = [blocker["name"] for blocker in run.report()["overlap"]["blocked_by"]]
    assert "simgpu_gemm" not in blockers, "cuBLAS's matmuls were not recognised"


def test_it_runs_out_of_memory_without_memshim(train):
    run = train(LARGE, "cuda_async", NO_GRAPHS, MEMSHIM_MODE="off")
    assert run.status == 1 and "RESOURCE_EXHAUSTED" in run.stderr, run.stderr


# With the default, preallocated arena, JAX runs out of memory although no driver call fails. An
# arena that may grow beyond the card is refused by the driver.
@pytest.mark.parametrize(
    "variables",
    [{}, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": 2}],
    ids=["preallocated", "growing"],
)
def test_a_full_arena_is_explained_with_the_two_settings(train, variables):
    run = train(LARGE, **variables)
    before, error, after = run.stderr.rpartition("RESOURCE_EXHAUSTED")
    assert run.status == 1 and error, run.stderr
    advice = f"set {ALLOCATOR} and XLA_FLAGS={NO_GRAPHS}\n"
    assert advice in before and advice in after
    report = run.report()
    assert (report["out_of_memory"] is not None) == bool(variables)
    assert ALLOCATOR in report["warnings"][0]["text"]
    assert "other program" not in run.stderr + str(report)


def test_a_job_that_fits_needs_no_setting_and_pins_nothing(train):
    run = train(SMALL)
    assert run.status == 0, run.stderr
    assert run.result() == {"platform": "gpu", "steps": STEPS, "intact": True}
    assert run.report()["stats"]["peak_host_bytes"] == 0
    assert "ran out" not in run.stderr
