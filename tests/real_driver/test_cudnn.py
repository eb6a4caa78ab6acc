"""The shim in front of NVIDIA's own cuDNN, whose descriptors work without a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nvidia.cudnn
import pytest
from test_real_driver import DRIVER, ROOT, SHIM

CUDNN = Path(next(iter(nvidia.cudnn.__path__)))

# A pack of three tensors and a workspace, executed with no handle, which cuDNN refuses.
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


def test_the_numbers_are_those_of_the_header():
    ours = (ROOT / "shim/frameworks/cudnn_api.h").read_text()
    numbers = dict(re.findall(r"(CUDNN_\w+) = (\d+)", ours))
    theirs = dict(re.findall(r"(CUDNN_\w+)\b[^=,;]*= *(\d+),", header()))
    assert len(numbers) >= 7
    assert {name: theirs.get(name) for name in numbers} == numbers


def header():
    text = (CUDNN / "include/cudnn_graph.h").read_text()
    return re.sub(r"/\*.*?\*/|CUDNN_DEPRECATED_ENUM", "", text, flags=re.S)


@pytest.mark.skipif(not DRIVER.exists(), reason="cuDNN needs NVIDIA's libcuda to load")
def test_a_real_variant_pack_is_read(tmp_path):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(DRIVER.parent), "MEMSHIM_LOG": "debug"}
    alone, shimmed = (
        subprocess.run(
            [sys.executable, "-c", PROGRAM],
            env={**environment, "LD_PRELOAD": preload},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        for preload in ("", str(SHIM))
    )
    assert alone.returncode == 0, alone.stderr
    assert (shimmed.returncode, shimmed.stdout) == (0, alone.stdout)
    said = "cuDNN runs bounded with 3 tensors and workspace 0x7000\n"
    assert shimmed.stderr.count(said) == 1
