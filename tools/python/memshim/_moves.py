"""Functions that move tensors between the device and the host, or control how they move.

Each function that takes tensors accepts a tensor, a module, or a list or dict of those. memshim
moves whole pages, so a call also affects other tensors in the same pages. The protocols below let
the package work without importing PyTorch.
"""

from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref, c_double, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Protocol, cast

from memshim import _native


class Tensor(Protocol):
    """The part of torch.Tensor's interface that memshim uses."""

    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def is_cuda(self) -> bool: ...
    def data_ptr(self) -> int: ...
    def element_size(self) -> int: ...
    def stride(self) -> Sequence[int]: ...


class Module(Protocol):
    """The part of torch.nn.Module's interface that memshim uses."""

    def named_parameters(self) -> Iterable[tuple[str, Tensor]]: ...
    def named_buffers(self) -> Iterable[tuple[str, Tensor]]: ...


Tensors = Tensor | Module | Iterable["Tensors"]


def named(tensors: Tensors, name: str = "") -> list[tuple[str, Tensor]]:
    """Flattens `tensors` into (label, tensor) pairs.

    A label is `name` followed by the tensor's path in the module, list or dict, joined by dots.
    """
    if hasattr(tensors, "data_ptr"):
        extent(cast(Tensor, tensors))  # raises for a bad tensor before any tensor is moved
        return [(name, cast(Tensor, tensors))]
    parts: Iterable[tuple[object, Tensors]]
    if hasattr(tensors, "named_parameters"):
        module = cast(Module, tensors)
        held = [*module.named_parameters(), *module.named_buffers()]
        # Skip CPU tensors, unless the module has no others. In that case they raise an error.
        parts = [(key, tensor) for key, tensor in held if tensor.is_cuda] or held
    elif isinstance(tensors, Mapping):
        parts = tensors.items()
    elif isinstance(tensors, Iterable) and not isinstance(tensors, str | bytes):
        parts = enumerate(tensors)
    else:
        raise TypeError(f"expected a tensor, a module or a list, not {type(tensors).__name__}")
    return [each for key, part in parts for each in named(part, f"{name}.{key}")]


def call_on_each(function: str, tensors: Tensors, *arguments: c_double) -> None:
    for _, tensor in named(tensors):
        _native.call(function, *extent(tensor), *arguments)


def extent(tensor: Tensor) -> tuple[c_void_p, c_size_t]:
    """Returns the address and size of the bytes from the tensor's first element to its last.

    For a view that is not contiguous, the range includes the bytes between the elements.
    """
    if not tensor.is_cuda:
        raise _native.NotManagedError("the tensor is not on a GPU")
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    size_bytes = 0 if 0 in tensor.shape else (last + 1) * tensor.element_size()
    return c_void_p(tensor.data_ptr()), c_size_t(size_bytes)


def encode(name: str) -> bytes:
    return name.replace("\0", "\ufffd").encode(errors="replace")


def create_checkpoint(layer: int, activations: Tensors) -> None:
    """Moves a layer's activations to the host, where they stay until they are next used."""
    extents = [_native.Buffer(*extent(tensor)) for _, tensor in named(activations)]
    buffers = (_native.Buffer * len(extents))(*extents)
    if c_uint32(layer).value != layer:
        raise _native.InvalidError(f"layer={layer} is out of range")
    _native.call("create_checkpoint", c_uint32(layer), buffers, c_size_t(len(buffers)))


def offload_parameter(name: str, tensor: Tensors) -> None:
    """Moves parameters to the host now. They stay usable, and a use can bring them back."""
    for label, each in named(tensor, name):
        address, size_bytes = extent(each)
        shape = byref(c_int64(size_bytes.value))
        _native.call("offload_parameter", encode(label), address, shape, c_size_t(1), b"uint8")


def prefetch(tensor: Tensors) -> None:
    """Starts moving the tensors to the device."""
    call_on_each("prefetch", tensor)


def pin(tensor: Tensors) -> None:
    """Locks the tensors on the device until they are unpinned or freed.

    If a tensor does not fit, the call raises an error and the tensors before it stay locked.
    """
    call_on_each("pin", tensor)


def unpin(tensor: Tensors) -> None:
    """Undoes `pin`, so that the tensors can move again."""
    call_on_each("unpin", tensor)


def set_importance(tensor: Tensors, importance: float) -> None:
    """Sets the tensors' importance, from 0 to 1. The default is 0.5.

    Tensors of lower importance are evicted sooner. Only MEMSHIM_POLICY=importance uses the value.
    """
    call_on_each("set_importance", tensor, c_double(importance))


def optimize() -> int:
    """Releases the memory that memshim holds and no allocation uses. Returns the bytes released."""
    released = c_uint64()
    _native.call("optimize", byref(released))
    return released.value
