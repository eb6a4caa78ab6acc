"""Programs that test_cudnn.py runs. Each prints JSON."""

import copy
import json
import sys

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence
from torch.testing import assert_close

HALF = {"device": "cuda", "dtype": torch.float16}
MIB = 1 << 20


def milliseconds(job):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    job()
    start.record()
    job()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def times():
    """Return the time of a forward pass, and of forward plus backward, for each operator. The unit
    is the time of the forward pass's FLOPs at 150 TFLOP/s."""

    def both(forward, flops):
        gradient = torch.zeros_like(forward())
        jobs = forward, lambda: torch.autograd.grad(forward(), inputs, gradient)
        return [milliseconds(job) / (flops / 150e9) for job in jobs]

    found = {}
    for name, layout in ("last", torch.channels_last), ("first", torch.contiguous_format):
        inputs = [
            torch.zeros(shape, **HALF).to(memory_format=layout).requires_grad_()
            for shape in ((16, 256, 64, 64), (512, 256, 3, 3))
        ]
        flops = 2 * 16 * 64 * 64 * 512 * 256 * 9
        found[name] = both(lambda inputs=inputs: functional.conv2d(*inputs, padding=1), flops)
    inputs = [torch.zeros(2, 8, 8192, 64, **HALF, requires_grad=True) for _ in range(3)]
    for name, share in ("full", 1), ("causal", 0.5):
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            found[name] = both(
                lambda share=share: functional.scaled_dot_product_attention(
                    *inputs, is_causal=share < 1
                ),
                4 * 2 * 8 * 8192 * 8192 * 64 * share,
            )
    return found


