"""Benchmark jobs in plain PyTorch, which rows.py runs at a chosen ratio of peak memory to limit.

Run a job under simgpu. It prints the time and the PCIe traffic of a step after warm-up, as JSON.
"""

import argparse
import itertools
import os
import random
from collections.abc import Callable

import peers
import torch
from timing import STEPS, Clock
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[], None]


class Layer(nn.Module):
    """A pre-norm transformer layer without biases."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attend_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.attend_out = nn.Linear(width, width, bias=False)
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, bias=False),
            nn.GELU(),
            nn.Linear(4 * width, width, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        thirds = self.attend_in(x).chunk(3, dim=-1)
        q, k, v = (third.unflatten(-1, (self.heads, -1)).transpose(1, 2) for third in thirds)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attend_out(mixed.transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed(x)
        return result


def transformer(layers: int, width: int, heads: int, vocabulary: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Embedding(vocabulary, width),
        *(Layer(width, heads) for _ in range(layers)),
        nn.LayerNorm(width),
        nn.Linear(width, vocabulary, bias=False),
    )


def training(optimizer: torch.optim.Optimizer, compute_loss: Callable[[], Tensor]) -> Step:
    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = compute_loss()
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()

    return step


def on_one_card(model: nn.Module) -> nn.Module:
    peers.adopt(model)
    return model


def replicated(model: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(model)


def sharded(model: nn.Module) -> nn.Module:
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    for part in (*peers.blocks_of(model), model):
        fully_shard(part, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    return model


def gpt(fused: bool = True, place: Callable[[nn.Module], nn.Module] = on_one_card) -> Step:
    """The reference workload: 1.41 billion parameters, 32 sequences of 1024 tokens."""
    vocabulary = 50304
    with torch.device("cuda"):
        layers = transformer(24, 2048, 16, vocabulary)
    model = place(layers)

    def compute_loss() -> Tensor:
        tokens = torch.randint(vocabulary, (32, 1024)).cuda()
        return functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    return training(peers.adamw(model.parameters(), fused), compute_loss)


def convolutional() -> Step:
    """Twenty-four convolutions with batch norm, on 32 images of 512 by 512 pixels."""
    parts: list[nn.Module] = []
    channels = 3
    with torch.device("cuda"):
        for width in (64, 128, 256, 512):
            for _ in range(6):
                parts += [
                    nn.Conv2d(channels, width, 3, padding=1),
                    nn.BatchNorm2d(width),
                    nn.ReLU(),
                ]
                channels = width
            parts.append(nn.MaxPool2d(2))
        model = nn.Sequential(*parts, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
        labels = torch.zeros(32, dtype=torch.long)

    def compute_loss() -> Tensor:
        return functional.cross_entropy(model(torch.randn(32, 3, 512, 512, device="cuda")), labels)

    peers.adopt(model)
    return training(torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), compute_loss)


def decoding() -> Step:
    """Decodes one token at a time with a model of 13 billion bf16 parameters."""
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model = transformer(40, 5120, 40, 32000)
        token = torch.zeros(1, 1, dtype=torch.long)

    peers.adopt(model)

    @torch.inference_mode()
    def step() -> None:
        model(token).argmax(-1).item()

    return step


def irregular() -> Step:
    """Two micro-batches of changing length, and an evaluation pass on every third step."""
    vocabulary = 50304
    with torch.device("cuda"):
        model = transformer(24, 2048, 16, vocabulary)
    peers.adopt(model)
    optimizer = peers.adamw(model.parameters(), fused=True)
    lengths = random.Random(0)
    steps = itertools.count(1)

    def compute_loss() -> Tensor:
        tokens = torch.randint(vocabulary, (24, 64 * lengths.randint(12, 16))).cuda()
        with torch.autocast("cuda", torch.bfloat16):
            return functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    def step() -> None:
        for _ in range(2):
            torch.autograd.backward(compute_loss())
        optimizer.step()
        optimizer.zero_grad()
        if next(steps) % 3 == 0:
            with torch.no_grad():
                compute_loss()

    return step


def unpredictable() -> Step:
    """Runs the same kernels in every step, on tensors drawn from a skewed random distribution."""
    tensors = [torch.zeros(1 << 24, device="cuda") for _ in range(96)]
    draws = random.Random(0)

    def step() -> None:
        for i in range(400):
            first, second = (tensors[int(draws.random() ** 2 * len(tensors))] for _ in range(2))
            (first.mul_ if i < 7 else first.add_)(second)

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    "gpt": gpt,
    "gpt-ddp": lambda: gpt(place=replicated),
    "gpt-fsdp": lambda: gpt(place=sharded),
    "gpt-unfused": lambda: gpt(fused=False),
    "convolutional": convolutional,
    "decoding": decoding,
    "irregular": irregular,
    "unpredictable": unpredictable,
}


def join_ranks(rank: int) -> None:
    """Joins the process group. Only rank 0 writes a trace, since only its results are printed."""
    if rank != 0:
        os.environ.pop("SIMGPU_TRACE", None)
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    rank = int(os.environ.get("RANK", "0"))
    if "RANK" in os.environ:
        join_ranks(rank)
    step = WORKLOADS[parser.parse_args().workload]()
    clock = Clock()
    with peers.around_job():
        for _ in range(STEPS):
            step()
            torch.cuda.current_stream().synchronize()
            clock()
    if rank == 0:
        clock.print()
    if "RANK" in os.environ:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
