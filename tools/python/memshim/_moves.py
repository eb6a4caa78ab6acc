"""Moving tensors, and saying how they should move."""

from collections.abc import Iterable, Sequence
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


def extent(tensor: Tensor) -> tuple[c_void_p, c_size_t]:
    """From its first element to its last, which for a view takes in what lies between."""
    if not hasattr(tensor, "data_ptr"):
        raise TypeError(f"expected a tensor, not {type(tensor).__name__}")
    if not tensor.is_cuda:
        raise _native.NotManagedError("the tensor is not on a GPU")
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    size_bytes = 0 if 0 in tensor.shape else (last + 1) * tensor.element_size()
    return c_void_p(tensor.data_ptr()), c_size_t(size_bytes)


def encode(name: str) -> bytes:
    return name.replace("\0", "\ufffd").encode(errors="replace")


def create_checkpoint(layer: int, activations: Tensor | Iterable[Tensor]) -> None:
    """Parks a layer's activations on the host until they are next used."""
    tensors = activations if not hasattr(activations, "data_ptr") else [activations]
    extents = [_native.Buffer(*extent(tensor)) for tensor in cast(Iterable[Tensor], tensors)]
    buffers = (_native.Buffer * len(extents))(*extents)
    if c_uint32(layer).value != layer:
        raise _native.InvalidError(f"layer={layer} is out of range")
    _native.call("create_checkpoint", c_uint32(layer), buffers, c_size_t(len(buffers)))


def offload_parameter(name: str, tensor: Tensor) -> None:
    """Moves a parameter to the host now. It can still be used, which brings it back."""
    address, size_bytes = extent(tensor)
    shape = c_int64(size_bytes.value)
    _native.call("offload_parameter", encode(name), address, byref(shape), c_size_t(1), b"uint8")


def prefetch(tensor: Tensor) -> None:
    """Starts moving the tensor to the device."""
    _native.call("prefetch", *extent(tensor))


def pin(tensor: Tensor) -> None:
    """Keeps the tensor on the device until it is unpinned or freed."""
    _native.call("pin", *extent(tensor))


def unpin(tensor: Tensor) -> None:
    """Lets the tensor move again."""
    _native.call("unpin", *extent(tensor))


def set_importance(tensor: Tensor, importance: float) -> None:
    """From 0 to 1, where the default is 0.5. Only MEMSHIM_POLICY=importance heeds it."""
    _native.call("set_importance", *extent(tensor), c_double(importance))


def optimize() -> int:
    """Releases all of memshim's idle memory now, and returns how many bytes that was."""
    released = c_uint64()
    _native.call("optimize", byref(released))
    return released.value
