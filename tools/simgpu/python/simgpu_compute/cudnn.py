"""CPU substitutes for PyTorch's cuDNN operators, which have no CPU implementation.

Convolutions need no substitute. They are called from the `convolution` operator, which the CPU can
compute.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import cudnn_rnn, substitutes
from .attention import Attention
from .substitutes import UNUSED

aten = torch.ops.aten

BILINEAR = ZERO_PADDING = 0


def attention(
    seed: int,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    returns_total: bool,
    dropout: float = 0,
    is_causal: bool = False,
    returns_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    """Returns the dropout seed in the tensor where a PyTorch kernel saves it for backward."""
    if returns_debug_mask:
        raise NotImplementedError
    diagonal = 0 if is_causal else None
    out, total = Attention(query, key, value, bias, diagonal, dropout, seed, scale).forward()
    state = torch.tensor(seed) if dropout > 0 else UNUSED
    return out, total if returns_total else UNUSED, None, None, None, None, state, UNUSED, UNUSED


def attention_backward(*arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    gradient, query, key, value, out, total, state, _, bias, *_, dropout, is_causal = arguments
    seed = int(state) if dropout > 0 else 0
    diagonal = 0 if is_causal else None
    function = Attention(query, key, value, bias, diagonal, dropout, seed, scale)
    return function.backward(gradient, out, total.reshape(query.shape[:3]))[:3]


def batch_norm(*arguments: Any) -> tuple[Any, ...]:
    return *aten.native_batch_norm(*arguments), UNUSED


def batch_norm_backward(x: Tensor, gradient: Tensor, *arguments: Any) -> Any:
    weight, _, _, mean, scale, epsilon, _ = arguments
    return aten.native_batch_norm_backward(
        gradient, x, weight, None, None, mean, scale, True, epsilon, [True] * 3
    )


def grid_sampler(x: Tensor, grid: Tensor) -> Any:
    return aten.grid_sampler_2d(x, grid, BILINEAR, ZERO_PADDING, True)


def grid_sampler_backward(x: Tensor, grid: Tensor, gradient: Tensor) -> Any:
    return aten.grid_sampler_2d_backward(
        gradient, x, grid, BILINEAR, ZERO_PADDING, True, [True, True]
    )


def ctc_loss(scores: Tensor, labels: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    """Returns both the loss and its gradient, as cuDNN does."""
    *lengths, blank, _, _ = arguments
    given = (scores, labels, *(x.tolist() if isinstance(x, Tensor) else x for x in lengths))
    loss, paths = aten._ctc_loss(*given, blank)
    return loss, aten._ctc_loss_backward(torch.ones_like(loss), *given, loss, paths, blank)


PLAIN: dict[Any, Callable[..., Any]] = {
    aten.cudnn_batch_norm.default: batch_norm,
    aten.cudnn_batch_norm_backward.default: batch_norm_backward,
    aten.cudnn_grid_sampler.default: grid_sampler,
    aten.cudnn_grid_sampler_backward.default: grid_sampler_backward,
    aten._cudnn_ctc_loss.default: ctc_loss,
    aten._cudnn_ctc_loss.Tensor: ctc_loss,
    aten._cudnn_rnn.default: cudnn_rnn.forward,
    aten._cudnn_rnn_backward.default: cudnn_rnn.backward,
    aten._cudnn_init_dropout_state.default: cudnn_rnn.first_dropout_state,
}


def install() -> None:
    substitutes.PLAIN.update(PLAIN)
    # In PyTorch 2.4 this attention is off by default and has other arguments, so it is skipped.
    forward = aten._scaled_dot_product_cudnn_attention.default
    if "attn_bias" in str(forward._schema):
        backward = aten._scaled_dot_product_cudnn_attention_backward.default
        substitutes.SEEDED[forward] = attention
        substitutes.PLAIN[backward] = attention_backward
