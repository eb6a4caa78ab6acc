"""Tests that PyTorch's features and allocators work in jobs that exceed the device limit. The jobs
are in programs.py."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs.py")
LIMIT = 256 << 20
LIMITS = {"MEMSHIM_DEVICE_LIMIT": LIMIT, "MEMSHIM_HOST_LIMIT": "1GiB"}
ALLOCATORS = ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]


def assert_offloaded(report, ratio=1.3):
    stats = report["stats"]
    assert stats["peak_allocated_bytes"] >= ratio * LIMIT
    assert stats["peak_device_bytes"] <= LIMIT
    assert stats["bytes_to_host"] > 0


@pytest.mark.parametrize("policy", ["predict", "lru", "importance"])
def test_values_are_exact_at_three_times_the_limit(simulate, policy):
    assert_offloaded(simulate(PROGRAMS, "exact", MEMSHIM_POLICY=policy, **LIMITS).report(), 3)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("program", ["exact", "plain", "empty_cache", "caught_out_of_memory"])
def test_each_allocator(simulate, allocator, program):
    run = simulate(PROGRAMS, program, PYTORCH_ALLOC_CONF=allocator, **LIMITS)
    assert_offloaded(run.report())


@pytest.mark.parametrize(
    "program",
    [
        "data_loader",
        "side_streams",
        "graph",
        "training_graph",
        "checkpointing",
        "save_and_load",
        "convolutional",
        "hugging_face",
    ],
)
def test_feature(simulate, program):
    assert_offloaded(simulate(PROGRAMS, program, **LIMITS).report())


@pytest.mark.parametrize(
    ("allocator", "peers"), [(ALLOCATORS[0], 1), *((a, 0) for a in ALLOCATORS)]
)
def test_tensors_go_to_another_gpu_and_back(simulate, allocator, peers):
    machine = {"SIMGPU_DEVICES": 2, "SIMGPU_PEERS": peers, "PYTORCH_ALLOC_CONF": allocator}
    report = simulate(PROGRAMS, "two_gpus", **machine, **LIMITS).report()
    assert report["stats"]["bytes_to_host"] > 0


def test_a_graph_with_allocation_nodes(simulate):
    run = simulate(PROGRAMS, "training_graph", PYTORCH_ALLOC_CONF=ALLOCATORS[2], **LIMITS)
    assert run.report()["stats"]["peak_unmanaged_bytes"] > 0


def test_compiled_kernels_are_bounded(simulate, tmp_path):
    report = simulate(PROGRAMS, "compiled", TORCHINDUCTOR_CACHE_DIR=tmp_path, **LIMITS).report()
    assert_offloaded(report)
    assert report["overlap"]["blocked_by"] == []


@pytest.mark.parametrize("allocator", ALLOCATORS[:2])
def test_graphs_of_several_batch_sizes_share_a_pool(simulate, tmp_path, allocator):
    variables = {"TORCHINDUCTOR_CACHE_DIR": tmp_path, "PYTORCH_ALLOC_CONF": allocator}
    assert_offloaded(simulate(PROGRAMS, "reduce_overhead", **variables, **LIMITS).report())


def test_simgpu_sees_no_lost_write_in_two_graphs_without_memshim(simulate):
    run = simulate(PROGRAMS, "two_graphs", MEMSHIM_MODE="off")
    assert run.status == 0, run.stderr


def test_each_rank_has_its_own_report(simulate):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    run = simulate(*launcher, PROGRAMS, "distributed", SIMGPU_DEVICES=2, **LIMITS)
    for rank in range(2):
        assert run.report(rank)["config"]["rank"] == rank
        assert run.report(rank)["stats"]["bytes_to_host"] > 0
