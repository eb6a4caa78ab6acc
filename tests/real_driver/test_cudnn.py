"""Tests of the shim in front of NVIDIA's real cuDNN, whose descriptors work without a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nvidia.cudnn
import pytest
from test_real_driver import DRIVER, ROOT, SHIM

CUDNN = Path(next(iter(nvidia.cudnn.__path__)))

# This program executes a variant pack of three tensors and a workspace. It passes no handle, so
# cuDNN refuses the call.
PROGRAM = f"""
from ctypes import *
CDLL("{CUDNN}/lib/libcudnn.so.9", RTLD_GLOBAL)
api, pack = CDLL(None), c_void_p()
assert api.cudnnBackendCreateDescriptor(16, byref(pack)) == 0
for name, kind, values in (1000, 3, [7, 8, 9]), (1001, 6, [256, 512, 768]), (1003, 6, [0x7000]):
    array = (c_int64 * len(values))(*values)
    assert api.cudnnBackendSetAttribute(pack, name, kind, c_int64(len(values)), array) == 0
assert api.cudnnBackendFinalize(pack) == 0
print(api.cudnnBackendExecute(None, None, pack), api.cudnnBackendDestroyDescriptor(pack))
"""


# This program runs a recurrent network once without dropout and twice with dropout. A real handle
# needs a GPU, so a block of zeros stands in for it, which is enough for the calls on descriptors.
# The forward passes have no data, so cuDNN refuses them.
RECURRENT_PROGRAM = f"""
from ctypes import *
CDLL("{CUDNN}/lib/libcudnn.so.9", RTLD_GLOBAL)
api, network, dropout, zeros = CDLL(None), c_void_p(), c_void_p(), create_string_buffer(1 << 16)
assert api.cudnnCreateRNNDescriptor(byref(network)) == 0
assert api.cudnnCreateDropoutDescriptor(byref(dropout)) == 0
states = c_void_p(0x7000), c_size_t(1 << 24)
assert api.cudnnRestoreDropoutDescriptor(dropout, zeros, c_float(0.5), *states, c_uint64(0)) == 0
for given, handle in (None, None), (dropout, zeros), (dropout, None):
    assert api.cudnnSetRNNDescriptor_v8(network, 0, 2, 2, 0, 0, 0, 0, 0, 8, 8, 8, 2, given, 0) == 0
    print(api.cudnnRNNForward(handle, network, 1, *[None] * 17))
"""


def without_comments(text):
    return re.sub(r"/\*.*?\*/|CUDNN_DEPRECATED_ENUM", "", text, flags=re.S)


def headers():
    parts = (CUDNN / f"include/cudnn_{part}.h" for part in ("graph", "ops", "adv", "cnn"))
    return without_comments("".join(part.read_text() for part in parts))


@pytest.mark.parametrize(
    ("path", "least"),
    [("shim/frameworks/cudnn/api.h", 13), ("tools/simgpu/runtime/dnn/api.h", 100)],
)
def test_the_numbers_are_those_of_the_headers(path, least):
    numbers = dict(re.findall(r"(CUDNN_\w+) = (\d+)", (ROOT / path).read_text()))
    theirs = dict(re.findall(r"(CUDNN_\w+) *= *(\d+)\s*[,}]", headers()))
    assert len(numbers) >= least
    assert {name: theirs.get(name) for name in numbers} == numbers


def kind_of(parameter):
    """Return how a C parameter is passed. Every cuDNN type that is not matched here is an int or an
    enumeration."""
    kinds = {
        r"[*\[]|Handle_t|Descriptor_t|Stream_t": "pointer",
        r"\b(size_t|int64_t|long)\b": "long",
    }
    kinds |= {"double": "double", "float": "float"}
    return next((kind for pattern, kind in kinds.items() if re.search(pattern, parameter)), "int")


def signatures(text, before):
    found = re.findall(before + r"\s+(cudnn\w+)\(([^()]*)\)", without_comments(text))
    return {name: list(map(kind_of, parameters.split(","))) for name, parameters in found}


@pytest.mark.parametrize(
    ("paths", "least"), [("shim/frameworks/cudnn/api.h", 15), ("tools/simgpu/runtime/dnn/*.c", 40)]
)
def test_the_signatures_are_those_of_the_headers(paths, least):
    ours = signatures("".join(path.read_text() for path in ROOT.glob(paths)), "int")
    theirs = signatures(headers(), "CUDNNWINAPI")
    assert len(ours) >= least
    assert {name: theirs.get(name) for name in ours} == ours


def said_by_shim(folder, program):
    """Check that the program prints the same with and without the shim, and return its stderr under
    the shim."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(DRIVER.parent), "MEMSHIM_LOG": "debug"}
    alone, shimmed = (
        subprocess.run(
            [sys.executable, "-c", program],
            env={**environment, "LD_PRELOAD": preload},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
        for preload in ("", str(SHIM))
    )
    assert alone.returncode == 0, alone.stderr
    assert (shimmed.returncode, shimmed.stdout) == (0, alone.stdout)
    return shimmed.stderr


needs_driver = pytest.mark.skipif(
    not DRIVER.exists(), reason="cuDNN needs NVIDIA's libcuda to load"
)


@needs_driver
def test_a_real_variant_pack_is_read(tmp_path):
    said = "cuDNN runs bounded with 3 tensors and workspace 0x7000\n"
    assert said_by_shim(tmp_path, PROGRAM).count(said) == 1


@needs_driver
def test_a_real_networks_dropout_states_are_found_or_it_is_unbounded(tmp_path):
    said = said_by_shim(tmp_path, RECURRENT_PROGRAM)
    found = re.findall(r"recurrent network (\w+), with dropout states (\S+)", said)
    assert found == [("bounded", "(nil)"), ("bounded", "0x7000"), ("unbounded", "(nil)")]
