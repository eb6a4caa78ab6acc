"""FlashAttention and memory-efficient attention, for which the CPU has no equivalent operator.

The backward pass uses the saved output, log-sum-exp and dropout seed, as the real kernels do. So a
pager that loses any of those changes the gradients.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


def for_each_query_head(tensor: Tensor, query: Tensor) -> Tensor:
    """Repeats each key or value head for the query heads that share it (grouped queries)."""
    return tensor.repeat_interleave(query.shape[1] // tensor.shape[1], dim=1)


@dataclass
class Attention:
    """One attention call. The query, key and value are [batch, head, position, width]."""

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    last_key_of_first_query: int | None  # the causal mask's diagonal, or None for no mask
    dropout: float
    seed: int
    scale: float | None

    @property
    def factor(self) -> float:
        return self.query.shape[-1] ** -0.5 if self.scale is None else self.scale

    def scores(self) -> Tensor:
        scores = self.query @ for_each_query_head(self.key, self.query).mT * self.factor
        scores = scores if self.bias is None else scores + self.bias
        if self.last_key_of_first_query is None:
            return scores
        later = torch.ones(scores.shape[-2:], dtype=torch.bool)
        return scores.masked_fill(later.triu(self.last_key_of_first_query + 1), -torch.inf)

    def dropped(self, weights: Tensor) -> Tensor:
        if self.dropout == 0:
            return weights
        generator = torch.Generator().manual_seed(self.seed)
        is_kept = (
            torch.rand(weights.shape, generator=generator, dtype=torch.float32) >= self.dropout
        )
        return weights * is_kept / (1 - self.dropout)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the output and the log-sum-exp. A query with every key masked gives zeros."""
        scores = self.scores()
        total = scores.logsumexp(-1)
        total = total.masked_fill(total == -torch.inf, 0)
        weights = self.dropped((scores - total[..., None]).exp())
        return weights @ for_each_query_head(self.value, self.query), total

    def backward(self, gradient: Tensor, out: Tensor, total: Tensor) -> tuple[Tensor, ...]:
        """Returns the gradients of the query, key, value and bias. `total` is the log-sum-exp."""

        def summed_over_group(tensor: Tensor) -> Tensor:
            return tensor.unflatten(1, (self.key.shape[1], -1)).sum(2)  # type: ignore[no-untyped-call, no-any-return]

        weights = (self.scores() - total[..., : self.query.shape[2], None]).exp()
        of_weights = self.dropped(gradient @ for_each_query_head(self.value, self.query).mT)
        of_scores = weights * (of_weights - (gradient * out).sum(-1, keepdim=True))
        return (
            of_scores @ for_each_query_head(self.key, self.query) * self.factor,
            summed_over_group(of_scores.mT @ self.query * self.factor),
            summed_over_group(self.dropped(weights).mT @ gradient),
            of_scores,
        )
