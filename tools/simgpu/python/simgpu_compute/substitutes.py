"""Chooses how each operator is computed on the CPU.

Nearly every operator uses PyTorch's own CPU implementation. This file has substitutes for the rest:
operators that exist only for CUDA, and operators whose CPU version takes other types or returns
other auxiliary results. The substitutes in SEEDED take a random seed as an extra first argument,
and those in PLAIN take only the operator's arguments.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from . import recurrent
from .attention import Attention
from .buffers import leaves, mapped

aten = torch.ops.aten

# Stands for a result that the CUDA implementation does not fill in, or that nothing reads.
UNUSED = object()

# Some operators copy one number from the card to the host. These functions compute that number.
ANSWERS: dict[str, Callable[..., int]] = {
    "equal": torch.equal,
    "nonzero": lambda x: int(x.count_nonzero()),
    "_unique": lambda x, *_: len(torch.unique(x)),
    "_unique2": lambda x, *_: len(torch.unique(x)),
    "unique_consecutive": lambda x, *_: len(torch.unique_consecutive(x)),
}

# On a GPU these take 16-bit floats, but compute in 32 bits and may return 32-bit results. On the
# CPU they refuse that mixture of types, or are very slow. So they are given 32-bit inputs.
WIDENED = (
    *("mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "convolution", "_slow_conv", "slow_conv"),
    *("native_layer_norm", "native_group_norm", "native_batch_norm", "_native_batch_norm"),
    *("_fused_rms_norm", "_softmax", "_log_softmax", "_scaled_dot_product", "_thnn_fused"),
    "_convolution",
)

# Older releases return FlashAttention's seed and offset separately, and newer ones as a pair.
HAS_FLASH_STATE = "rng_state" in str(aten._scaled_dot_product_flash_attention.default._schema)


def flash_attention(
    seed: int,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0,
    is_causal: bool = False,
    returns_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    if returns_debug_mask:
        raise NotImplementedError
    diagonal = key.shape[2] - query.shape[2] if is_causal else None
    out, total = Attention(query, key, value, None, diagonal, dropout, seed, scale).forward()
    state = torch.tensor([seed, 0] if HAS_FLASH_STATE else seed) if dropout > 0 else UNUSED
    return out, total, None, None, None, None, state, UNUSED, UNUSED


def flash_attention_backward(*arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    gradient, query, key, value, out, total, _, _, _, _, dropout, is_causal, state, _ = arguments
    diagonal = key.shape[2] - query.shape[2] if is_causal else None
    seed = int(state.flatten()[0]) if dropout > 0 else 0
    attention = Attention(query, key, value, None, diagonal, dropout, seed, scale)
    return attention.backward(gradient, out, total)


def efficient_attention(
    seed: int,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    returns_total: bool,
    dropout: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    diagonal = 0 if is_causal else None
    out, total = Attention(query, key, value, bias, diagonal, dropout, seed, scale).forward()
    padded = functional.pad(total, (0, -total.shape[-1] % 32))
    return out, padded, torch.tensor(seed) if dropout > 0 else UNUSED, UNUSED


def efficient_attention_backward(*arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    gradient, query, key, value, bias, out, total, state, _, dropout, _, *is_causal = arguments
    seed = int(state) if dropout > 0 else 0
    diagonal = 0 if any(is_causal) else None
    attention = Attention(query, key, value, bias, diagonal, dropout, seed, scale)
    return attention.backward(gradient, out, total)


def dropout(seed: int, x: Tensor, share: float, is_training: bool | None) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    is_kept = torch.rand(x.shape, generator=generator, dtype=torch.float32) >= share
    return x * is_kept / (1 - share), is_kept


def batch_norm(*arguments: Any) -> tuple[Tensor, ...]:
    """In evaluation mode, also returns the statistics used, as only the CUDA version does."""
    *_, mean, variance, is_training, _, epsilon = arguments
    results: tuple[Tensor, ...] = aten.native_batch_norm(*arguments)
    return results if is_training else (results[0], mean, (variance + epsilon).rsqrt())


def batch_norm_backward(*arguments: Any) -> Any:
    """In evaluation mode, uses the saved statistics and not the running ones, as CUDA does."""
    gradient, x, weight, _, _, mean, scale, is_training, _, _ = arguments
    if is_training or mean is None or mean.numel() == 0:
        return aten.native_batch_norm_backward(*arguments[:-1], [True] * 3)
    axes, shape = [0, *range(2, x.dim())], (-1, *[1] * (x.dim() - 2))
    normal = (x - mean.view(shape)) * scale.view(shape)
    factor = scale if weight is None else scale * weight
    return gradient * factor.view(shape), (gradient * normal).sum(axes), gradient.sum(axes)


def rms_norm_backward(
    gradient: Tensor, x: Tensor, shape: list[int], scale: Tensor, weight: Tensor | None, _: object
) -> tuple[Tensor, Tensor]:
    axes = list(range(-len(shape), 0))
    scale = scale.reshape(*x.shape[: -len(shape)], *[1] * len(shape))
    normal, weighted = x * scale, gradient if weight is None else gradient * weight
    of_input = scale * (weighted - normal * (weighted * normal).mean(axes, keepdim=True))
    return of_input, (gradient * normal).reshape(-1, *shape).sum(0)


def softmax(values: Tensor, axis: int, _widens: bool) -> Any:
    return aten._softmax(values, axis, False)


def log_softmax(values: Tensor, axis: int, _widens: bool) -> Any:
    return aten._log_softmax(values, axis, False)


def product(left: Tensor, right: Tensor, _result_type: torch.dtype) -> Tensor:
    return left @ right


def histogram(values: Tensor, *rest: Any) -> Any:
    return aten.histc(values if values.is_floating_point() else values.double(), *rest)


def log_sigmoid_backward(gradient: Tensor, values: Tensor, _buffer: Tensor) -> Tensor:
    return gradient * (-values).sigmoid()


SEEDED: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_flash_attention.default: flash_attention,
    aten._scaled_dot_product_efficient_attention.default: efficient_attention,
    aten.native_dropout.default: dropout,
}

PLAIN: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_flash_attention_backward.default: flash_attention_backward,
    aten._scaled_dot_product_efficient_attention_backward.default: efficient_attention_backward,
    aten.native_batch_norm.default: batch_norm,
    aten.native_batch_norm_backward.default: batch_norm_backward,
    aten._thnn_fused_lstm_cell.default: recurrent.lstm_cell,
    aten._thnn_fused_lstm_cell_backward_impl.default: recurrent.lstm_cell_backward,
    aten._thnn_fused_gru_cell.default: recurrent.gru_cell,
    aten._thnn_fused_gru_cell_backward.default: recurrent.gru_cell_backward,
    aten._softmax.default: softmax,
    aten._log_softmax.default: log_softmax,
    aten.histc.default: histogram,
    aten.log_sigmoid_backward.default: log_sigmoid_backward,
}

# Older releases of PyTorch lack these.
if hasattr(aten, "_fused_rms_norm_backward"):
    PLAIN[aten._fused_rms_norm_backward.default] = rms_norm_backward
if hasattr(aten.mm, "dtype"):
    PLAIN |= {aten.mm.dtype: product, aten.bmm.dtype: product}


def widened(value: Any) -> Any:
    narrow = (torch.float16, torch.bfloat16)
    if isinstance(value, Tensor):
        return value.float() if value.dtype in narrow else value
    return torch.float32 if isinstance(value, torch.dtype) and value in narrow else value


def compute_as_given(operator: Any, arguments: Any, keywords: Any, seed: int) -> Any:
    if operator in SEEDED:
        return SEEDED[operator](seed, *arguments, **keywords)
    for index, parameter in enumerate(operator._schema.arguments):
        if parameter.name == "generator":
            generator = torch.Generator().manual_seed(seed)
            if index < len(arguments):
                arguments = (*arguments[:index], generator, *arguments[index + 1 :])
            else:
                keywords = keywords | {"generator": generator}
    return PLAIN.get(operator, operator)(*arguments, **keywords)


def compute(operator: Any, arguments: Any, keywords: Any, seed: int) -> Any:
    """Returns the operator's results for CPU arguments, and updates any that it mutates."""
    if not operator._opname.startswith(WIDENED):
        return compute_as_given(operator, arguments, keywords, seed)
    given = (arguments, list(keywords.values()))
    wide_arguments, wide_keywords = mapped(widened, (arguments, keywords))
    results = compute_as_given(operator, wide_arguments, wide_keywords, seed)
    may_mutate = operator._schema.is_mutable or "batch_norm" in operator._opname
    wide = leaves((wide_arguments, list(wide_keywords.values())))
    for narrow, changed in zip(leaves(given), wide, strict=True):
        if (
            may_mutate
            and isinstance(narrow, Tensor)
            and not torch.equal(narrow.float(), changed.float())
        ):
            narrow.copy_(changed)
    return results
