"""Times the steps of the benchmark's jobs on simgpu, and prints the result for rows.py to read."""

import ctypes
import json
import os
import time

import peers
import torch

WARM_STEPS = 5
TIMED_STEPS = 4
STEPS = WARM_STEPS + TIMED_STEPS + 1


class SimgpuStats(ctypes.Structure):
    """A copy of struct simgpu_stats in simgpu.h, whose layout it must match."""

    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in (
            *("clock_ns", "calls", "device_bytes", "device_frames", "host_frames"),
            *("peak_device_frames", "peak_host_frames", "bytes_to_host", "bytes_to_device"),
            *("bytes_in_place", "unmaps", "events", "injected_failures"),
        )
    )


class Clock:
    """Records the time and simgpu's counters. A job calls it at the end of each of its STEPS."""

    def __init__(self) -> None:
        self.ends: list[torch.cuda.Event] = []
        self.stats: list[SimgpuStats] = []
        self.trace_offsets: list[int] = []

    def __call__(self) -> None:
        self.ends.append(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]
        self.ends[-1].record()
        driver = ctypes.CDLL("libcuda.so.1")
        driver.simgpu_stats.restype = SimgpuStats
        self.stats.append(driver.simgpu_stats())
        trace = os.environ.get("SIMGPU_TRACE")
        self.trace_offsets.append(os.path.getsize(trace) if trace else 0)

    def print(self) -> None:
        """Prints the averages over the timed steps as one line of JSON."""
        torch.cuda.synchronize()
        first, last = WARM_STEPS - 1, WARM_STEPS - 1 + TIMED_STEPS

        def each_step(name: str) -> float:
            return (
                float(getattr(self.stats[last], name) - getattr(self.stats[first], name))
                / TIMED_STEPS
            )

        result = {
            "step_ns": self.ends[first].elapsed_time(self.ends[last]) * 1e6 / TIMED_STEPS,
            "written_bytes": each_step("bytes_to_host"),
            "moved_bytes": each_step("bytes_to_host") + each_step("bytes_to_device"),
            "in_place_bytes": each_step("bytes_in_place"),
            "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
            "weight_bytes": peers.weight_bytes,
            "steps": TIMED_STEPS,
            "step_ends": self.trace_offsets[: last + 1],
        }
        print(json.dumps(result))
        # PyTorch aborts if Python exits while the autograd thread still needs the GIL.
        time.sleep(0.1)