def with_gradients(function, inputs, parameters=()):
    """Return the name of the last operator's backward function, and a list of the output and every
    gradient."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    out = function(*inputs)
    weights = torch.linspace(-1, 1, out.numel()).view(out.shape).to(out)
    gradients = torch.autograd.grad(out, [*inputs, *parameters], weights)
    return out.grad_fn.name(), [x.cpu().float() for x in (out, *gradients)]


def compare(function, *inputs, module=None, dtype=torch.float32, tolerance=1e-4):
    """Check that cuDNN's operator gives the same values as PyTorch's own operator on the CPU."""
    results = []
    for device, kind in ("cpu", torch.float32), ("cuda", dtype):
        moved = [] if module is None else [copy.deepcopy(module).to(device)]
        name, values = with_gradients(
            lambda *given, moved=moved: function(*moved, *given),
            [x.to(device, kind) for x in inputs],
            [parameter for each in moved for parameter in each.parameters()],
        )
        results.append([*values, *(x.cpu() for each in moved for x in each.buffers())])
    assert "Cudnn" in name, name
    assert_close(*results, rtol=tolerance, atol=tolerance)


def attention_values():
    def attend(*inputs, **keywords):
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if inputs[0].is_cuda else SDPBackend.MATH):
            return functional.scaled_dot_product_attention(*inputs, **keywords)

    like = {"dtype": torch.float16, "tolerance": 1e-2}
    query, key, value = torch.randn(3, 2, 2, 64, 64)
    compare(lambda *inputs: attend(*inputs, is_causal=True), query, key, value, **like)
    bias = torch.randn(2, 1, 64, 64)
    compare(lambda *inputs: attend(*inputs, bias.to(inputs[0])), query, key, value, **like)

    # The value matrix is the identity, so the output shows which attention weights were dropped.
    inputs = [query / 2, key, torch.eye(64).repeat(2, 2, 1, 1)]
    _, found = with_gradients(
        lambda *given: attend(*given, dropout_p=0.25), [x.to(**HALF) for x in inputs]
    )
    is_kept = found[0] != 0
    assert 0.7 < is_kept.float().mean() < 0.8
    _, expected = with_gradients(
        lambda q, k, v: ((q @ k.mT / 8).softmax(-1) * is_kept / 0.75) @ v, inputs
    )
    assert_close(found, expected, rtol=1e-2, atol=1e-2)


def recurrent_values():
    x = torch.randn(3, 4, 8)
    for module in (
        nn.LSTM(8, 6, 2, bidirectional=True, proj_size=3),
        nn.GRU(8, 6, 2, bias=False, batch_first=True),
        nn.RNN(8, 6),
    ):
        compare(lambda module, x: module(x)[0], x, module=module)
    compare(
        lambda module, x: module(pack_padded_sequence(x, [3, 3, 2, 1]))[1][1],
        x,
        module=nn.LSTM(8, 6),
    )

    # Each layer's input weights are the identity, so the output shows what the dropout between the
    # layers removed.
    module = nn.RNN(64, 64, 2, nonlinearity="relu", bias=False, dropout=0.5).cuda()
    with torch.no_grad():
        module.weight_ih_l0.copy_(torch.eye(64))
        module.weight_ih_l1.copy_(torch.eye(64))
    x = torch.ones(1, 8, 64, device="cuda", requires_grad=True)
    first, second = module(x)[0], module(x)[0]
    assert 0.8 < first.mean() < 1.2 and not torch.equal(first, second)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


def other_values():
    image = torch.randn(2, 4, 8, 8)
    compare(lambda norm, x: norm(x), image, module=nn.BatchNorm2d(4))
    compare(lambda norm, x: norm(x), image, module=nn.BatchNorm2d(4).eval())
    last = image.to(memory_format=torch.channels_last)
    compare(
        lambda norm, x: norm(x), last, module=nn.BatchNorm2d(4), dtype=torch.float16, tolerance=2e-2
    )
    compare(
        lambda *inputs: functional.grid_sample(*inputs, align_corners=True),
        image,
        torch.rand(2, 5, 5, 2),
    )
    labels = torch.tensor([1, 2, 3, 1, 2], dtype=torch.int32)
    compare(
        lambda x: functional.ctc_loss(x.log_softmax(2), labels, [6, 6], [3, 2], reduction="none"),
        torch.randn(6, 2, 4),
    )


def values():
    torch.manual_seed(0)
    attention_values()
    recurrent_values()
    other_values()
    return True


def overflowing():
    """Train convolutions, batch norm, an LSTM with dropout, and attention, in about 700 MiB."""
    blocks = [(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32)) for _ in range(8)]
    images = nn.Sequential(*(layer for block in blocks for layer in block)).to(**HALF)
    for layer in images[1::2]:
        layer.float()
    recurrent = nn.LSTM(128, 128, 2, dropout=0.1).to(**HALF)
    x = torch.zeros(32, 32, 128, 128, **HALF)
    for _ in range(4):
        sequences = recurrent(images(x).view(8, -1, 128)[:, :2048])[0].view(8, 4, -1, 64)
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            out = functional.scaled_dot_product_attention(sequences, sequences, sequences)
        out.sum().backward()
    torch.cuda.synchronize()
    return True


def workspace(ballast_mib, benchmarks):
    """Return the workspace in MiB that a convolution uses once its plan has been chosen, and the
    free memory. Its input and output are 64 MiB each."""
    torch.backends.cudnn.benchmark = benchmarks == "benchmark"
    ballast = [
        torch.zeros(32 * MIB, dtype=torch.uint8, device="cuda")
        for _ in range(int(ballast_mib) // 32)
    ]
    x, weight = torch.zeros(16, 128, 128, 128, **HALF), torch.zeros(128, 128, 3, 3, **HALF)
    functional.conv2d(x, weight, padding=1)
    torch.cuda.reset_peak_memory_stats()
    out = functional.conv2d(x, weight, padding=1)
    torch.cuda.synchronize()
    used = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    del ballast, out
    return {"workspace_mib": used // MIB, "free_mib": torch.cuda.mem_get_info()[0] // MIB}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
