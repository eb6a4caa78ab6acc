"""CPU substitutes for the fused LSTM and GRU cells, which PyTorch implements only for CUDA.

Each forward cell also returns a workspace that holds its gates. Only the backward cell in this file
reads the workspace. A variable named `of_x` is the gradient of x.
"""

import torch
from torch import Tensor


def plus(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    inputs: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    admit, forget, candidate, emit = (plus(inputs, input_bias) + plus(hidden, hidden_bias)).chunk(
        4, 1
    )
    gates = admit.sigmoid(), forget.sigmoid(), candidate.tanh(), emit.sigmoid()
    next_cell = gates[1] * cell + gates[0] * gates[2]
    return gates[3] * next_cell.tanh(), next_cell, torch.cat(gates, 1)


def lstm_cell_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    cell: Tensor,
    next_cell: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor, ...]:
    admit, forget, candidate, emit = workspace.chunk(4, 1)
    of_hidden = torch.zeros_like(cell) if of_hidden is None else of_hidden
    of_cell = plus(of_hidden * emit * (1 - next_cell.tanh() ** 2), of_cell)
    parts = [
        of_cell * candidate * admit * (1 - admit),
        of_cell * cell * forget * (1 - forget),
        of_cell * admit * (1 - candidate**2),
        of_hidden * next_cell.tanh() * emit * (1 - emit),
    ]
    of_gates = torch.cat(parts, 1)
    return of_gates, of_cell * forget, of_gates.sum(0)


def gru_cell(
    inputs: Tensor,
    hidden: Tensor,
    state: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    inputs_by_gate = plus(inputs, input_bias).chunk(3, 1)
    hidden_by_gate = plus(hidden, hidden_bias).chunk(3, 1)
    reset, keep = ((inputs_by_gate[i] + hidden_by_gate[i]).sigmoid() for i in range(2))
    candidate = (inputs_by_gate[2] + reset * hidden_by_gate[2]).tanh()
    workspace = torch.cat([reset, keep, candidate, state, hidden_by_gate[2]], 1)
    return candidate + keep * (state - candidate), workspace


def gru_cell_backward(gradient: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor, ...]:
    reset, keep, candidate, state, hidden_candidate = workspace.chunk(5, 1)
    of_candidate = gradient * (1 - keep) * (1 - candidate**2)
    of_reset = of_candidate * hidden_candidate * reset * (1 - reset)
    of_keep = gradient * (state - candidate) * keep * (1 - keep)
    of_inputs = torch.cat([of_reset, of_keep, of_candidate], 1)
    of_hidden = torch.cat([of_reset, of_keep, of_candidate * reset], 1)
    return of_inputs, of_hidden, gradient * keep, of_inputs.sum(0), of_hidden.sum(0)
