"""A small random training job, for test_phases.py. The seed picks its optimizers, gradient
accumulation, evaluations and CUDA graph.

usage: phased.py SEED

The last line of output is JSON. It has the chosen settings, and the steps and phases as the job
itself counts them and times them with CUDA events.
"""

import json
import random
import statistics
import sys

import torch
from torch import nn

WIDTH, LAYERS, ROWS, STEPS, WARM_UP_STEPS = 4096, 8, 16384, 24, 3
OPTIMIZERS = [
    *("Adafactor", "Muon", "AdamW", "SGD", "RMSprop", "NAdam", "Adagrad"),
    *("Adadelta", "Adamax", "RAdam", "ASGD", "Rprop", "Adam"),
]
CAPTURABLE = ["AdamW", "RMSprop", "NAdam", "Adamax", "Adam"]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(LAYERS))

    def forward(self, rows):
        for layer in self.layers:
            rows = nn.functional.gelu(layer(rows))
        return rows.square().mean()


def draw(seed):
    """Return the job's settings. A few consecutive seeds are enough to vary the first optimizer and
    what the graph captures."""
    chance = random.Random(seed)
    graph = [None, None, "step", "passes"][seed % 4]
    names = CAPTURABLE if graph == "step" else OPTIMIZERS
    return {
        "graph": graph,
        "optimizers": [names[seed % len(names)], *chance.sample(names, chance.randint(0, 2))],
        "accumulation": chance.randint(1, 3),
        "evaluates_after": sorted(chance.sample(range(STEPS + 1), chance.randint(0, 3))),
        "evaluation_batches": chance.randint(1, 4),
    }


class Clock:
    def __init__(self):
        self.marks = []

    def enter(self, phase):
        self.marks.append((phase, torch.cuda.Event(enable_timing=True)))
        self.marks[-1][1].record()

    def stretches_ms(self, phase):
        pairs = zip(self.marks, self.marks[1:], strict=False)
        return [start.elapsed_time(end) for (name, start), (_, end) in pairs if name == phase]

    def entries(self, phase):
        names = [name for name, _ in self.marks]
        return sum(a != b == phase for a, b in zip([None, *names], names, strict=False))


def capture(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


def run(graph, optimizers, accumulation, evaluates_after, evaluation_batches):
    with torch.device("cuda"):
        model, rows, held_out = Network(), torch.randn(ROWS, WIDTH), torch.randn(ROWS // 2, WIDTH)
    settings = {"capturable": True} if graph == "step" else {}
    parameters = list(model.parameters())
    optimizers = [
        getattr(torch.optim, name)(parameters[i :: len(optimizers)], **settings)
        for i, name in enumerate(optimizers)
    ]

    def passes():
        model.zero_grad()
        for _ in range(accumulation):
            model(rows).backward()

    def update():
        for optimizer in optimizers:
            optimizer.step()

    parts, clock = [passes, update], Clock()
    for done in range(STEPS + 1):
        if done in evaluates_after:
            clock.enter("evaluation")
            with torch.no_grad():
                sum(model(held_out).item() for _ in range(evaluation_batches))
        if done == STEPS:
            break
        clock.enter("training")
        if done == WARM_UP_STEPS and graph == "step":
            parts = [capture(lambda: (passes(), update()))]
        elif done == WARM_UP_STEPS and graph == "passes":
            parts = [capture(passes), update]
        for part in parts:
            part()
    clock.enter("end")
    torch.cuda.current_stream().synchronize()
    return {
        "steps": STEPS,
        "step_ms": statistics.median(clock.stretches_ms("training")[STEPS // 2 :]),
        "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
        "phases": {
            phase: {"count": clock.entries(phase), "ms": sum(clock.stretches_ms(phase))}
            for phase in ("training", "evaluation")
            if clock.entries(phase) > 0
        },
    }


if __name__ == "__main__":
    drawn = draw(int(sys.argv[1]))
    # The warm-up of a capture must not run on the default stream.
    with torch.cuda.stream(torch.cuda.Stream() if drawn["graph"] else None):
        print(json.dumps({"drawn": drawn, **run(**drawn)}))
