"""The ctypes bindings for memshim.h, and the exceptions that stand for its status codes.

The functions are looked up in the running process, so the library must already be preloaded. The
structs and constants here must match memshim.h.
"""

import ctypes
from ctypes import c_char, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

MAX_LAYERS = 1024
TEXT_BYTES = 1024
UNKNOWN = 2**64 - 1


class Error(RuntimeError):
    """A call to memshim failed. Each subclass stands for one cause."""


class NotLoadedError(Error):
    """libmemshim.so is not in this process."""


class InactiveError(Error):
    """The call is not available with the current MEMSHIM_MODE or MEMSHIM_POLICY."""


class InvalidError(Error, ValueError):
    """An argument is not valid."""


class NotManagedError(Error):
    """The tensor is not in device memory that memshim manages."""


class BusyError(Error):
    """An open graph capture or unfinished GPU work prevents the call for now. No data was lost."""


class NoMemoryError(Error):
    """The call needs more memory than the device limit or the host limit allows."""


class DoesNotFitError(Error):
    """The model is too large for its devices, by `excess_bytes`."""

    excess_bytes: int = 0


class CannotWriteError(Error):
    """The report could not be written."""


# The exception for each nonzero memshim_status, in the order of that enum.
ERRORS = (
    InactiveError,
    InvalidError,
    NotManagedError,
    BusyError,
    NoMemoryError,
    DoesNotFitError,
    CannotWriteError,
)


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    """Builds a ctypes `_fields_` list from pairs of a type and space-separated field names."""
    return [(name, kind) for kind, names in groups for name in names.split()]


class Struct(ctypes.Structure):
    def to_dict(self) -> dict[str, Any]:
        values = {field[0]: getattr(self, field[0]) for field in self._fields_}
        return {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in values.items()
        }

    def fill(self, **values: float) -> None:
        """Sets fields. Raises InvalidError for a number that ctypes would silently wrap around."""
        for name, value in values.items():
            setattr(self, name, value)
            if getattr(self, name) != value:
                raise InvalidError(f"{name}={value!r} is out of range")


class Model(Struct):
    _fields_ = fields(
        (c_uint32, "layers devices"),
        (c_uint64, "layer_parameters device_limit_bytes"),
        (c_uint32, "batch parameter_bytes optimizer_bytes"),
        (c_uint64, "layer_activation_bytes layer_input_bytes"),
    )


class Partition(Struct):
    _fields_ = fields((c_uint32, "device first_layer last_layer"), (c_uint64, "parameters bytes"))


class Analysis(Struct):
    _fields_ = fields(
        (c_uint32, "partition_count checkpoint_count"),
        (Partition * MAX_LAYERS, "partitions"),
        (c_uint32 * MAX_LAYERS, "checkpoint_layers"),
        (c_uint64, "peak_bytes excess_bytes largest_batch"),
        (c_uint64, "saved_by_partitions saved_by_checkpoints saved_by_optimizer_offload"),
        (c_char * TEXT_BYTES, "advice"),
    )


class Buffer(Struct):
    _fields_ = fields((c_void_p, "address"), (c_size_t, "size_bytes"))


class Statistics(Struct):
    _fields_ = fields(
        (c_uint64, "allocated_bytes device_bytes host_bytes device_limit_bytes"),
        (c_uint64, "peak_allocated_bytes peak_tensor_bytes peak_device_bytes peak_host_bytes"),
        (c_uint64, "bytes_to_host bytes_to_device cache_hits cache_misses"),
        (c_uint64, "parameter_bytes gradient_bytes optimizer_bytes activation_bytes"),
        (c_uint64, "steps checkpoint_count offloaded_parameters_count saved_bytes"),
    )


class Advice(Struct):
    _fields_ = fields(
        (c_char * 32, "id"),
        (c_char * 96, "title"),
        (c_char * TEXT_BYTES, "evidence change"),
        (c_int, "priority"),
        (c_uint64, "saved_bytes saved_traffic_bytes"),
        (c_double, "saved_seconds"),
    )


class ComputeSettings(Struct):
    _fields_ = fields(
        (c_uint32, "batch_size min_batch_size max_batch_size batch_window precision_window"),
        (c_int, "precision"),
        (c_double, "batch_factor batch_memory_threshold batch_performance_threshold"),
        (c_double, "precision_memory_threshold precision_performance_threshold"),
    )


class ComputeState(Struct):
    _fields_ = fields(
        (c_uint32, "batch_size"),
        (c_int, "precision"),
        (c_uint64, "steps batch_changes precision_changes"),
        (c_double, "mean_memory_use mean_performance"),
    )


PROCESS = ctypes.CDLL(None)


def is_loaded() -> bool:
    """Returns whether libmemshim.so is in this process. Importing this package does not load it."""
    return hasattr(PROCESS, "memshim_version")


def function(name: str) -> Any:
    """Returns the C function `memshim_<name>`, or raises NotLoadedError."""
    if not is_loaded():
        raise NotLoadedError(
            "memshim is not loaded in this process. Start the program with "
            "`memshim run -- python ...`, or with libmemshim.so in LD_PRELOAD."
        )
    return getattr(PROCESS, f"memshim_{name}")


def call(name: str, *arguments: object) -> None:
    """Calls `memshim_<name>`, and raises the matching exception if its status is not MEMSHIM_OK."""
    status = function(name)(*arguments)
    if status != 0:
        last_error = function("last_error")
        last_error.restype = ctypes.c_char_p
        kind = ERRORS[status - 1] if status <= len(ERRORS) else Error
        raise kind(last_error().decode(errors="replace"))
