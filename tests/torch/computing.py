"""Programs that test_values.py runs with SIMGPU_COMPUTE=1. Most compare the simulated GPU's results
with the CPU's. The last four use something that simgpu cannot compute.

usage: computing.py PROGRAM...
"""

import contextlib
import copy
import io
import sys
import threading

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20


def with_gradients(function, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    out = function(*inputs)
    weights = torch.linspace(-1, 1, out.numel()).view(out.shape).to(out)
    return [x.cpu().float() for x in (out, *torch.autograd.grad(out, inputs, weights))]


def attention():
    query, key, value, bias = *torch.randn(3, 2, 4, 40, 32), torch.randn(2, 4, 40, 40)
    grouped = [query, key[:, :2], value[:, :2]]
    for backend, dtype, inputs, keywords in [
        (SDPBackend.FLASH_ATTENTION, torch.float16, [query, key, value], {"is_causal": True}),
        (SDPBackend.FLASH_ATTENTION, torch.float16, grouped, {"enable_gqa": True, "scale": 0.1}),
        (SDPBackend.EFFICIENT_ATTENTION, torch.float32, [query, key, value, bias], {}),
        (
            SDPBackend.EFFICIENT_ATTENTION,
            torch.float32,
            [query[:, :, :9], key, value],
            {"is_causal": True},
        ),
    ]:

        def attend(*inputs, keywords=keywords):
            return functional.scaled_dot_product_attention(*inputs, **keywords)

        expected = with_gradients(attend, inputs)
        with sdpa_kernel(backend):
            found = with_gradients(attend, [x.to("cuda", dtype) for x in inputs])
        assert_close(found, expected, rtol=0, atol=1e-2 if dtype == torch.float16 else 1e-5)


def attention_with_dropout():
    """The value matrix is the identity, so the output shows which attention weights were
    dropped."""
    query, key, value = *torch.randn(2, 1, 2, 32, 32), torch.eye(32).expand(1, 2, 32, 32)
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        with sdpa_kernel(backend):
            found = with_gradients(
                lambda *inputs: functional.scaled_dot_product_attention(*inputs, dropout_p=0.25),
                [x.cuda().half().contiguous() for x in (query / 2, key, value)],
            )
        is_kept = found[0] != 0
        assert 0.7 < is_kept.float().mean() < 0.8

        def attend(query, key, value, is_kept=is_kept):
            return ((query @ key.mT / 32**0.5).softmax(-1) * is_kept / 0.75) @ value

        assert_close(found, with_gradients(attend, [query / 2, key, value]), rtol=0, atol=1e-2)


def modules():
    frozen_norm = nn.BatchNorm2d(4).eval()
    frozen_norm.running_var += 1
    for module, shape in [
        (
            nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(2)),
            (2, 4, 8, 8),
        ),
        (
            nn.Sequential(nn.Conv2d(4, 4, 3, groups=4), frozen_norm, nn.GroupNorm(2, 4)),
            (2, 4, 8, 8),
        ),
        (nn.Sequential(nn.ConvTranspose2d(4, 4, 3), nn.BatchNorm2d(4, affine=False)), (2, 4, 8, 8)),
        (nn.Sequential(nn.RMSNorm(8), nn.LayerNorm(8), nn.LogSigmoid()), (3, 5, 8)),
        (nn.LSTM(8, 6), (3, 2, 8)),
        (nn.GRU(8, 6), (3, 2, 8)),
    ]:
        x, results = torch.randn(shape), []
        for device in ("cpu", "cuda"):
            moved = copy.deepcopy(module).to(device)
            given = x.to(device, copy=True).requires_grad_()
            out = moved(given)
            (out[0] if isinstance(out, tuple) else out).sin().sum().backward()
            results.append([given.grad, *(p.grad for p in moved.parameters()), *moved.buffers()])
        assert_close(*results, check_device=False, rtol=1e-3, atol=1e-3)


def expressions():
    """Check data-dependent shapes, Python scalars, 64-bit elements in foreach operators, and writes
    to parts of a tensor."""
    x = torch.randint(5, (40, 30))
    for function in (
        torch.nonzero,
        lambda x: x[x > 2],
        lambda x: x.masked_select(x < 2),
        lambda x: torch.unique(x, return_counts=True, return_inverse=True),
        lambda x: torch.unique_consecutive(x[0]),
        lambda x: x[0].repeat_interleave(x[1]),
        lambda x: (x.view(-1).bincount(), functional.one_hot(x[0]), x.sort(stable=True)),
        lambda x: (torch.equal(x, x + 0), torch.equal(x, x + 1), x.sum().item()),
        lambda x: (2.5**x, x * 1.5, x % 3, 1 - x, x.half() * 1e-3, x[0].float() @ x[1].float()),
        lambda x: torch._foreach_mul([x.double(), x.double() + 1], 3),
        lambda x: (y := x.clone(), y[3:5, ::2].zero_(), y.index_put_((x[0],), x[1], True)),
    ):
        assert_close(function(x.cuda()), function(x), check_device=False)


