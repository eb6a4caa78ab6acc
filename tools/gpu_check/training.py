"""Trains the benchmark's transformer, deterministically, at a size that suits any card.

It prints one line of JSON: each loss and a checksum of the weights, exactly, and the step's time.
"""

import json
import os
import statistics
import sys

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from workloads import TIMED_STEPS, WARM_STEPS, transformer

LAYERS, WIDTH, HEADS, VOCABULARY, SEQUENCE = 12, 1024, 8, 8192, 256


def main(batch: int) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    # Filling each new tensor with NaN would double the launches.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformer(LAYERS, WIDTH, HEADS, VOCABULARY)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    precision = torch.bfloat16 if torch.cuda.get_device_capability() >= (8, 0) else torch.float16

    losses, step_ms = [], []
    for _ in range(WARM_STEPS + TIMED_STEPS):
        start, end = torch.Event(enable_timing=True), torch.Event(enable_timing=True)
        start.record()
        tokens = torch.randint(VOCABULARY, (batch, SEQUENCE)).cuda()
        with torch.autocast("cuda", precision), sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
            loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        end.record()
        end.synchronize()
        losses.append(float(loss.item()).hex())
        step_ms.append(start.elapsed_time(end))

    sums = [weight.detach().view(torch.int32).sum().item() for weight in model.parameters()]
    result = {
        "losses": losses,
        "checksum": sum(sums),
        "step_ms": statistics.median(step_ms[WARM_STEPS:]),
        "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
        "torch": torch.__version__,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(int(sys.argv[1]))
