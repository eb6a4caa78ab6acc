"""Computes cuDNN's recurrent networks with PyTorch's CPU implementations.

The backward pass runs the forward pass again, and so needs the same dropout seed. The dropout state
begins with a counter, which each forward pass increments and uses as its seed. The forward pass
saves that seed in cuDNN's reserve space, so a pager that loses either buffer changes the gradients.
The reserve space also holds a copy of the input, because no backward kernel reads the input itself
unless the weights need gradients.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .substitutes import UNUSED, widened

# Both tuples are indexed by cudnnRNNMode_t.
CELLS = ("rnn_relu", "rnn_tanh", "lstm", "gru")
GATES = (1, 1, 4, 3)

# These must match the sizes in simgpu's runtime/dnn/rnn_descriptors.c.
STATES_BYTES = 768 * 1024
SPACE_ALIGNMENT = 256


@dataclass
class Network:
    """The consecutive arguments that _cudnn_rnn and _cudnn_rnn_backward have in common."""

    cell: int
    hidden_width: int
    projected_width: int
    layers: int
    has_batch_first: bool
    dropout: float
    trains: bool
    is_bidirectional: bool
    batch_sizes: list[int]

    @property
    def drops(self) -> bool:
        return self.trains and self.dropout > 0

    def has_biases(self, weights_in_block: int) -> bool:
        return weights_in_block >= 4

    def run(self, x: Tensor, states: list[Tensor], weights: list[Tensor], seed: int) -> Any:
        blocks = self.layers * (1 + self.is_bidirectional)
        has_biases = self.has_biases(len(weights) // blocks)
        function = getattr(torch, CELLS[self.cell])
        state = states if len(states) == 2 else states[0]
        rest = (weights, has_biases, self.layers, self.dropout, self.trains, self.is_bidirectional)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            if self.batch_sizes:
                return function(x, torch.tensor(self.batch_sizes, device="cpu"), state, *rest)
            return function(x, state, *rest, self.has_batch_first)

    def new_reserve(self, x: Tensor) -> Tensor:
        states = x.numel() // x.shape[-1] * (1 + self.is_bidirectional) * self.hidden_width
        size = (states * (GATES[self.cell] + 1) * self.layers + x.numel()) * x.element_size()
        size += -size % SPACE_ALIGNMENT + SPACE_ALIGNMENT
        return torch.zeros(size, dtype=torch.uint8, device="cpu")

    def unpacked(self, space: Tensor, like: list[Tensor], weights_in_block: int) -> list[Tensor]:
        """Splits cuDNN's weight space into tensors with the shapes and order of `like`. In the
        weight space, each block always has biases, and they follow its projection."""
        bias = GATES[self.cell] * self.hidden_width
        rest, weights = space.view(-1), []
        for first in range(0, len(like), weights_in_block):
            shapes = [x.shape for x in like[first : first + weights_in_block] if x.dim() == 2]
            sizes = [*(shape.numel() for shape in shapes), bias, bias]
            *parts, rest = rest.split([*sizes, len(rest) - sum(sizes)])  # type: ignore[no-untyped-call]
            matrices = [part.view(shape) for part, shape in zip(parts, shapes, strict=False)]
            biases = parts[-2:] if self.has_biases(weights_in_block) else []
            weights += [*matrices[:2], *biases, *matrices[2:]]
        return weights


@contextmanager
def recording_gradients() -> Iterator[None]:
    """Turns autograd back on. Its dispatch keys are off inside an operator's implementation."""
    keys, turn = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with (
        turn(keys.AutogradFunctionality, False),
        turn(keys.ADInplaceOrView, False),
        torch.enable_grad(),
    ):
        yield


def counter_in(space: Tensor) -> Tensor:
    return space[:8].view(torch.int64)


def input_in(reserve: Tensor, like: Tensor) -> Tensor:
    return reserve[SPACE_ALIGNMENT:].view(like.dtype)[: like.numel()].view(like.shape)


def first_dropout_state(_dropout: float, _trains: bool, seed: int, **_placement: Any) -> Tensor:
    state = torch.zeros(STATES_BYTES, dtype=torch.uint8, device="cpu")
    counter_in(state).fill_(seed)
    return state


def forward(x: Tensor, weights: list[Tensor], *arguments: Any) -> tuple[Any, ...]:
    _, _, hidden, cell, *settings, dropout_state = arguments
    network = Network(*settings)
    seed = int(counter_in(dropout_state).add_(1)) if network.drops else 0
    states = [widened(state) for state in (hidden, cell) if state is not None]
    out, *last = network.run(widened(x), states, list(map(widened, weights)), seed)
    reserve = network.new_reserve(x)
    counter_in(reserve).fill_(seed)
    input_in(reserve, x).copy_(x)
    return out, last[0], last[-1], reserve, UNUSED


def backward(x: Tensor, like: list[Tensor], *arguments: Any) -> tuple[Any, ...]:
    weights_in_block, space, hidden, cell, _, *rest, _, reserve, wanted = arguments
    x = x if wanted[3] else input_in(reserve, x)
    of_results, network = rest[:3], Network(*rest[3:])
    states = [state for state in (hidden, cell) if state is not None]
    given = [x, *states, *network.unpacked(space, like, weights_in_block)]
    with recording_gradients():
        inputs = [widened(tensor).detach().requires_grad_() for tensor in given]
        weights = inputs[1 + len(states) :]
        seed = int(counter_in(reserve))
        results = network.run(inputs[0], inputs[1 : 1 + len(states)], weights, seed)
        pairs = zip(results, of_results, strict=False)
        totals = [(result * factor).sum() for result, factor in pairs if factor is not None]
        found = torch.autograd.grad(totals, inputs, materialize_grads=True)
    return found[0], found[1], found[len(states)], list(found[1 + len(states) :])
