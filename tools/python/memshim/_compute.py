"""The compute manager, which advises on batch size and precision."""

from ctypes import byref, c_double
from dataclasses import dataclass
from typing import Literal, get_args

from memshim import _native

Precision = Literal["fp16", "bf16", "fp32"]


@dataclass(frozen=True)
class ComputeState:
    batch_size: int
    precision: Precision
    steps: int
    batch_changes: int
    precision_changes: int
    mean_memory_use: float
    mean_performance: float


def configure_compute(*, precision: Precision | None = None, **settings: float) -> None:
    """Starts the manager afresh. The settings are the fields of memshim_compute_settings."""
    native = _native.ComputeSettings()
    _native.function("compute_defaults")(byref(native))
    for unknown in settings.keys() - native.to_dict().keys():
        raise TypeError(f"{unknown} is not a setting; expected one of {list(native.to_dict())}")
    if precision is not None:
        if precision not in get_args(Precision):
            raise _native.InvalidError(f"{precision!r} is not one of {get_args(Precision)}")
        native.precision = get_args(Precision).index(precision)
    native.fill(**settings)
    _native.call("compute_configure", byref(native))


def compute_state() -> ComputeState:
    """The batch size and precision that the manager advises now."""
    native = _native.ComputeState()
    _native.call("compute_query", byref(native))
    return ComputeState(**{**native.to_dict(), "precision": get_args(Precision)[native.precision]})


def update_compute(memory_use: float, performance: float) -> ComputeState:
    """Gives the manager one step. From the first call on, memshim no longer feeds it."""
    _native.call("compute_update", c_double(memory_use), c_double(performance))
    return compute_state()
