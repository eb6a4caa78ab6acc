"""A model whose classes, tensors and properties record every attempt to inspect them. test_harm.py
runs it to check that memshim reads the modules without running any of the program's code."""

import gc
import sys
import time

import torch
from torch import nn

noticed = []


class Watchful(type(torch.Tensor)):
    def __getattribute__(cls, name):
        if name in ("__name__", "__mro__", "__dict__"):
            noticed.append(f"a class's {name}")
        return super().__getattribute__(name)


class Wrapper(torch.Tensor, metaclass=Watchful):
    @classmethod
    def __torch_dispatch__(cls, function, *_, **__):
        noticed.append(str(function))
        return NotImplemented

    @property
    def _local_tensor(self):
        noticed.append("a property")

    def __getattr__(self, name):
        noticed.append(name)
        raise KeyboardInterrupt


class Layer(nn.Module):
    def forward(self, rows):
        return rows * self.weight


def main():
    layer = Layer()
    layer.weight = nn.Parameter(torch.zeros(1 << 20, device="cuda"))
    shared = torch.zeros(1 << 20, device="cuda")
    layer.register_buffer("lazy", torch._lazy_clone(shared))
    policies = {"dispatch_sizes_strides_policy": "sizes", "dispatch_device": True}
    layer._buffers["wrapper"] = torch.Tensor._make_wrapper_subclass(
        Wrapper, (8,), device="cuda", **policies
    )
    empties = [nn.Parameter(torch.zeros(0, device="cuda")) for _ in range(300)]
    for empty in empties:
        empty.everyone = empties
    layer.empties = nn.ParameterList(empties)
    model, rows = nn.Sequential(layer), torch.zeros(1 << 20, device="cuda")

    sys.addaudithook(lambda event, _: event == "object.__getattr__" and noticed.append(event))
    # The threshold is above the number of objects that the forward pass creates, but below the
    # number that reading 300 parameters creates.
    gc.collect()
    gc.set_threshold(200)
    gc.callbacks.append(lambda *_: noticed.append("a collection"))
    noticed.clear()
    model(rows)
    assert not noticed, noticed
    assert torch._C._is_cow_tensor(layer.lazy)
    time.sleep(0.1)


if __name__ == "__main__":
    main()
