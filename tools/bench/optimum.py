"""The fewest bytes that any pager could move, knowing the future, from a SIMGPU_TRACE.

It moves single bytes, never copies dead or unwritten ones, and evicts what is needed last,
which is optimal for divisible items (Belady). Everything is used from the device.
"""

import heapq
import math
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Launch:
    offset: int
    freed_before: list[int] = field(default_factory=list)
    sizes: dict[int, int] = field(default_factory=dict)
    next_use: dict[int, float] = field(default_factory=dict)


def read_launches(trace: Path) -> list[Launch]:
    launches = [Launch(0)]
    offset = 0
    for line in trace.read_text().splitlines():
        offset += len(line) + 1
        what, *numbers = line.split()
        if what == "run":
            launches.append(Launch(offset))
        elif what == "free":
            launches[-1].freed_before.append(int(numbers[0]))
        elif what == "use":
            launches[-1].sizes[int(numbers[0])] = int(numbers[1])
    # Death counts as a use: bytes that die before room is needed are better left alone.
    upcoming: dict[int, float] = {}
    for time, launch in reversed(list(enumerate(launches))):
        launch.next_use = {tensor: upcoming.get(tensor, math.inf) for tensor in launch.sizes}
        upcoming.update(dict.fromkeys([*launch.sizes, *launch.freed_before], time))
    return launches


def fewest_bytes(trace: Path, limit_bytes: int, span: tuple[int, int]) -> int:
    """Bytes moved, both ways, by the launches whose lines lie within `span` of the file."""
    on_device: dict[int, int] = {}
    due: dict[int, float] = {}
    victims: list[tuple[float, int]] = []
    used = moved = 0
    for launch in read_launches(trace):
        counts = span[0] <= launch.offset < span[1]
        for tensor in launch.freed_before:
            used -= on_device.pop(tensor, 0)
        for tensor, size in launch.sizes.items():
            moved += counts * (size - on_device.get(tensor, size))
            used += size - on_device.get(tensor, 0)
            on_device[tensor] = size
        while used > limit_bytes and victims:
            latest, tensor = victims[0]
            is_current = due[tensor] == -latest and tensor not in launch.sizes
            evicted = min(on_device.get(tensor, 0), used - limit_bytes) if is_current else 0
            if evicted == 0:
                heapq.heappop(victims)
                continue
            on_device[tensor] -= evicted
            used -= evicted
            moved += counts * evicted
        for tensor, time in launch.next_use.items():
            due[tensor] = time
            heapq.heappush(victims, (-time, tensor))
    return moved
