"""Controls and queries memshim from inside a program that runs under it.

This package wraps the C API in memshim.h, and docs/api.md is its manual. It does not load the
library. Every function except `is_loaded` raises NotLoadedError if libmemshim.so is not preloaded,
and a failed call raises a subclass of `Error`.
"""

from memshim._compute import ComputeState, compute_state, configure_compute, update_compute
from memshim._explain import Advice, Statistics, advice, mark_step, name, statistics, write_report
from memshim._model import Analysis, Partition, analyze_model
from memshim._moves import (
    Module,
    Tensor,
    Tensors,
    create_checkpoint,
    offload_parameter,
    optimize,
    pin,
    prefetch,
    set_importance,
    unpin,
)
from memshim._native import (
    BusyError,
    CannotWriteError,
    DoesNotFitError,
    Error,
    InactiveError,
    InvalidError,
    NoMemoryError,
    NotLoadedError,
    NotManagedError,
    is_loaded,
)

__all__ = [
    "Advice",
    "Analysis",
    "BusyError",
    "CannotWriteError",
    "ComputeState",
    "DoesNotFitError",
    "Error",
    "InactiveError",
    "InvalidError",
    "Module",
    "NoMemoryError",
    "NotLoadedError",
    "NotManagedError",
    "Partition",
    "Statistics",
    "Tensor",
    "Tensors",
    "advice",
    "analyze_model",
    "compute_state",
    "configure_compute",
    "create_checkpoint",
    "is_loaded",
    "mark_step",
    "name",
    "offload_parameter",
    "optimize",
    "pin",
    "prefetch",
    "set_importance",
    "statistics",
    "unpin",
    "update_compute",
    "write_report",
]
