"""Tests of proving from a kernel's code that it is bounded: from Triton's PTX, and with `memshim
vet` from machine code."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import triton
from conftest import MEMSHIM, ROOT

TRITONS = Path(__file__).with_name("tritons.py")
ESCAPING = MEMSHIM.with_name("tests") / "escaping.so"
SOURCE = (ROOT / "tests/process/programs/escaping.cu").read_text()
NVDISASM = Path(triton.__file__).with_name("backends") / "nvidia/bin/nvdisasm"
PRESSURE = {"SIMGPU_DATA": 0, "MEMSHIM_DEVICE_LIMIT": "256MiB", "MEMSHIM_LOG": "debug"}
SOUND = set(re.findall(r"KERNEL (sound_\w+)", SOURCE))


def vet(*arguments, folder=None, **variables):
    environment = {**os.environ, "NVDISASM": str(NVDISASM), **variables}
    command = [MEMSHIM, "vet", *arguments]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


def verdicts(done):
    assert done.returncode == 0, done.stderr
    found = re.findall(r"^(proved|not proved) +(.*)\n +(.*)", done.stdout, re.M)
    return {name: (word == "proved", reason) for word, name, reason in found}


def proved(done):
    return {name for name, (is_proved, _) in verdicts(done).items() if is_proved}


def test_no_escaping_triton_kernel_is_bounded(simulate):
    run = simulate(TRITONS, profile="h100", **PRESSURE)
    reasons = {b["kernel"]: b["reason"] for b in run.report()["overlap"]["blocked_by"]}
    names = set(re.findall(r"@triton.jit\ndef (\w+)", TRITONS.read_text()))
    assert set(reasons) == {name for name in names if not name.startswith("sound_")}
    assert "pointer that it loads" in reasons["pointer_table"]
    assert "only if that is an index" in reasons["triton_poi_fused_borrowed_0"]
    assert "may wait" in reasons["waits_for_the_host"]
    assert "may wait" in reasons["waits_past_the_cache"]
    assert re.search("tensor", reasons["tensor_map"])
    assert " vetted kernel sound_matmul\n" in run.stderr
    assert " vetted kernel triton_poi_fused_index_sin_0\n" in run.stderr
    assert (
        "only if that is an index"
        in verdicts(vet(run.folder / "report-0.json"))["offset_into_another"][1]
    )


def test_the_user_may_accept_an_index_and_no_more(simulate):
    run = simulate(TRITONS, MEMSHIM_INDEXED="offset_into_another,pointer_table", **PRESSURE)
    blocked = {blocker["kernel"] for blocker in run.report()["overlap"]["blocked_by"]}
    assert "pointer_table" in blocked
    assert "offset_into_another" not in blocked


def test_nothing_is_analysed_while_the_job_fits(simulate):
    run = simulate(TRITONS, SIMGPU_DATA=0, MEMSHIM_LOG="debug")
    assert run.report()["overlap"]["launches_under_pressure"] == 0
    assert "memshim: device 0: limit" in run.stderr, "the log is on"
    assert "vetted kernel sound_" not in run.stderr


@pytest.mark.parametrize("architecture", ["75", "8.9", "sm_90", "120"])
def test_vet_proves_no_escaping_kernel(architecture):
    done = vet("--arch", architecture, ESCAPING)
    assert len(verdicts(done)) == SOURCE.count("\nKERNEL ") + 1
    assert "at most 1020 bytes" in verdicts(done)["sound_by_a_byte"][1]
    assert proved(done) == SOUND | ({"on_newer_cards"} if architecture in ("75", "8.9") else set())
    assert re.search(r"^MEMSHIM_VETTED=.*\bsound_scale(,|$)", done.stdout, re.M)
    assert re.search(r"^MEMSHIM_VETTED=.*\bsound_by_a_byte:reach=1020(,|$)", done.stdout, re.M)


def test_with_no_card_named_every_build_must_pass():
    assert "For sm_90" in verdicts(vet("--kernel", "newer", ESCAPING))["on_newer_cards"][1]


def test_a_report_leads_to_a_setting_that_lets_moves_overlap(simulate, tmp_path):
    program = f"""import ctypes, torch
