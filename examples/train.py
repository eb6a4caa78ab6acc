"""An ordinary PyTorch training loop, with no memshim-specific code.

The defaults need about 2 GiB of GPU memory. To run them on half of that:

    memshim run --device-limit 1GiB -- python examples/train.py
"""

import argparse

import torch
from torch import nn


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits a deep perceptron to random data.")
    parser.add_argument("--layers", type=int, default=24)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--batch", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=6)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    width = arguments.width
    with torch.device("cuda"):
        blocks = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
            for _ in range(arguments.layers)
        )
        model = nn.Sequential(*blocks)
        inputs, targets = torch.randn(2, arguments.batch, width)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    for step in range(1, arguments.steps + 1):
        loss = nn.functional.mse_loss(model(inputs), targets)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step} loss {loss.item():.6f}")
    print(f"peak tensor memory {torch.cuda.max_memory_allocated() / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
