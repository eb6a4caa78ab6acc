"""Tests of safety rule 9 (docs/architecture.md): a job that fits is as fast under memshim and pins
next to nothing, even as PyTorch's cache grows. GPU times are simgpu's modelled times."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

FITTING = Path(__file__).with_name("fitting.py")
KINDS = ["growing", "random", "bucketed", "evaluating", "decoding"]
ALLOCATORS = ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]
JOBS = list(enumerate(itertools.product(KINDS, ALLOCATORS), int(os.environ.get("TEST_SEED", 0))))
SMALL_CARD = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "1GiB", "MEMSHIM_HOST_LIMIT": "8GiB"}


@pytest.mark.parametrize(
    ("seed", "job"), JOBS, ids=lambda job: "-".join(job) if type(job) is tuple else None
)
def test_a_job_that_fits_is_as_fast_and_pins_nothing(simulate, seed, job):
    kind, allocator = job

    def run(mode):
        variables = {"SIMGPU_DATA": 0, "PYTORCH_ALLOC_CONF": allocator, "MEMSHIM_MODE": mode}
        return simulate(FITTING, kind, seed, **variables)

    with ThreadPoolExecutor() as pool:
        alone, managed = pool.map(run, ["off", "manage"])
    report = managed.report(status=seed % 2)
    assert managed.status == alone.status
    (*expected, without), (*output, under) = (run.stdout.splitlines() for run in (alone, managed))
    without, under = json.loads(without), json.loads(under)
    assert output == expected
    assert without["ms"] / under["ms"] >= 0.99
    # This loose bound only catches a CPU cost that grows with the job. `make bench-overhead`
    # measures the cost.
    assert under["cpu_s"] < 2 * without["cpu_s"] + 2
    assert report["stats"]["peak_host_bytes"] == 0
    assert report["warnings"] == []
    assert "out of memory" not in managed.stderr


@pytest.mark.parametrize(
    "switch",
    [
        "os.environ['PYTORCH_ALLOC_CONF'] = 'expandable_segments: True'; import torch",
        "import torch; torch.zeros(1).cuda(); "
        "torch.cuda.memory._set_allocator_settings('expandable_segments:True')",
    ],
)
def test_expandable_segments_however_they_are_turned_on(simulate, switch):
    program = f"""import os; {switch}
kept = [torch.zeros(3 << 30, dtype=torch.uint8, device="cuda")]
for _ in range(32):
    with torch.cuda.stream(torch.cuda.Stream()):
        kept += [torch.zeros(16, device="cuda"), torch.zeros(4 << 20, device="cuda")]
assert any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
assert torch.cuda.mem_get_info()[1] == 1 << 30
"""
    stats = simulate("-c", program, **SMALL_CARD).report()["stats"]
    assert stats["peak_unmanaged_bytes"] == 0
    assert stats["peak_host_bytes"] > 2 << 30


@pytest.mark.parametrize(
    "program",
    [
        """with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
    torch.zeros(800 << 20, dtype=torch.uint8, device="cuda")""",
        """torch._C._cuda_beginAllocateCurrentThreadToPool(0, torch.cuda.graph_pool_handle())
torch.zeros(800 << 20, dtype=torch.uint8, device="cuda")""",
        """torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
kept = [torch.empty(64 << 20, dtype=torch.uint8, device="cuda")]
torch._C._accelerator_setAllocatorSettings(
    "expandable_segments:True,expandable_segments_reserve:256M")
with torch.cuda.stream(torch.cuda.Stream()):
    kept.append(torch.empty(64 << 20, dtype=torch.uint8, device="cuda"))
torch.zeros(800 << 20, dtype=torch.uint8, device="cuda")""",
    ],
    ids=["MemPool", "graph pool", "small segment"],
)
def test_no_allocation_is_refused_while_there_is_room(simulate, program):
    program = f"""import torch
for size in 100, 200, 300:
    torch.zeros(size << 20, dtype=torch.uint8, device="cuda")
{program}
assert torch.cuda.memory_stats()["num_alloc_retries"] == 0
"""
    assert simulate("-c", program, **SMALL_CARD).report()["stats"]["out_of_memory_errors"] == 0


def test_a_cache_of_changing_shapes_pins_nothing_beside_a_pool_and_unvetted_kernels(simulate):
    variables = {"SIMGPU_DATA": 0, "MEMSHIM_OVERLAP": "off"}
    assert simulate(FITTING, "growing", 2, **variables).report()["stats"]["peak_host_bytes"] == 0


def test_reading_the_modules_leaves_the_program_alone(simulate):
    run = simulate(Path(__file__).with_name("touchy.py"), SIMGPU_DATA=0)
    report = run.report()
    assert {module["name"] for module in report["modules"]} >= {"*"}
    assert report["modules_note"] is None


def test_the_report_says_when_there_was_no_time_to_read_the_modules(simulate):
    program = """import torch
from torch import nn
def train(count):
    with torch.device("cuda"):
        model = nn.ModuleList([nn.Linear(8, 8), *(nn.ReLU() for _ in range(count))])
    model.forward = model[0].forward
    model(torch.zeros(4 + count, 8, device="cuda")).sum().backward()
    torch.optim.AdamW(model.parameters()).step()
    model(torch.zeros(5 + count, 8, device="cuda"))
    return model
kept = [train(30_000 + extra) for extra in range(6)]
"""
    assert "1% of the job's time" in simulate("-c", program, SIMGPU_DATA=0).report()["modules_note"]


def test_emptying_the_cache_in_each_step_does_not_pin_again(simulate):
    program = """import json, sys, torch
layers = [torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.GELU()) for _ in range(16)]
model = torch.nn.Sequential(*layers).cuda()
marks = [torch.cuda.Event(enable_timing=True) for _ in range(9)]
for mark in marks:
    mark.record()
    model(torch.zeros(100_000, 2048, device="cuda")).sum().backward()
    if sys.argv[1] == "empties":
        torch.cuda.empty_cache()
torch.cuda.synchronize()
print(json.dumps(marks[4].elapsed_time(marks[8])))
"""
    large = {"SIMGPU_DATA": 0, "MEMSHIM_HOST_LIMIT": "64GiB"}
    empties, keeps = (simulate("-c", program, way, **large) for way in ("empties", "keeps"))
    assert keeps.report()["stats"]["peak_host_bytes"] > 2 << 30
    assert empties.result() < 1.5 * keeps.result()


def test_shapes_that_change_pin_little_more_than_the_overflow(simulate):
    limit = 6 << 30
    variables = {"SIMGPU_DATA": 0, "MEMSHIM_DEVICE_LIMIT": limit, "MEMSHIM_HOST_LIMIT": "64GiB"}
    stats = simulate(FITTING, "growing", 0, **variables).report()["stats"]
    needed = stats["peak_host_bytes"] - stats["peak_clean_copy_bytes"]
    assert needed <= 1.3 * (stats["peak_tensor_bytes"] - limit) + (1 << 30)
