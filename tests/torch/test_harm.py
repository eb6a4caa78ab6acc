"""Rule 9: jobs that fit, and PyTorch's cache. Times are simgpu's modelled ones."""

import itertools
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
    report = managed.report()
    assert alone.result()["ms"] / managed.result()["ms"] >= 0.99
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
assert torch.cuda.mem_get_info()[1] < 1 << 30
"""
    stats = simulate("-c", program, **SMALL_CARD).report()["stats"]
    assert stats["peak_unmanaged_bytes"] == 0
    assert stats["peak_host_bytes"] > 2 << 30


def test_a_program_with_a_pool_of_its_own_is_never_refused(simulate):
    program = """import torch
for size in 100, 200, 300:
    torch.zeros(size << 20, dtype=torch.uint8, device="cuda")
with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
    torch.zeros(800 << 20, dtype=torch.uint8, device="cuda")
assert torch.cuda.memory_stats()["num_alloc_retries"] == 0
"""
    assert simulate("-c", program, **SMALL_CARD).report()["stats"]["peak_host_bytes"] > 0


def test_emptying_the_cache_in_each_step_does_not_pin_again(simulate):
    program = """import json, sys, time, torch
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
time.sleep(0.1)  # PyTorch aborts if Python ends before its autograd thread is done with the GIL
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
