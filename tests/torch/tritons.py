"""Launches Triton kernels in a job that does not fit, for test_kernels.py. The kernels whose names
start with sound_ are bounded, and the others are not."""

import torch
import triton
import triton.language as tl

FLOATS = tl.constexpr(tl.pointer_type(tl.float32))


@triton.jit
def sound_scale(out, source):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + at, tl.exp(tl.load(source + at, mask=at < 1000)))


@triton.jit
def sound_matmul(out, source):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(tl.num_programs(0) + 8):
        tile = tl.load(source + at + 4096 * step).to(tl.float16)
        total += tl.dot(tile, tile)
    tl.store(out + at, total)


@triton.jit
def pointer_table(out, source):
    tl.store(out, tl.load(tl.load(source).to(FLOATS)))


@triton.jit
def linked_list(out, source):
    link = source
    for _ in range(tl.num_programs(0)):
        link = tl.load(link).to(tl.pointer_type(tl.int64))
    tl.store(out, tl.load(link))


@triton.jit
def from_halves(out, source):
    halves = source.to(tl.pointer_type(tl.uint32))
    address = tl.load(halves).to(tl.uint64) | tl.load(halves + 5).to(tl.uint64) << 32
    tl.store(out, tl.load(address.to(FLOATS)))


@triton.jit
def through_shared_memory(out, source):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(out + at, tl.load(tl.trans(tl.load(source + at)).to(FLOATS)))


@triton.jit
def offset_into_another(out, source):
    tl.store(out + tl.load(source), 0)


@triton.jit
def triton_poi_fused_borrowed_0(out, source):
    tl.store(out + tl.load(source), 0)


@triton.jit
def _ZN2at6native13im2col_kernelIfEEvl(out, source):
    tl.store(tl.load(source).to(FLOATS), 0)


@triton.jit
def tensor_map(out, source):
    tiles = tl.make_tensor_descriptor(source, [64, 64], [64, 1], [16, 16])
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + at, tiles.load([0, 0]))


@triton.jit
def waits_for_the_host(out, source):
    while tl.load(source, volatile=True) == 0:
        pass
    tl.store(out, 0)


@triton.jit
def waits_past_the_cache(out, source):
    while tl.load(source, cache_modifier=".cg") == 0:
        tl.store(out, 0)


def main():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    out = torch.zeros(128 << 20, device="cuda")
    floats, words = (
        torch.zeros(1 << 20, dtype=t, device="cuda") for t in (torch.float, torch.long)
    )
    for name, kernel in list(globals().items()):
        if isinstance(kernel, triton.JITFunction):
            kernel[(1,)](out, floats if name.startswith("sound_") else words)
    gather = torch.compile(lambda table, rows: table[rows].sin())
    gather(floats.view(1024, 1024), words[:64])


if __name__ == "__main__":
    main()
