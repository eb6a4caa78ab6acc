"""Functions that label tensors and steps for the report, and read statistics and advice."""

import os
from ctypes import byref, c_size_t
from dataclasses import dataclass
from typing import Literal, get_args

from memshim import _native
from memshim._moves import Tensors, encode, extent, named

Role = Literal["parameter", "gradient", "optimizer", "activation"]
Priority = Literal["low", "medium", "high"]

MOST_ADVICE = 64


@dataclass(frozen=True)
class Statistics:
    """The present state, and the peaks and totals of the run so far.

    memshim_statistics in memshim.h describes each field. A field is None if memshim could not
    observe its value.
    """

    allocated_bytes: int
    device_bytes: int
    host_bytes: int
    device_limit_bytes: int | None
    peak_allocated_bytes: int
    peak_tensor_bytes: int | None
    peak_device_bytes: int
    peak_host_bytes: int
    bytes_to_host: int
    bytes_to_device: int
    cache_hits: int
    cache_misses: int
    parameter_bytes: int | None
    gradient_bytes: int | None
    optimizer_bytes: int | None
    activation_bytes: int | None
    steps: int | None
    checkpoint_count: int | None
    offloaded_parameters_count: int | None
    saved_bytes: int


@dataclass(frozen=True)
class Advice:
    """One recommendation from the report.

    A saving is 0 if the change saves nothing of that kind. `saved_traffic_bytes` and
    `saved_seconds` are the savings in each step.
    """

    id: str
    title: str
    evidence: str
    change: str
    priority: Priority
    saved_bytes: int
    saved_traffic_bytes: int
    saved_seconds: float


def name(tensor: Tensors, name: str, role: Role | None = None) -> None:
    """Names the tensors in the report. If `role` is given, it replaces the inferred role."""
    roles = (None, *get_args(Role))
    if role not in roles:
        raise _native.InvalidError(f"{role!r} is not a role; expected one of {roles}")
    for label, each in named(tensor, name):
        _native.call("name", extent(each)[0], encode(label), roles.index(role))


def mark_step() -> None:
    """Marks the end of a training step.

    From the first call on, the statistics and the report count only the steps that are marked in
    this way.
    """
    _native.call("mark_step")


def statistics() -> Statistics:
    """Returns the statistics of the run so far."""
    native = _native.Statistics()
    _native.call("get_statistics", byref(native))
    values = native.to_dict()
    values.update({key: None for key, value in values.items() if value == _native.UNKNOWN})
    return Statistics(**values)


def advice() -> list[Advice]:
    """Returns the advice that the report would give now, best first."""
    items, count = (_native.Advice * MOST_ADVICE)(), c_size_t()
    _native.call("get_advice", items, c_size_t(len(items)), byref(count))
    return [
        Advice(**{**item.to_dict(), "priority": get_args(Priority)[item.priority]})
        for item in items[: count.value]
    ]


def write_report(path: str | os.PathLike[str] | None = None) -> None:
    """Writes the report now to `path`, or by default to the file that MEMSHIM_REPORT names."""
    if path is not None and b"\0" in os.fsencode(path):
        raise _native.InvalidError("the report's path contains a null byte")
    _native.call("write_report", None if path is None else os.fsencode(path))
