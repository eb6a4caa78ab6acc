"""Tests of training over simgpu's stand-in for NCCL, on two simulated cards without peer access."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import MEMSHIM

TWO_RANKS = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2)
CARDS = {"SIMGPU_DEVICES": 2, "SIMGPU_PEERS": 0, "OMP_NUM_THREADS": 1}
MIB = 2**20


@pytest.fixture
def launch(simulate):
    def run(*arguments, **variables):
        python = Path(sys.prefix).with_name("frameworks") / "bin/python"
        script = Path(__file__).with_name("ranks.py")
        return simulate(*TWO_RANKS, script, *arguments, python=python, **CARDS, **variables)

    return run


# bytes_each is what one rank holds for each of the model's parameters, as weights, gradients and
# optimizer state. `stage` is the ZeRO stage. DeepSpeed trains in 16 bits, with 32-bit copies in the
# optimizer.
@pytest.mark.parametrize(
    ("job", "limit_mib", "stage", "bytes_each"),
    [
        ("ddp", 1250, 0, (4, 4, 8)),
        ("fsdp", 810, 3, (2, 2, 4)),
        ("zero2", 650, 2, (2, 1, 6)),
        ("zero3", 670, 3, (1, 1, 6)),
    ],
)
def test_each_way_of_sharding_trains_over_the_limit(launch, job, limit_mib, stage, bytes_each):
    run = launch(job, "steps=5", SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT=limit_mib * MIB)
    for rank in range(2):
        report, counted = run.report(rank), run.counted(rank)
        assert counted["peak_tensor_bytes"] >= 1.5 * limit_mib * MIB
        overlap = report["overlap"]
        assert overlap["unbounded_launches"] <= 0.002 * overlap["launches_under_pressure"], overlap
        assert report["stats"]["bytes_to_host"] > 0 and report["steps"]["count"] == 5
        assert report["zero"]["observed_stage"] == stage
        mlp = next(module for module in report["modules"] if module["name"].endswith(".mlp"))
        for role, each in zip(("parameter", "gradient", "optimizer"), bytes_each, strict=True):
            field = f"{role}_bytes"
            assert report["roles"][field] == pytest.approx(each * counted["parameters"], rel=0.01)
            if (job[:4], role) != ("zero", "optimizer"):  # ZeRO keeps that state in one flat buffer
                assert mlp[field] == pytest.approx(each * counted["mlp_parameters"], rel=0.01)
        # At ZeRO stage 2 DeepSpeed all-reduces the gradients, whereas the formula assumes a
        # reduce-scatter.
        exchanged = report["collectives"]
        formula_bytes = exchanged["formula_bytes_per_step"] * (1.5 if job == "zero2" else 1)
        assert exchanged["bytes_per_step"] == pytest.approx(formula_bytes, rel=0.06)


@pytest.mark.parametrize(("job", "limit_mib"), [("ddp", 68), ("fsdp", 58)])
def test_losses_are_those_without_memshim(launch, job, limit_mib):
    def train(**variables):
        small = ["layers=2", "width=256", "batch=8", "length=128", "steps=5"]
        run = launch(job, *small, SIMGPU_COMPUTE=1, **variables)
        assert run.status == 0, run.stderr
        return run, [run.counted(rank)["losses"] for rank in range(2)]

    _, expected = train(MEMSHIM_MODE="off")
    run, losses = train(MEMSHIM_DEVICE_LIMIT=limit_mib * MIB)
    assert losses == expected and len({*losses[0], *losses[1]}) == 10
    assert run.counted()["peak_tensor_bytes"] >= 1.5 * limit_mib * MIB
    assert run.report()["stats"]["bytes_to_host"] > 0


def test_the_merged_report_names_the_rank_that_the_others_wait_for(launch):
    run = launch("ddp", "slow_rank=1", "layers=2", "batch=16", SIMGPU_DATA=0)
    assert run.status == 0, run.stderr
    merged = subprocess.check_output([MEMSHIM, "report", *run.folder.glob("report-*")], text=True)
    assert "The other ranks wait for rank 1" in merged
