"""Programs that test_simgpu.py runs to see how simgpu models PyTorch's work. Each prints JSON."""

import json
import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def milliseconds(job):
    start, end = (torch.Event(enable_timing=True) for _ in range(2))
    job()
    start.record()
    job()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def attention():
    """Return the time of a forward pass, and of forward plus backward, for each kind of attention.
    The unit is the time of the forward pass's FLOPs at 150 TFLOP/s."""
    like = {"device": "cuda", "dtype": torch.bfloat16, "requires_grad": True}
    q, k = torch.zeros(2, 8, 8192, 64, **like), torch.zeros(2, 8, 4096, 64, **like)
    unit_ms = 4 * 2 * 8 * 8192 * 4096 * 64 / 150e9
    attend = torch.nn.functional.scaled_dot_product_attention
    times = []
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        with sdpa_kernel(backend):
            for keys, causal in ((k, False), (q, True)):

                def forward(keys=keys, causal=causal):
                    return attend(q, keys, keys, is_causal=causal)

                both = milliseconds(lambda: forward().sum().backward())
                times.append([milliseconds(forward) / unit_ms, both / unit_ms])
    return times


def stale_words():
    """Time strided kernels on small tensors. Unused parts of their parameters may hold stale
    pointers to a large tensor, which the kernels never access."""
    large = torch.zeros(1 << 29, device="cuda")
    small = torch.zeros(64, 64, 16, device="cuda")

    def job():
        for _ in range(20):
            large[:1].view(1, 1).expand(2, 2)[0, 0]
            (small.transpose(0, 1) * small).sum(1).permute(1, 0).contiguous().topk(2)

    return milliseconds(job)


def reads():
    known = torch.arange(16.0).view(4, 4).cuda()
    assert (known.clone() @ known).cpu()[0, 0] == 56
    print("computed", file=sys.stderr, flush=True)
    return [(known + 1).clone().cpu().sum().item(), (known * 2).max().item()]


def cards():
    return [torch.cuda.device_count(), str(torch.cuda.get_device_properties(0).uuid)[:2]]


print(json.dumps(globals()[sys.argv[1]]()))
