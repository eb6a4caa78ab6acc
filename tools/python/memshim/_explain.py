"""Telling memshim about the program, and reading what it has found."""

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
    """None stands for what could not be observed."""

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
    """A saving is 0 where the change does not save that. Traffic and seconds are for a step."""

    id: str
    title: str
    evidence: str
    change: str
    priority: Priority
    saved_bytes: int
    saved_traffic_bytes: int
    saved_seconds: float


def name(tensor: Tensors, name: str, role: Role | None = None) -> None:
    """Names the tensors in the report. A role replaces the inferred one."""
    roles = (None, *get_args(Role))
    if role not in roles:
        raise _native.InvalidError(f"{role!r} is not a role; expected one of {roles}")
    for label, each in named(tensor, name):
        _native.call("name", extent(each)[0], encode(label), roles.index(role))


def mark_step() -> None:
    """A step has ended. From the first call on, only these count."""
    _native.call("mark_step")


def statistics() -> Statistics:
    """The run so far."""
    native = _native.Statistics()
    _native.call("get_statistics", byref(native))
    values = native.to_dict()
    values.update({key: None for key, value in values.items() if value == _native.UNKNOWN})
    return Statistics(**values)


def advice() -> list[Advice]:
    """What the report would advise now, best first."""
    items, count = (_native.Advice * MOST_ADVICE)(), c_size_t()
    _native.call("get_advice", items, c_size_t(len(items)), byref(count))
    return [
        Advice(**{**item.to_dict(), "priority": get_args(Priority)[item.priority]})
        for item in items[: count.value]
    ]


def write_report(path: str | os.PathLike[str] | None = None) -> None:
    """Writes the report now, by default to MEMSHIM_REPORT."""
    if path is not None and b"\0" in os.fsencode(path):
        raise _native.InvalidError("the path holds a null byte")
    _native.call("write_report", None if path is None else os.fsencode(path))
