"""Moving tensors, and saying how they should move."""

from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref, c_double, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Protocol, cast

from memshim import _native


class Tensor(Protocol):
    """What memshim needs of a tensor. A torch.Tensor is one."""

    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def is_cuda(self) -> bool: ...
    def data_ptr(self) -> int: ...
    def element_size(self) -> int: ...
    def stride(self) -> Sequence[int]: ...


class Module(Protocol):
    """What memshim needs of a module. A torch.nn.Module is one."""

    def named_parameters(self) -> Iterable[tuple[str, Tensor]]: ...
    def named_buffers(self) -> Iterable[tuple[str, Tensor]]: ...


Tensors = Tensor | Module | Iterable["Tensors"]


def named(tensors: Tensors, name: str = "") -> list[tuple[str, Tensor]]:
    """Each tensor, under the name and its own place in the module or the list."""
    if hasattr(tensors, "data_ptr"):
        extent(cast(Tensor, tensors))  # so that a bad one is refused before any is moved
        return [(name, cast(Tensor, tensors))]
    parts: Iterable[tuple[object, Tensors]]
    if hasattr(tensors, "named_parameters"):
        module = cast(Module, tensors)
        held = [*module.named_parameters(), *module.named_buffers()]
        # Only a module that has nothing on a GPU is an error.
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
    """From its first element to its last, which for a view takes in what lies between."""
    if not tensor.is_cuda:
        raise _native.NotManagedError("the tensor is not on a GPU")
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    size_bytes = 0 if 0 in tensor.shape else (last + 1) * tensor.element_size()
    return c_void_p(tensor.data_ptr()), c_size_t(size_bytes)


def encode(name: str) -> bytes:
    return name.replace("\0", "\ufffd").encode(errors="replace")


def create_checkpoint(layer: int, activations: Tensors) -> None:
    """Parks a layer's activations on the host until they are next used."""
    extents = [_native.Buffer(*extent(tensor)) for _, tensor in named(activations)]
    buffers = (_native.Buffer * len(extents))(*extents)
    if c_uint32(layer).value != layer:
        raise _native.InvalidError(f"layer={layer} is out of range")
    _native.call("create_checkpoint", c_uint32(layer), buffers, c_size_t(len(buffers)))


def offload_parameter(name: str, tensor: Tensors) -> None:
    """Moves parameters to the host now. They can still be used, which brings them back."""
    for label, each in named(tensor, name):
        address, size_bytes = extent(each)
        shape = byref(c_int64(size_bytes.value))
        _native.call("offload_parameter", encode(label), address, shape, c_size_t(1), b"uint8")


def prefetch(tensor: Tensors) -> None:
    """Starts moving the tensors to the device."""
    call_on_each("prefetch", tensor)


def pin(tensor: Tensors) -> None:
    """Keeps the tensors on the device until they are unpinned or freed.

    If one does not fit, those before it stay pinned.
    """
    call_on_each("pin", tensor)


def unpin(tensor: Tensors) -> None:
    """Lets the tensors move again."""
    call_on_each("unpin", tensor)


def set_importance(tensor: Tensors, importance: float) -> None:
    """From 0 to 1, where the default is 0.5. Only MEMSHIM_POLICY=importance heeds it."""
    call_on_each("set_importance", tensor, c_double(importance))


def optimize() -> int:
    """Releases the memory that no allocation uses, and returns how many bytes that was."""
    released = c_uint64()
    _native.call("optimize", byref(released))
    return released.value
