"""Training and inference jobs that print what PyTorch itself counts, for test_explain.py.

usage: models.py VARIANT [BATCH [STEPS]]
"""

import json
import os
import sys

import torch
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

WIDTH, LAYERS, SEQUENCE, VOCABULARY = 512, 6, 256, 4096


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        hidden = self.up(self.norm(x))  # the line that allocates most
        return x + self.down(F.gelu(hidden))


def build(variant):
    if variant == "hugging_face":
        from transformers import GPT2Config, GPT2LMHeadModel

        config = GPT2Config(n_layer=LAYERS, n_embd=WIDTH, n_head=8, vocab_size=VOCABULARY)
        return GPT2LMHeadModel(config).cuda()
    with torch.device("cuda"):
        blocks = [Block() for _ in range(LAYERS)]
        model = nn.Sequential(
            nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY)
        )
    if variant == "frozen":
        model[: LAYERS // 2 + 1].requires_grad_(False)
    return model.to(torch.bfloat16) if variant == "bf16" else model


def build_optimizer(variant, parameters):
    if variant.startswith("sgd"):
        momentum = 0.9 * (variant == "sgd_momentum")
        return torch.optim.SGD(parameters, lr=0.1, momentum=momentum, weight_decay=0.01)
    if variant == "zero":
        return ZeroRedundancyOptimizer(parameters, optimizer_class=torch.optim.AdamW)
    optimizer = torch.optim.AdamW(parameters, fused=variant.startswith("fused") or None)
    if variant == "resumed":
        state = {
            index: {
                "step": torch.tensor(9.0),
                "exp_avg": torch.zeros(parameter.shape),
                "exp_avg_sq": torch.zeros(parameter.shape),
            }
            for index, parameter in enumerate(parameters)
        }
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return optimizer


def checkpointed(model, tokens):
    x = model[0](tokens)
    for block in model[1:-1]:
        x = checkpoint(block, x, use_reentrant=False)
    return model[-1](x)


def local_bytes(tensors):
    parts = (getattr(tensor, "_local_tensor", tensor) for tensor in tensors)
    return sum(part.nbytes for part in parts if part.is_cuda)


def main(variant, batch=8, steps=4):
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        torch.cuda.set_device(torch.distributed.get_rank())
    model = build(variant)
    if variant == "fsdp":
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        mesh = init_device_mesh("cuda", (torch.distributed.get_world_size(),))
        for part in [*model, model]:
            fully_shard(part, mesh=mesh)
    elif "RANK" in os.environ:
        views = variant == "bucket_views"
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=views)
    optimizer = build_optimizer(variant, [p for p in model.parameters() if p.requires_grad])
    # Data that stays on the GPU is used in every step, so it could be mistaken for a frozen weight.
    targets = torch.rand(batch, SEQUENCE, VOCABULARY).cuda() if variant == "resident" else None

    gradient_bytes = 0
    for _ in range(steps):
        for _ in range(3 if variant == "accumulation" else 1):
            tokens = torch.randint(VOCABULARY, (batch, SEQUENCE)).cuda()
            with (
                torch.set_grad_enabled(variant != "inference"),
                torch.autocast("cuda", torch.bfloat16, enabled=variant in ("fused", "frozen")),
            ):
                out = checkpointed(model, tokens) if variant == "checkpointed" else model(tokens)
                out = getattr(out, "logits", out)
                if targets is None:
                    loss = F.cross_entropy(out.view(-1, VOCABULARY), tokens.view(-1))
                else:
                    loss = F.mse_loss(out, targets)
            if loss.requires_grad:
                loss.backward()
        if variant == "bf16":
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        gradient_bytes = local_bytes(p.grad for p in model.parameters() if p.grad is not None)
        optimizer.zero_grad(set_to_none=variant != "sgd")
        torch.cuda.synchronize()

    state = getattr(optimizer, "optim", optimizer).state
    counted = {
        "parameter_bytes": local_bytes(model.parameters()),
        "gradient_bytes": gradient_bytes,
        "optimizer_bytes": local_bytes(t for each in state.values() for t in each.values()),
        "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
    }
    with open(f"counted-{os.environ.get('RANK', 0)}.json", "w") as file:
        json.dump(counted, file)
    if "RANK" in os.environ:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
