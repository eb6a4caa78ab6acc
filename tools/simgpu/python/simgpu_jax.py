"""Prepares JAX for simgpu, just before its CUDA plugin is imported."""

import ctypes
import importlib
import os
from pathlib import Path


def prepare() -> None:
    # The loader answers a request for a soname with the first library that has it.
    for library in sorted((Path(__file__).parents[1] / "sonames").iterdir()):
        ctypes.CDLL(str(library))
    # JAX asks cuFFT, cuSPARSE and CUPTI for their versions, and those have no stand-in.
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    # JAX passes over CUDA if the machine has no /dev/nvidia0.
    hardware = importlib.import_module("jax._src.hardware_utils")
    hardware.has_visible_nvidia_gpu = lambda: True  # type: ignore[attr-defined]
