"""Sweeps over arrays with a kernel from numba-cuda. Arguments: arrays, MiB of each, and steps."""

import itertools
import json
import sys

import numpy as np
from announce import announce
from numba import cuda


@cuda.jit
def blend(target, source):
    i = cuda.grid(1)
    if i < target.size:
        target[i] = np.float32(0.5) * (target[i] + source[i])


def main():
    count, mib, steps = map(int, sys.argv[1:])
    # No kernel writes this array, so its contents must survive every move.
    sent = np.arange(1 << 14, dtype=np.int32)
    kept = cuda.to_device(sent)
    floats = mib << 18
    arrays = [cuda.device_array(floats, np.float32) for _ in range(count)]
    for array in arrays:
        announce(array.__cuda_array_interface__["data"][0], array.nbytes)
    for _ in range(steps):
        for source, target in itertools.pairwise(arrays):
            blend[floats // 256, 256](target, source)
        cuda.synchronize()
    print(json.dumps({"steps": steps, "intact": bool((kept.copy_to_host() == sent).all())}))


main()