from ctypes import c_void_p
library = ctypes.CDLL("{ESCAPING}")
out, source = torch.zeros(128 << 20, device="cuda"), torch.zeros(1 << 20, device="cuda")
library.launch_two(c_void_p(out.data_ptr()), c_void_p(source.data_ptr()))
"""

    def blockers(**variables):
        report = simulate("-c", program, MEMSHIM_PROVE="off", **PRESSURE, **variables).report()
        return {blocker["name"] for blocker in report["overlap"]["blocked_by"]}

    assert blockers() == {"sound_scale", "pointer_table"}
    done = vet("report-0.json", "--output", "proved.txt", folder=tmp_path)
    assert proved(done) == {"sound_scale"}
    name, value = done.stdout.splitlines()[-1].split("=")
    assert blockers(**{name: value}) == {"pointer_table"}
    (tmp_path / "proved.txt").write_text("sound_scale:1\n")
    assert blockers(**{name: value}) == {"pointer_table"}, "a mask after a name is ignored"


def test_vet_names_what_is_wrong(tmp_path):
    (tmp_path / "cut.so").write_bytes(ESCAPING.read_bytes()[:4000])
    assert "No kernel that needs vetting" in vet(tmp_path / "cut.so").stdout
    for arguments, variables, text in [
        ([], {}, "needs a report or a library"),
        (["--arch", "new", ESCAPING], {}, "--arch new is not valid"),
        ([tmp_path / "absent"], {}, "absent"),
        ([ESCAPING], {"NVDISASM": "/absent"}, "nvdisasm was not found at /absent"),
        ([ESCAPING], {"NVDISASM": "/bin/false"}, "could not disassemble"),
    ]:
        done = vet(*arguments, **variables)
        assert done.returncode != 0
        assert text in done.stderr
        assert "MEMSHIM_VETTED" not in done.stdout


# This program launches kernels until the prover, a background process, has judged them. It prints a
# line if it notices the prover, through SIGCHLD or waitpid.
SELF_VETTING = f"""import ctypes, json, os, signal, time, torch, memshim
from ctypes import c_void_p
signal.signal(signal.SIGCHLD, lambda *_: print("got SIGCHLD"))
library = ctypes.CDLL("{ESCAPING}")
out, source = torch.zeros(128 << 20, device="cuda"), torch.zeros(1 << 20, device="cuda")
for _ in range(3000):
    library.launch_two(c_void_p(out.data_ptr()), c_void_p(source.data_ptr()))
    memshim.write_report("now.json")
    if all(one["reason"] for one in json.load(open("now.json"))["overlap"]["blocked_by"]):
        break
    try:
        print("found a child", os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        time.sleep(0.1)
for _ in range(5000):
    library.launch_two(c_void_p(out.data_ptr()), c_void_p(source.data_ptr()))
"""


def test_kernels_vet_themselves_and_the_next_run_knows(simulate, tmp_path, monkeypatch):
    monkeypatch.delenv("NVDISASM", raising=False)

    def blockers(**variables):
        variables.update(PRESSURE, MEMSHIM_PROVE="on", XDG_CACHE_HOME=tmp_path / "cache")
        run = simulate("-c", SELF_VETTING, **variables)
        assert run.stdout == ""
        return {b["name"]: b for b in run.report()["overlap"]["blocked_by"]}, run.stderr

    first, _ = blockers()
    assert first["sound_scale"]["launches"] <= first["pointer_table"]["launches"] - 5000
    assert "was proved during the run" in first["sound_scale"]["reason"]
    assert "pointer that it loads" in first["pointer_table"]["reason"]
    assert set(blockers(NVDISASM="/absent")[0]) == {"pointer_table"}

    for proof in (tmp_path / "cache/memshim/proofs").iterdir():
        proof.write_bytes(proof.read_bytes().replace(b"pointer", b"painter"))
    damaged, said = blockers(NVDISASM="/absent")
    assert "nvdisasm was not found" in damaged["pointer_table"]["reason"]
    assert "cannot be vetted without nvdisasm" in said


def test_the_second_run_of_a_qlora_job_is_bounded(train, tmp_path):
    cache = tmp_path / "cache"
    job = {"MEMSHIM_DEVICE_LIMIT": "96MiB", "MEMSHIM_PROVE": "on", "XDG_CACHE_HOME": cache}
    blockers = train("quantised_lora", steps=2, **job).report()["overlap"]["blocked_by"]
    assert "kDequantizeBlockwise" in {blocker["name"] for blocker in blockers}
    while is_proving(cache):
        time.sleep(0.1)
    overlap = train("quantised_lora", steps=2, **job).report()["overlap"]
    assert overlap["unbounded_launches"] <= 0.002 * overlap["launches_under_pressure"], overlap


def is_proving(cache):
    """Return whether a prover for this cache is still running. A prover may outlive its job."""
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(cache) in command.read_bytes():
                return True
    return False


def test_a_job_that_ends_at_once_still_leaves_its_proofs(simulate, tmp_path):
    program = f"""import ctypes
ctypes.CDLL("{NVDISASM.parents[4]}/nvidia/cu13/lib/libcudart.so.13", ctypes.RTLD_GLOBAL)
runtime, library, memory = ctypes.CDLL(None), ctypes.CDLL("{ESCAPING}"), ctypes.c_void_p()
runtime.cudaMalloc(ctypes.byref(memory), 512 << 20)
runtime.cudaMemset(memory, 0, ctypes.c_size_t(4))
library.launch_two(memory, memory)
"""
    variables = {"MEMSHIM_PROVE": "on", "XDG_CACHE_HOME": tmp_path, "NVDISASM": NVDISASM}
    for unbounded in (2, 1):
        report = simulate("-c", program, **PRESSURE, **variables).report()
        assert report["overlap"]["unbounded_launches"] == unbounded
        while is_proving(tmp_path / "memshim"):
            time.sleep(0.1)
