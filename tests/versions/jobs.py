"""Programs that test_releases.py runs on each PyTorch release. They need nothing but PyTorch.

usage: jobs.py PROGRAM

The last line of output is the program's result, as JSON.
"""

import copy
import hashlib
import json
import sys

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

MIB = 1 << 20
VOCABULARY = 2048


class Layer(nn.Module):
    def __init__(self, width, dropout):
        super().__init__()
        self.dropout = dropout
        self.attend_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(4 * width, width),
        )

    def forward(self, x):
        heads = self.attend_in(x).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(
            *heads, dropout_p=self.dropout, is_causal=True
        )
        x = x + mixed.transpose(1, 2).flatten(2)
        return x + self.feed(x)


def decoder(dropout):
    layers = (Layer(256, dropout) for _ in range(4))
    return nn.Sequential(nn.Embedding(VOCABULARY, 256), *layers, nn.Linear(256, VOCABULARY))


def train(model, optimizer, tokens, precision=None, steps=4):
    losses = []
    for _ in range(steps):
        with torch.autocast("cuda", precision, enabled=precision is not None):
            loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return [loss.item() for loss in losses]


def learning():
    """Train once in bf16 with dropout and fused AdamW. Then train in float32 with SGD, on both the
    CPU and the GPU."""
    tokens = torch.randint(VOCABULARY, (4, 64))
    mixed = decoder(0.1).cuda()
    optimizer = torch.optim.AdamW(mixed.parameters(), fused=True)
    result = {"mixed": train(mixed, optimizer, tokens.cuda(), torch.bfloat16)}
    weights = b"".join(weight.detach().cpu().numpy().tobytes() for weight in mixed.parameters())
    del mixed, optimizer
    plain = decoder(0)
    for device in ("cpu", "cuda"):
        model = copy.deepcopy(plain).to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
        result[device] = train(model, optimizer, tokens.to(device))
    return result | {"weights": hashlib.sha256(weights).hexdigest()}


def explained():
    model = decoder(0).cuda()
    tokens = torch.randint(VOCABULARY, (4, 64)).cuda()
    train(model, torch.optim.AdamW(model.parameters()), tokens, steps=6)
    return {"parameter_bytes": sum(weight.nbytes for weight in model.parameters())}


