"""Programs that test_features.py runs under the shim. Most need about 1.5 times the device limit of
256 MiB.

simgpu does not execute PyTorch's kernels. So the programs pass values through copies and small
matrix products, and compare the results on the CPU. Where a program has no values to compare,
simgpu faults if a live tensor loses its bytes.
"""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

MIB = 1 << 20
WIDTH = 1024


def perceptron(layers=20):
    return nn.Sequential(
        *(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(layers))
    ).cuda()


def train(model, compute_loss, steps=4):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        compute_loss().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


class Ballast:
    """Random tensors that fill device memory, and must be unchanged whenever they are checked."""

    def __init__(self, mib):
        self.expected = [torch.randn(2 * MIB) for _ in range(mib // 8)]
        self.tensors = [tensor.cuda() for tensor in self.expected]

    def check(self):
        assert all(
            torch.equal(a.cpu(), b) for a, b in zip(self.tensors, self.expected, strict=True)
        )


def exact():
    """Use three times the device limit. The values are small integers, so each matrix product is
    exact in any order of summation."""
    sources = [torch.randint(-8, 9, (3 * MIB // 16 + i, 16)).float() for i in range(32)]
    small = torch.randint(-2, 3, (16, 16)).float()
    tensors = [source.cuda() for source in sources]
    for _ in range(3):
        clones = [tensor.clone() for tensor in tensors]
        for source, clone in zip(sources, clones, strict=True):
            rows = slice(len(source) - 1000, None)
            assert torch.equal((clone[rows] @ small.cuda()).cpu(), source[rows] @ small)
            biased = nn.functional.linear(clone[:64], small.cuda(), small[0].cuda())
            assert torch.equal(biased.cpu(), source[:64] @ small.T + small[0])
        tensors = clones
    assert all(torch.equal(a.cpu(), b) for a, b in zip(tensors, sources, strict=True))


def plain():
    model, inputs = perceptron(), torch.randn(512, WIDTH).cuda()
    train(model, lambda: model(inputs).sum())


def data_loader():
    data = torch.randn(2048, WIDTH)
    batches = iter(DataLoader(TensorDataset(data), 512, num_workers=2, pin_memory=True))
    model, seen = perceptron(), []

    def compute_loss():
        seen.append(next(batches)[0].cuda(non_blocking=True))
        return model(seen[-1]).sum()

    train(model, compute_loss)
    assert torch.equal(torch.cat([batch.cpu() for batch in seen]), data)


def side_streams():
    side, ballast = torch.cuda.Stream(), Ballast(256)
    for _ in range(3):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for i, tensor in enumerate(ballast.tensors):
                ballast.tensors[i] = tensor.clone()
                tensor.record_stream(side)
        torch.cuda.current_stream().wait_stream(side)
    ballast.check()


def graph():
    source, matrix = torch.zeros(MIB // 4, 16).cuda(), torch.eye(16).cuda()
    source[:8] @ matrix
    ballast = Ballast(336)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        copy = source.clone().clone()
        product = copy[:100] @ matrix
    for _ in range(2):
        values = torch.randn(source.shape)
        source.copy_(values)
        ballast.tensors = [tensor.copy_(tensor.clone()) for tensor in ballast.tensors]
        captured.replay()
        assert torch.equal(copy.cpu(), values) and torch.equal(product.cpu(), values[:100])
    ballast.check()


def training_graph():
    model, inputs, side = perceptron(8), torch.randn(4096, WIDTH).cuda(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(inputs).sum().backward()
    torch.cuda.current_stream().wait_stream(side)
    model.zero_grad()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        model(inputs).sum().backward()
    for _ in range(3):
        captured.replay()
    torch.cuda.synchronize()


def two_gpus():
    ballast = Ballast(336)
    for device in ("cuda:1", "cuda:0"):
        ballast.tensors = [tensor.to(device) for tensor in ballast.tensors]
        ballast.check()


def checkpointing():
    model, inputs = perceptron(), torch.randn(512, WIDTH, requires_grad=True).cuda()

    def compute_loss():
        x = inputs.detach().requires_grad_()
        for block in model:
            x = checkpoint(block, x, use_reentrant=False)
        return x.sum()

    train(model, compute_loss)


def save_and_load():
    ballast = Ballast(168)
    torch.save(ballast.tensors, "tensors.pt")
    ballast.tensors = torch.load("tensors.pt")
    assert ballast.tensors[0].is_cuda
    ballast.check()


def empty_cache():
    ballast = Ballast(336)
    reserved = torch.cuda.memory_reserved()
    ballast.tensors, ballast.expected = ballast.tensors[::8], ballast.expected[::8]
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < reserved
    plain()
    ballast.check()


def caught_out_of_memory():
    model = perceptron()
    try:
        model(torch.empty(1 << 16, WIDTH, device="cuda"))
    except torch.OutOfMemoryError:
        pass
    else:
        raise AssertionError("the large batch fitted")
    train(model, lambda: model(torch.randn(512, WIDTH).cuda()).sum())


def convolutional():
    blocks = (
        nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
        for _ in range(10)
    )
    model, images = nn.Sequential(*blocks).cuda(), torch.randn(8, 32, 128, 128).cuda()
    train(model, lambda: model(images).mean())


def compiled():
    function = torch.compile(lambda x: (x.sin() + 1).relu())
    ballast = Ballast(336)
    for tensor in ballast.tensors:
        assert function(tensor).shape == tensor.shape
    ballast.check()


def reduce_overhead():
    """Train at several batch sizes. The CUDA graphs share a memory pool, and keep their outputs
    only by address."""
    model = perceptron(16)
    compiled = torch.compile(model, mode="reduce-overhead", dynamic=False)
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in [1024] * 3 + [128] * 3 + [1024, 128] * 2:
        torch.compiler.cudagraph_mark_step_begin()
        compiled(torch.randn(batch, WIDTH).cuda()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        for batch in [2048] * 3 + [64] * 3 + [2048, 64] * 2:
            torch.compiler.cudagraph_mark_step_begin()
            compiled(torch.randn(batch, WIDTH).cuda()).mul_(2).cpu()
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == 0


def two_graphs():
    """Each graph's input is allocated outside its capture and then freed, so the two inputs use the
    same memory."""
    compiled = torch.compile(lambda x: x.sin() + 1, mode="reduce-overhead", dynamic=False)
    large, small = (torch.zeros(size << 20, device="cuda") for size in (16, 1))
    for rows in [large] * 3 + [small] * 3 + [large, small] * 2:
        torch.compiler.cudagraph_mark_step_begin()
        compiled(rows).mul_(2)
    torch.cuda.synchronize()


def hugging_face():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=3, n_embd=512, n_head=8, vocab_size=8192)
    model, tokens = GPT2LMHeadModel(config).cuda(), torch.randint(8192, (4, 256)).cuda()
    train(model, lambda: model(tokens, labels=tokens).loss)


def distributed():
    torch.distributed.init_process_group("gloo")
    torch.cuda.set_device(torch.distributed.get_rank())
    model = nn.parallel.DistributedDataParallel(perceptron(16))
    train(model, lambda: model(torch.randn(512, WIDTH).cuda()).sum())
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.manual_seed(0)
    witness = Ballast(48)
    globals()[sys.argv[1]]()
    witness.check()
