"""Compares the shim's NCCL hooks with NVIDIA's real library, its header, and the functions that
PyTorch imports from it."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import nvidia.nccl
from test_real_driver import HEADER, ROOT, SHIM, both_ways

NCCL = Path(next(iter(nvidia.nccl.__path__)))
LIBRARY = NCCL / "lib/libnccl.so.2"
TORCH = NCCL.parents[1] / "torch/lib/libtorch_cuda.so"


def symbols(library, which="--defined-only"):
    listing = subprocess.check_output(["nm", "-D", which, library], text=True)
    return set(re.findall(r" (nccl[A-Z]\w+)", listing))


def test_every_function_is_hooked_or_known_to_launch_nothing_for_the_program():
    source = (ROOT / "shim/frameworks/nccl/groups.c").read_text()
    harmless = tuple(re.findall(r'"(\w+)"', re.search(r"harmless\[\] = {(.*?)}", source, re.S)[1]))
    assert len(symbols(SHIM)) > 30 and symbols(SHIM) <= symbols(LIBRARY)
    assert [n for n in symbols(LIBRARY) - symbols(SHIM) if not n.startswith(harmless)] == []


def test_each_hook_has_the_headers_signature_and_numbers(tmp_path):
    names = [*symbols(SHIM), "ncclCommCount", "ncclCommUserRank", "ncclCommCuDevice"]
    numbers = re.findall(r"(nccl\w+) = \d", (ROOT / "shim/frameworks/nccl/api.h").read_text())
    (tmp_path / "compare.cc").write_text(
        """
        #include <nccl.h>
        #include <type_traits>
        namespace shim {
        #include "shim/frameworks/nccl/api.h"
        }
        template <class... A, class... B>
        constexpr bool same(ncclResult_t (*)(A...), int (*)(B...)) {
            return ((sizeof(A) == sizeof(B) &&
                     std::is_pointer_v<A> == std::is_pointer_v<B>) && ...);
        }
        """
        + "".join(f"static_assert(same({name}, shim::{name}));\n" for name in names)
        + "".join(f"static_assert((int){name} == (int)shim::{name});\n" for name in numbers)
    )
    folders = [f"-I{folder}" for folder in (ROOT, NCCL / "include", HEADER.parent)]
    subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", *folders, tmp_path / "compare.cc"], check=True
    )


def test_the_library_does_not_allocate_through_a_shared_runtime():
    """If NCCL allocated through a shared CUDA runtime, its internal memory would be paged, and no
    collective would be bounded."""
    assert not hasattr(ctypes.CDLL(str(LIBRARY)), "cudaMalloc")


def test_pytorchs_calls_reach_the_hooks():
    variables = {"LD_PRELOAD": str(SHIM), "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}
    program = [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{TORCH}')"]
    said = subprocess.run(
        program, env=os.environ | variables, capture_output=True, text=True
    ).stderr
    bound = re.findall(r"file \S*libtorch_cuda\S* \[0\] to \S*libmemshim.*`(nccl\w+)'", said)
    assert set(bound) == symbols(TORCH, "--undefined-only") & symbols(SHIM) >= {"ncclAllReduce"}


def test_the_stand_in_has_every_import_that_takes_a_communicator():
    """The real NCCL is loaded beside simgpu's stand-in, and would misread the stand-in's
    communicators."""
    left = symbols(TORCH, "--undefined-only") - symbols(SHIM.parent / "simgpu/libncclsim.so")
    header = (NCCL / "include/nccl.h").read_text()
    assert [name for name in left if re.search(rf"\b{name}\([^)]*ncclComm_t", header)] == []


def test_calls_without_a_communicator_fail_as_they_do_without_the_shim(tmp_path):
    program = f"""
from ctypes import *
CDLL("{LIBRARY}", RTLD_GLOBAL)
api = CDLL(None)
print(api.ncclGroupEnd(), api.ncclGroupStart(), api.ncclGroupEnd(), api.ncclCommDestroy(None))
print(api.ncclAllReduce(None, None, c_size_t(1), 7, 0, None, None))
print(api.ncclCommGetAsyncError(None, byref(c_int())))
"""
    alone, shimmed = both_ways(tmp_path, "-c", program)
    assert alone.returncode == 0 and alone.stdout.split()[:2] == ["5", "0"], alone
    assert (shimmed.returncode, shimmed.stdout) == (0, alone.stdout)
