"""The compute manager, which recommends a batch size and a precision.

The manager only advises, and a program may follow its advice. It takes one sample of memory use and
performance for each training step. docs/accounting.md gives its rules.
"""

from ctypes import byref, c_double
from dataclasses import dataclass
from typing import Literal, get_args

from memshim import _native

Precision = Literal["fp16", "bf16", "fp32"]


@dataclass(frozen=True)
class ComputeState:
    """The current recommendation, and the statistics of the samples behind it."""

    batch_size: int
    precision: Precision
    steps: int
    batch_changes: int
    precision_changes: int
    mean_memory_use: float
    mean_performance: float


def configure_compute(*, precision: Precision | None = None, **settings: float) -> None:
    """Resets the compute manager and applies new settings.

    The keywords are the fields of memshim_compute_settings in memshim.h. A setting that is left out
    takes its default.
    """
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
    """Returns the batch size and precision that the compute manager recommends now."""
    native = _native.ComputeState()
    _native.call("compute_query", byref(native))
    return ComputeState(**{**native.to_dict(), "precision": get_args(Precision)[native.precision]})


def update_compute(memory_use: float, performance: float) -> ComputeState:
    """Gives the compute manager the sample for one training step, and returns its new state.

    By default memshim supplies the samples: `memory_use` is the step's peak as a fraction of the
    device limit, and `performance` is the fraction of the step without stalls. The first call to
    this function restarts the manager, and from then on memshim supplies no samples.
    """
    _native.call("compute_update", c_double(memory_use), c_double(performance))
    return compute_state()