def randomness():
    """Random values depend only on the CUDA generator's state, so checkpointing must draw the same
    dropout mask again."""
    block = nn.Sequential(nn.Linear(64, 64), nn.Dropout(0.25), nn.Linear(64, 64)).cuda()
    x, results, cpu_state = torch.randn(64, 64, device="cuda"), [], torch.get_rng_state()
    assert abs(x.mean()) < 0.1 and abs(x.std() - 1) < 0.1
    assert not torch.equal(block(x), block(x))
    for function in (block, lambda x: checkpoint(block, x, use_reentrant=False)):
        torch.cuda.manual_seed(5)
        results.append(with_gradients(function, [x]))
    assert_close(*results, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), cpu_state)


def streams_and_threads():
    def work(start, results):
        with torch.cuda.stream(side := torch.cuda.Stream()):
            source = torch.full((MIB,), float(start)).pin_memory()
            tensors = [source.cuda(non_blocking=True) for _ in range(4)]
            for _ in range(4):
                tensors = [x * 2 + 1 for x in tensors]
        torch.cuda.current_stream().wait_stream(side)
        results[start] = sum(tensors).unique().tolist()

    results = {}
    threads = [threading.Thread(target=work, args=(start, results)) for start in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {start: [4 * (16 * start + 15)] for start in range(3)}


def generation():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=2, n_embd=64, n_head=2, vocab_size=99, initializer_range=0.5)
    model, prompt = GPT2LMHeadModel(config).eval(), torch.randint(99, (2, 5))
    for beams in (1, 2):
        settings = {"max_new_tokens": 6, "num_beams": beams, "pad_token_id": 0}
        expected = model.cpu().generate(prompt, **settings)
        assert torch.equal(model.cuda().generate(prompt.cuda(), **settings).cpu(), expected)
    assert model.generate(prompt.cuda(), do_sample=True, top_p=0.9, max_new_tokens=6).shape == (
        2,
        11,
    )


def resuming():
    def start():
        model = nn.Sequential(nn.Linear(1024, 1024), nn.Dropout(), nn.Linear(1024, 1024)).cuda()
        return model, torch.optim.Adam(model.parameters(), fused=True)

    def train(model, optimizer):
        for _ in range(2):
            model(torch.randn(8, 1024, device="cuda")).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return model.state_dict()

    first, second, file = start(), start(), io.BytesIO()
    train(*first)
    torch.save([*(part.state_dict() for part in first), torch.cuda.get_rng_state()], file)
    expected = train(*first)
    *states, generator = torch.load(io.BytesIO(file.getvalue()))
    for part, state in zip(second, states, strict=True):
        part.load_state_dict(state)
    torch.cuda.set_rng_state(generator)
    assert_close(train(*second), expected, rtol=0, atol=0)


def late_pointer():
    """Take a tensor's pointer, free the tensor, and then launch a kernel on it, as some extensions
    do.

    A copy in between needs every device frame under a 16 MiB limit. The program prints the mean of
    the result, which is 6 if the freed tensor's bytes survived.
    """
    other = torch.zeros(4 * MIB, device="cuda")
    owner = torch.full((2 * MIB,), 3.0, device="cuda")
    out = torch.zeros(2 * MIB, device="cuda")
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), out.device, 8 * MIB)
    alias = torch.empty(0, device="cuda").set_(storage)
    owner.add_(0)
    del owner
    torch.cuda.synchronize()
    other.copy_(torch.ones(4 * MIB))
    print(torch.add(alias, alias, out=out).mean().item())


def triton_kernel():
    print("before")
    with contextlib.suppress(Exception):
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device="cuda"))


def graph_replay():
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        functional.dropout(x * 2)
    print("before")
    with contextlib.suppress(Exception):
        graph.replay()


def cuda_only_operator():
    print("before")
    with contextlib.suppress(Exception):
        torch.batch_norm_stats(torch.ones(8, 8, device="cuda"), 1e-5)


def hidden_pointers():
    """simgpu cannot work out which tensors this operator's kernels use."""
    print("before")
    with contextlib.suppress(Exception):
        torch.unique(torch.ones(8, 8, device="cuda"), dim=0)


if __name__ == "__main__":
    torch.manual_seed(0)
    for name in sys.argv[1:]:
        globals()[name]()
