"""Prepares JAX for simgpu, just before its CUDA plugin is imported."""

import ctypes
import importlib
import os
from pathlib import Path


def prepare() -> None:
    # Load the stand-ins under NVIDIA's sonames first. The dynamic loader reuses an already loaded
    # library with the requested soname, so JAX gets the stand-ins.
    for library in sorted((Path(__file__).parents[1] / "sonames").iterdir()):
        ctypes.CDLL(str(library))
    # JAX asks cuFFT, cuSPARSE and CUPTI for their versions, and those have no stand-in.
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    # JAX skips its CUDA backend if the machine has no /dev/nvidia0.
    hardware = importlib.import_module("jax._src.hardware_utils")
    hardware.has_visible_nvidia_gpu = lambda: True  # type: ignore[attr-defined]
