"""Sweeps over buffers with a kernel from cuda.core. Arguments: buffers, MiB of each, and steps."""

import ctypes
import itertools
import json
import sys

import numpy as np
from announce import announce
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

SOURCE = """
extern "C" __global__ void blend(float *to, const float *from, size_t count) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count) {
        to[i] = 0.5f * (to[i] + from[i]);
    }
}
"""
KEPT_WORDS = 1 << 14


def words_of(buffer):
    return np.ctypeslib.as_array((ctypes.c_int32 * KEPT_WORDS).from_address(int(buffer.handle)))


def main():
    count, mib, steps = map(int, sys.argv[1:])
    device = Device()
    device.set_current()
    stream = device.create_stream()
    program = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    blend = program.compile("cubin").get_kernel("blend")

    # No kernel writes this buffer, so its contents must survive every move.
    sent, received = (LegacyPinnedMemoryResource().allocate(4 * KEPT_WORDS) for _ in range(2))
    words_of(sent)[:] = np.arange(KEPT_WORDS)
    kept = device.allocate(4 * KEPT_WORDS, stream=stream)
    kept.copy_from(sent, stream=stream)

    buffers = [device.allocate(mib << 20, stream=stream) for _ in range(count)]
    for buffer in buffers:
        announce(int(buffer.handle), buffer.size)
        buffer.fill(0, stream=stream)
    floats = mib << 18
    shape = LaunchConfig(grid=floats // 256, block=256)
    for _ in range(steps):
        for source, target in itertools.pairwise(buffers):
            launch(stream, shape, blend, target, source, np.uint64(floats))
        stream.sync()
    kept.copy_to(received, stream=stream)
    stream.sync()
    print(
        json.dumps({"steps": steps, "intact": bool((words_of(received) == words_of(sent)).all())})
    )


main()
