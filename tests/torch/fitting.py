"""Random jobs that fit on the card, for test_harm.py.

usage: fitting.py KIND SEED

The last line of output is JSON, with the modelled GPU time and the real CPU time. The other lines
and the exit status must be the same with and without memshim.
"""

import json
import random
import sys
import time

import torch
from torch import nn

LIKE = {"device": "cuda", "dtype": torch.bfloat16}


def lengths(kind, draw, steps, longest):
    if kind == "growing":
        return [longest // 4 + 3 * longest * step // (4 * steps) for step in range(steps)]
    if kind == "bucketed":
        return [longest * draw.randint(1, 4) // 4 for _ in range(steps)]
    return [draw.randint(longest // 4, longest) for _ in range(steps)]


def graph():
    rows = torch.zeros(64, 64, **LIKE)
    captured = torch.cuda.CUDAGraph()
    handle = torch.cuda.graph_pool_handle()
    # In any other capture mode, simgpu refuses the cuMemAddressReserve for an expandable segment.
    with torch.cuda.graph(captured, pool=handle, capture_error_mode="relaxed"):
        doubled = rows * 2
    captured.replay()
    return captured, doubled


def pool():
    if torch.cuda.get_allocator_backend() != "native":
        return None
    with torch.cuda.use_mem_pool(own := torch.cuda.MemPool()):
        return own, torch.zeros(64 << 20, **LIKE)


def many_modules():
    with torch.device("cuda"):
        experts = nn.ModuleList(nn.Sequential(nn.LayerNorm(8), nn.ReLU()) for _ in range(2000))
    experts.forward = experts[0].forward
    optimizer = torch.optim.AdamW(experts.parameters())
    for _ in range(30):
        experts(torch.zeros(4, 8, device="cuda")).sum().backward()
        optimizer.step()
    return experts


def subclasses():
    class Talkative(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            print("asked for", function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

        def __getattr__(self, name):
            print("asked for", name)
            raise AttributeError(name)

    model = nn.Sequential(nn.Linear(8, 8, **LIKE))
    model.register_buffer("full", torch.zeros(8, **LIKE).as_subclass(Talkative))
    model.register_buffer("empty", torch.zeros(0, **LIKE).as_subclass(Talkative))
    model(torch.zeros(4, 8, **LIKE))
    return model


def sizing_itself():
    """Allocate nearly all the free memory, as an inference server does for its cache."""
    free, total = torch.cuda.mem_get_info()
    print("the card has", total, "and nearly all is free:", free > total - (1 << 30))
    torch.zeros(free - (256 << 20), dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


# Things that real programs do and that memshim must not disturb. Each job does one or two first.
HABITS = [sizing_itself, graph, pool, many_modules, subclasses]


def training(kind, draw):
    width, blocks = draw.choice([1536, 2048]), draw.randint(8, 12)
    layers = (
        layer
        for _ in range(blocks)
        for layer in (
            nn.LayerNorm(width, **LIKE),
            nn.Linear(width, 4 * width, **LIKE),
            nn.GELU(),
            nn.Linear(4 * width, width, **LIKE),
        )
    )
    model = nn.Sequential(*layers)
    optimizer = torch.optim.AdamW(model.parameters(), fused=draw.choice([True, None]))
    # The activations of the longest batch take 8 to 14 GiB.
    longest = draw.randint(8 << 30, 14 << 30) // (20 * width * blocks)
    for step, rows in enumerate(lengths(kind, draw, 60, longest)):
        model(torch.zeros(rows, width, **LIKE)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if kind == "evaluating" and step % 5 == 4:
            with torch.no_grad():
                model(torch.zeros(draw.randint(longest, 4 * longest), width, **LIKE)).sum().item()


def decoding(draw):
    width, layers, batch = 2048, draw.randint(12, 16), draw.choice([24, 32, 40])
    weights = [torch.zeros(width, 12 * width, **LIKE) for _ in range(layers)]
    prompt = draw.randint(400, 600)
    cache = [torch.zeros(batch, prompt, width, **LIKE) for _ in range(2 * layers)]
    x = torch.zeros(batch, 1, width, **LIKE)
    for _ in range(draw.randint(700, 900)):
        for i, weight in enumerate(weights):
            y = (x @ weight)[..., :width]
            for j in 2 * i, 2 * i + 1:
                cache[j] = torch.cat([cache[j], y], 1)
            x @ cache[2 * i].mT @ cache[2 * i + 1]


def main(kind, seed):
    draw = random.Random(seed)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    began = time.process_time()
    # The first index makes sure that a run of consecutive seeds covers every habit.
    chosen = {seed % len(HABITS), random.Random(-seed).randrange(len(HABITS))}
    kept = [HABITS[index]() for index in sorted(chosen)]
    start.record()
    if kind == "decoding":
        decoding(draw)
    else:
        training(kind, draw)
    end.record()
    end.synchronize()
    print("habits:", len(kept))
    print(json.dumps({"ms": start.elapsed_time(end), "cpu_s": time.process_time() - began}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
    sys.exit(int(sys.argv[2]) % 2)
