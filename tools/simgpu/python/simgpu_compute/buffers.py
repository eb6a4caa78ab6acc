"""CPU buffers that mirror the CUDA storages of one operator while the operator is open.

simgpu copies the bytes that the operator's kernels read into these buffers. The CPU implementation
computes on views of the buffers, and the results are then stored back into simgpu's memory.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

import torch
from torch import Tensor

from . import driver

CPU = torch.device("cpu")
# Bytes that nothing has written read as NaNs, so that using them visibly spoils the result.
UNWRITTEN_BYTE = 0xFF


def new_storage(size_bytes: int) -> Any:
    return torch.UntypedStorage(size_bytes, device=CPU)  # type: ignore[no-untyped-call]


def is_on_card(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.is_cuda


def leaves(value: object) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: mapped(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def span(tensor: Tensor) -> tuple[int, int]:
    """Returns a non-empty tensor's address, and the bytes up to the end of its last element."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), (last + 1) * tensor.element_size()


def key_of(tensor: Tensor) -> tuple[int, int, int]:
    """Identifies a tensor's storage. The address alone is not enough, because resizing an `out=`
    tensor frees its address, which another storage may then take."""
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.nbytes(), storage._cdata


def same_bits(one: Tensor, other: Tensor) -> bool:
    flat = [x.resolve_conj().resolve_neg().contiguous().view(-1) for x in (one, other)]
    return torch.equal(flat[0].view(torch.uint8), flat[1].view(torch.uint8))


class Buffers:
    def __init__(self) -> None:
        self.storages: dict[tuple[int, int, int], torch.UntypedStorage] = {}

    def watch(self, tensor: Tensor) -> None:
        """Creates a buffer that simgpu fills as the operator's kernels read the tensor."""
        key = key_of(tensor)
        if key not in self.storages:
            self.storages[key] = new_storage(key[1]).fill_(UNWRITTEN_BYTE)
            driver.watch(*key[:2], self.storages[key].data_ptr())

    def has(self, tensor: Tensor) -> bool:
        return key_of(tensor) in self.storages

    def on_cpu(self, value: Any) -> Any:
        """Returns the CPU equivalent of an argument. Tensors keep their strides and aliasing."""
        if isinstance(value, torch.device):
            return CPU
        if not is_on_card(value):
            return value
        key = key_of(value)
        if key not in self.storages:
            self.storages[key] = new_storage(key[1]).fill_(0)
        view = torch.empty(0, dtype=value.dtype, device=CPU)
        view.set_(self.storages[key], value.storage_offset(), value.shape, value.stride())
        view = view.conj() if value.is_conj() else view
        return view._neg_view() if value.is_neg() else view

    def cloned(self) -> "Buffers":
        clone = Buffers()
        clone.storages = {key: storage.clone() for key, storage in self.storages.items()}  # type: ignore[no-untyped-call]
        return clone

    def store(self, tensors: list[Tensor]) -> None:
        """Copies the tensors' buffers to simgpu, which keeps only the bytes that kernels wrote."""
        for key in {key_of(tensor) for tensor in tensors} & self.storages.keys():
            driver.store(*key[:2], self.storages[key].data_ptr())