def growing():
    """Allocate ever larger tensors. No freed block fits the next tensor, so PyTorch's cache would
    grow to 2.7 GiB."""
    for size_mib in range(100, 360, 20):
        torch.zeros(size_mib * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    return {"retries": torch.cuda.memory_stats()["num_alloc_retries"]}


def oversized():
    """Allocate one tensor of twice the size of the test's card, and use it in a CUDA graph."""
    large, graph = torch.zeros(2048 * MIB, dtype=torch.uint8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        large.add_(1)
    graph.replay()
    torch.cuda.synchronize()
    return {}


def embeddings():
    """The backward pass sorts its indices only when there are more than 3,072, so the counts cover
    both cases."""
    for dtype in (torch.float32, torch.bfloat16):
        table = nn.Embedding(VOCABULARY, 256, device="cuda", dtype=dtype)
        for count in (8, 512, 8192):
            table(torch.randint(VOCABULARY, (count,)).cuda()).sum().backward()


def selections():
    """PyTorch chooses a sorting kernel by the number of rows and their length, so the shapes
    vary."""
    for shape in ((8, 32), (8, 128), (8, 4096), (64, 5000), (2, 1 << 20), (1 << 20,)):
        x = torch.randn(shape, device="cuda")
        x.sort(), x.long().argsort(stable=True), x.topk(4), x.cumsum(-1), x.long().cumsum(-1)
        x.nonzero(), (x > 0).nonzero(), x.argmax(-1), x.softmax(-1), x.max(), (x > 0).any()
    x, index = torch.randn(64, 64, device="cuda", requires_grad=True), torch.arange(64).cuda()
    parts = [x[index], x.index_select(0, index), x.gather(1, index.expand(64, 64)), x.tril()]
    torch.cat([*parts, x.masked_fill(x > 0, 0), torch.where(x > 0, x, 0)]).mean().backward()


def attentions():
    for backend, dtype in [
        (SDPBackend.FLASH_ATTENTION, torch.float16),
        (SDPBackend.FLASH_ATTENTION, torch.bfloat16),
        (SDPBackend.EFFICIENT_ATTENTION, torch.bfloat16),
        (SDPBackend.EFFICIENT_ATTENTION, torch.float32),
        (SDPBackend.MATH, torch.bfloat16),
    ]:
        for width, dropout in ((64, 0.1), (128, 0)):
            x = torch.randn(2, 4, 256, width, device="cuda", dtype=dtype, requires_grad=True)
            with sdpa_kernel(backend):
                out = functional.scaled_dot_product_attention(x, x, x, None, dropout, True)
                functional.scaled_dot_product_attention(x[:, :, :1], x, x)
            functional.dropout(out).sum().backward()


def timed_attention():
    """Return the modelled time of each pass. The sequences are long, so that the FLOPs determine
    the time."""
    like = {"device": "cuda", "dtype": torch.bfloat16, "requires_grad": True}
    times = {}
    for backend, is_causal, keys in [
        (SDPBackend.FLASH_ATTENTION, False, 4096),
        (SDPBackend.FLASH_ATTENTION, True, 8192),
        (SDPBackend.EFFICIENT_ATTENTION, False, 4096),
        (SDPBackend.EFFICIENT_ATTENTION, True, 8192),
    ]:
        query, key = (torch.zeros(3, 8, length, 64, **like) for length in (8192, keys))
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(3)]
        marks[0].record()
        with sdpa_kernel(backend):
            out = functional.scaled_dot_product_attention(query, key, key, is_causal=is_causal)
        marks[1].record()
        torch.autograd.grad(out, (query, key), out)
        marks[2].record()
        torch.cuda.synchronize()
        for index, name in enumerate(("forward", "backward")):
            times[f"{backend.name} {keys} {name}"] = marks[index].elapsed_time(marks[index + 1])
    return {"ms": times}


def optimizers():
    model, tokens = decoder(0.1).cuda(), torch.randint(VOCABULARY, (4, 64)).cuda()
    for kind in (torch.optim.AdamW, torch.optim.Adam, torch.optim.SGD):
        for form in ({"fused": True}, {"foreach": True}, {"foreach": False}):
            settings = {"momentum": 0.9} if kind is torch.optim.SGD else {}
            optimizer = kind(model.parameters(), lr=0.01, weight_decay=0.1, **form, **settings)
            train(model, optimizer, tokens, torch.bfloat16, steps=2)
    scaler = torch.amp.GradScaler()
    with torch.autocast("cuda", torch.float16):
        scaler.scale(model(tokens).square().mean()).backward()
    scaler.step(optimizer)
    scaler.update()


def convolutions():
    for layout in (torch.contiguous_format, torch.channels_last):
        model = nn.Sequential(
            *(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.GroupNorm(2, 8), nn.SiLU(), nn.Upsample(scale_factor=2), nn.AdaptiveAvgPool2d(2)),
        ).to("cuda", memory_format=layout)
        model(torch.randn(4, 8, 32, 32, device="cuda").to(memory_format=layout)).sum().backward()


def ordinary():
    """Launch many common kernels. The ballast exceeds the test's device limit, so memshim checks
    whether each launch is bounded."""
    ballast = torch.zeros(256 * MIB, dtype=torch.uint8, device="cuda")
    for part in (embeddings, selections, attentions, optimizers, convolutions):
        part()
    return {"ballast_bytes": ballast.nbytes}


if __name__ == "__main__":
    torch.manual_seed(0)
    outcome = globals()[sys.argv[1]]()
    print(json.dumps(outcome | {"peak_tensor_bytes": torch.cuda.max_memory_allocated()}))
