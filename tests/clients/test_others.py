"""Tests that cuda.core, numba-cuda and llama.cpp each run out of memory without memshim, and finish
with it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CARD_BYTES = 256 << 20
CARD = {"SIMGPU_MEMORY": f"{CARD_BYTES}B", "MEMSHIM_HOST_LIMIT": "1GiB"}


@pytest.mark.parametrize("job", ["cuda_core_job.py", "numba_job.py"])
def test_a_python_client(simulate, job):
    command = [sys.executable, HERE / job, 24, 16, 4]
    alone = simulate(*command, **CARD, MEMSHIM_MODE="off")
    assert alone.status == 1 and "CUDA_ERROR_OUT_OF_MEMORY" in alone.stderr, alone.stderr
    run = simulate(*command, **CARD)
    run.check_paged(CARD_BYTES)
    assert run.result() == {"steps": 4, "intact": True}


def test_llama_cpp_reads_a_prompt_and_generates(simulate, tmp_path):
    model = tmp_path / "model.gguf"
    subprocess.run([sys.executable, HERE / "gguf_model.py", model, "12", "1024"], check=True)
    # Without flash attention, llama.cpp calls cuBLAS with arrays of pointers that a kernel has
    # computed.
    command = [os.environ["TEST_LLAMA_BENCH"], "--model", model, "--flash-attn", 1, "--verbose"]
    command += ["-p", 512, "-n", 8, "--repetitions", 2, "--threads", 1, "--output", "jsonl"]
    alone = simulate(*command, **CARD, MEMSHIM_MODE="off")
    run = simulate(*command, **CARD)
    model.unlink()
    assert alone.status != 0 and "cudaMalloc failed: out of memory" in alone.stderr, alone.stderr
    run.check_paged(CARD_BYTES)
    rows = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(row["n_prompt"], row["n_gen"]) for row in rows] == [(512, 0), (0, 8)]
    steps = run.report()["steps"]
    assert steps["steady_speed"] is steps["run_speed"] is None
    assert "many buffers in one allocation" in steps["speed_note"]
