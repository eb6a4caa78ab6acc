"""The alternatives to memshim that the benchmark compares it with, called peers.

The benchmark's jobs call this module, which applies the peer that BENCH_PEER names: save_on_cpu
(PyTorch's activation offload), fsdp (FSDP2 with CPU offload) or device_map (Accelerate). Without
BENCH_PEER, the jobs run unchanged.

BENCH_PEER_BYTES is the device memory that the peer may use once the model is set up.
BENCH_ACTIVATION_BYTES is the part of that memory which device_map leaves for activations.
"""

import contextlib
import importlib
import os
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NAME = os.environ.get("BENCH_PEER", "")
LIMIT_BYTES = int(os.environ.get("BENCH_PEER_BYTES", "0"))
ACTIVATION_BYTES = int(os.environ.get("BENCH_ACTIVATION_BYTES", "0"))

weight_bytes = 0  # the size of the parameters of the model passed to adopt()


def blocks_of(model: nn.Module) -> list[nn.Module]:
    endings = ("Layer", "ResnetBlock2D", "Transformer2DModel")
    return [part for part in model.modules() if type(part).__name__.endswith(endings)]


def shard(model: nn.Module) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard

    distributed: Any = torch.distributed
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    mesh = init_device_mesh("cuda", (1,))
    for part in (*blocks_of(model), model):
        fully_shard(part, mesh=mesh, offload_policy=CPUOffloadPolicy())


def dispatch(model: nn.Module) -> None:
    accelerate = importlib.import_module("accelerate")
    places = accelerate.infer_auto_device_map(
        model,
        max_memory={0: LIMIT_BYTES - ACTIVATION_BYTES, "cpu": 1 << 40},
        no_split_module_classes=list({type(block).__name__ for block in blocks_of(model)}),
    )
    for name, place in places.items():
        if place == "cpu":
            model.get_submodule(name).cpu()
    accelerate.dispatch_model(model, places)


def adopt(model: nn.Module) -> None:
    """Applies the peer and its memory limit to a model that was built on the GPU."""
    global weight_bytes
    weight_bytes = sum(weight.nbytes for weight in model.parameters())
    if NAME == "fsdp":
        shard(model)
    elif NAME == "device_map":
        dispatch(model)
    if NAME:
        torch.cuda.empty_cache()
        total_bytes = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(LIMIT_BYTES / total_bytes)


def around_job() -> contextlib.AbstractContextManager[Any]:
    if NAME == "save_on_cpu":
        return torch.autograd.graph.save_on_cpu(pin_memory=True)
    return contextlib.nullcontext()


def adamw(weights: Iterable[Tensor], fused: bool) -> torch.optim.Optimizer:
    """Returns an AdamW optimizer, whose update does nothing if the peer is FSDP2.

    FSDP2 would run the update on the CPU, and simgpu does not count that time anyway.
    """
    optimizer: Any = torch.optim.AdamW(weights, fused=fused or None)
    if NAME == "fsdp":
        optimizer.step = lambda: None
    result: torch.optim.Optimizer = optimizer
    return result
