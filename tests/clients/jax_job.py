"""Trains a residual MLP with Adam in JAX. Arguments: layers, width, rows of a batch, and steps."""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
from announce import announce


def loss_of(weights, batch):
    for weight in weights:
        batch = batch + jnp.tanh(batch @ weight)
    return jnp.mean(batch**2)


@jax.jit(donate_argnums=(0, 1, 2))
def train_step(weights, means, variances, batch):
    loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
    means = jax.tree.map(lambda mean, new: 0.9 * mean + 0.1 * new, means, gradients)
    variances = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, variances, gradients)
    weights = jax.tree.map(
        lambda weight, mean, variance: weight - 1e-3 * mean / (jnp.sqrt(variance) + 1e-8),
        weights,
        means,
        variances,
    )
    return weights, means, variances, loss


# Without block_until_ready, JAX would continue after a failed allocation, and retry each later
# allocation for ten seconds.
def filled(shape, value):
    return jnp.full(shape, value, jnp.float32).block_until_ready()


def main():
    layers, width, rows, steps = map(int, sys.argv[1:])
    state = [[filled((width, width), value) for _ in range(layers)] for value in (1e-3, 0.0, 0.0)]
    batch = filled((rows, width), 1.0)
    # No kernel writes this array, so its contents must survive every move.
    sent = np.arange(1 << 14, dtype=np.int32)
    kept = jax.device_put(sent)
    # The state is donated, so it keeps these addresses from step to step.
    arrays = jax.tree.leaves([state, batch])
    addresses = [array.unsafe_buffer_pointer() for array in arrays]
    for address, array in zip(addresses, arrays, strict=True):
        announce(address, array.nbytes)
    for _ in range(steps):
        *state, loss = train_step(*state, batch)
        loss.block_until_ready()
    assert [array.unsafe_buffer_pointer() for array in jax.tree.leaves([state, batch])] == addresses
    result = {"platform": jax.default_backend(), "steps": steps}
    print(json.dumps({**result, "intact": bool((np.asarray(kept) == sent).all())}))


main()
