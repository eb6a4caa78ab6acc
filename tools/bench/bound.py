"""Estimates a lower bound on the step time of any pager, even one that knows the future.

The input is a trace that simgpu wrote (SIMGPU_TRACE) while the job ran without a memory limit.
table.py compares memshim's speed with the bound.

Consider any interval of consecutive launches. The tensors that the interval writes and leaves alive
must fit on the device or be copied to the host. The tensors that it uses and that existed before it
must have been on the device or be copied in. So the interval lasts at least as long as its kernels,
and at least as long as PCIe needs for the bytes beyond the limit. The bounds of consecutive
intervals add up, and dynamic programming finds the division into intervals that gives the largest
sum.

Between GPUs without peer access, a collective's bytes cross PCIe too. They count in each interval
that contains both the collective's launch and the next use of its tensors, since the collective
must have ended by that use.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# The number of points in each step at which an interval may begin or end.
POINTS_A_STEP = 160
Floats = NDArray[np.float64]


@dataclass
class Trace:
    """A parsed trace. Times are counts of launches, and tensors are numbered by first use."""

    launches: int = 0
    sizes: list[int] = field(default_factory=list)  # bytes, by tensor
    births: list[int] = field(default_factory=list)  # the time of the first use, by tensor
    deaths: dict[int, int] = field(default_factory=dict)  # the time of the free, by tensor
    uses: list[tuple[int, int]] = field(default_factory=list)  # time and tensor
    updates: set[int] = field(default_factory=set)  # the times of optimizer kernels
    exchanges: list[tuple[int, int, int]] = field(default_factory=list)  # launch, bytes out and in
    kernels: list[int] = field(default_factory=list)  # the time of each kernel
    seconds: list[float] = field(default_factory=list)  # the duration of each kernel
    marks: list[int] = field(default_factory=list)  # the time at each of read_trace's `offsets`


def read_trace(path: Path, offsets: list[int]) -> Trace:
    trace = Trace()
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))
    offset = 0
    with path.open() as lines:
        for line in lines:
            while len(trace.marks) < len(offsets) and offset >= offsets[len(trace.marks)]:
                trace.marks.append(trace.launches)
            offset += len(line)
            what, *words = line.split()
            if what == "run":
                trace.launches += 1
            elif what == "kernel":
                trace.kernels.append(trace.launches)
                if "multi_tensor_apply" in words[0] and "LpNorm" not in words[0]:
                    trace.updates.add(trace.launches)
            elif what == "exchange":
                trace.exchanges.append((trace.launches, int(words[0]), int(words[1])))
            elif what == "took":
                trace.seconds.append(int(words[0]) / 1e9)
            elif what == "free" and words[0] in numbers:
                trace.deaths[numbers[words[0]]] = trace.launches
            elif what == "use":
                if numbers[words[0]] == len(trace.sizes):
                    trace.sizes.append(int(words[1]))
                    trace.births.append(trace.launches)
                trace.uses.append((trace.launches, numbers[words[0]]))
    trace.marks += [trace.launches] * (len(offsets) - len(trace.marks))
    return trace


@dataclass(frozen=True)
class Card:
    """A GPU's memory limit and PCIe link.

    A duplex share is the fraction of its speed that one direction keeps while both are busy.
    """

    limit_bytes: float
    bytes_per_second: float
    duplex_share_to_device: float
    duplex_share_to_host: float

    def seconds_for(self, held_bytes: Floats, exchanged_bytes: Floats) -> Floats:
        """Returns the PCIe time for the held bytes beyond the limit plus all the exchanged bytes.

        Row 0 of each array is for copies to the host, and row 1 is for copies to the device. While
        both directions are busy, each is slower.
        """
        excess = np.maximum(held_bytes - self.limit_bytes, 0) + exchanged_bytes
        shares = np.array([[self.duplex_share_to_host], [self.duplex_share_to_device]])
        both = (excess / shares).min(axis=0)
        saved = both * max(shares.sum() - 1, 0)
        seconds: Floats = (excess.sum(axis=0) - saved) / self.bytes_per_second
        return seconds


def exchange_deadlines(trace: Trace) -> list[int]:
    """Returns, for each collective, the time by which it must have ended.

    That time is the latest of its tensors' next uses, or the end of the trace if there is none.
    """
    next_use: dict[int, int] = {}
    deadlines: dict[int, int] = {}
    for time, tensor in reversed(trace.uses):
        if next_use.get(tensor, time) > time:
            deadlines[time] = max(deadlines.get(time, 0), next_use[tensor])
        next_use[tensor] = time
    return [deadlines.get(launch, trace.launches) for launch, _, _ in trace.exchanges]


def shortest_step(path: Path, step_ends: list[int], timed_steps: int, card: Card) -> float:
    """Returns the lower bound in seconds for one step, averaged over the last `timed_steps`.

    `step_ends` are the byte offsets in the trace file at which the steps ended.
    """
    trace = read_trace(path, step_ends)
    sizes, births = np.array(trace.sizes, float), np.array(trace.births)
    deaths = np.array([trace.deaths.get(n, trace.launches) for n in range(len(sizes))])
    clock = np.zeros(trace.launches + 1)
    clock[np.array(trace.kernels[: len(trace.seconds)]) + 1] = trace.seconds
    clock = clock.cumsum()
    live = np.zeros(trace.launches + 2)
    np.add.at(live, births + 1, sizes)
    np.add.at(live, deaths + 1, -sizes)
    live = live.cumsum()

    # Two extra steps warm up the dynamic program. Each step is cut into equal parts, and intervals
    # may begin and end only at the launch with the most live memory in each part.
    ends = trace.marks[-timed_steps - 3 :]
    edges = [np.linspace(a, b, POINTS_A_STEP + 1).astype(int) for a, b in itertools.pairwise(ends)]
    points = np.array(
        [
            a + live[a : max(b, a + 1)].argmax()
            for cuts in edges
            for a, b in itertools.pairwise(cuts)
        ]
    )
    times, tensors = np.array(trace.uses).T
    slots = np.searchsorted(points, times, "right")
    is_write = (births[tensors] == times) | np.isin(times, list(trace.updates))

    last_use, last_write = np.zeros(len(sizes), int), np.zeros(len(sizes), int)
    born_slots = np.searchsorted(points, births, "right")
    launches, *exchanges = np.array(trace.exchanges, int).reshape(-1, 3).T
    launch_slots = np.searchsorted(points, np.array(launches, int), "right")
    due_slots = np.searchsorted(points, np.array(exchange_deadlines(trace), int), "right")
    best = np.zeros(len(points))
    for end in range(1, len(points)):
        last_use[tensors[slots == end]] = end
        last_write[tensors[(slots == end) & is_write]] = end
        stays = sizes * (deaths >= points[end])
        # Each array below has one element for each possible start of an interval that ends here.
        out_bytes = sum_from(last_write, stays, end)
        counts = sizes * (last_use > born_slots)
        in_bytes = sum_from(last_use, counts, end) - sum_from(
            np.minimum(born_slots, end), counts, end
        )
        is_due = due_slots <= end
        exchanged = [sum_from(launch_slots[is_due], way[is_due], end) for way in exchanges]
        seconds = np.maximum(
            clock[points[end]] - clock[points[:end]],
            card.seconds_for(np.stack([out_bytes, in_bytes]), np.stack(exchanged)),
        )
        best[end] = (best[:end] + seconds).max()
    return float(best[-1] - best[-1 - timed_steps * POINTS_A_STEP]) / timed_steps


def sum_from(slots: NDArray[np.int_], weights: Floats, end: int) -> Floats:
    """Returns, for each start below `end`, the sum of the weights whose slot is after the start."""
    totals: Floats = np.bincount(slots, weights, end + 1)[:0:-1].cumsum()[::-1]
    return totals
