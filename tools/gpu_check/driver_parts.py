"""The parts that need only the driver: the doctor, the scenarios and the C trainer."""

import json
import os
import re
from typing import Any

from runner import Command, Runner

SCHEDULES = 20
DOCTOR_OUTCOMES = {"ok": "passed", "works": "passed", "avoided": "skipped"}


def doctor(runner: Runner) -> Any:
    command = [
        *runner.memshim("doctor"),
        "--json",
        "--profile",
        runner.build / "gpu-profile.json",
    ]
    done = runner.run(command, 70)
    if not done.stdout:
        runner.add("doctor", "FAILED", done.failure, done)
        return None
    findings = json.loads(done.stdout)
    if not findings["checks"]:
        runner.add("doctor", "FAILED", done.stderr.splitlines()[0], done)
    for check in findings["checks"]:
        outcome = DOCTOR_OUTCOMES.get(check["outcome"], check["outcome"])
        detail = check["detail"]
        if check["outcome"] == "avoided":
            detail = "memshim does not rely on it"
        elif outcome == "FAILED" and findings["can_offload"]:
            outcome = "limited"
        if runner.profile and outcome == "passed":
            outcome, detail = "needs a GPU", "it ran, but simgpu only assumes the answer"
        runner.add(f"doctor: {check['title']}", outcome, detail)
    return findings


def scenarios(runner: Runner) -> None:
    """The test programs link the shim themselves, and take the first driver on the search path."""
    driver = runner.build / "simgpu" if runner.profile else None
    folders = [driver, os.environ.get("LD_LIBRARY_PATH"), runner.build / "tests/libraries"]
    variables = {
        "LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder),
        # A kernel that is loaded behind a stream that waits for the host would hang on its own.
        "CUDA_MODULE_LOADING": "EAGER",
    }
    tests = runner.build / "tests"
    done = runner.run(
        [tests / "portable_scenarios", "--verbose", "--jobs=4", "--timeout=30"], 90, **variables
    )
    passed, skipped = (len(re.findall(rf"\[{word}\] ", done.stderr)) for word in ("PASS", "SKIP"))
    failed = re.findall(r"\[FAIL\] (\S+):", done.stderr)
    counts = f"{passed} passed; {skipped} need simgpu's controls"
    done.stderr = (
        "\n".join(line for line in done.stderr.splitlines() if "[----]" in line) or done.stderr
    )
    if done.passed and passed > 0:
        runner.add("driver scenarios", "passed", counts)
    else:
        runner.add("driver scenarios", "FAILED", ", ".join(failed) or done.failure, done)
    done = runner.run([tests / "portable_property", "1", str(SCHEDULES)], 90, **variables)
    outcome = "passed" if done.passed else "FAILED"
    runner.add("random schedules", outcome, done.stdout.strip() or done.failure, done)


def trainer(runner: Runner) -> None:
    kernels = runner.build / "examples" / ("kernels.so" if runner.profile else "kernels.ptx")
    command: Command = [runner.build / "examples/trainer", kernels, "128", "6"]
    alone = runner.under_shim(["--mode=off"], command, 30)
    done = runner.under_shim(["--device-limit=64MiB"], command, 60) if alone.passed else alone
    name = "C trainer at twice its limit"
    if not done.passed:
        runner.add(name, "FAILED", done.failure, done)
    elif done.stdout != alone.stdout or "loss" not in done.stdout:
        runner.add(name, "FAILED", "its losses differ from those without the shim", done)
    elif runner.report()["stats"]["bytes_to_host"] == 0:
        runner.add(name, "FAILED", "nothing was offloaded", done)
    else:
        runner.add(name, "passed", "losses equal, bit for bit")
