"""The parts of `make gpu-check` that need only the CUDA driver, and not PyTorch.

They are `memshim doctor`, the driver-level test scenarios, the random schedules and the C trainer
from examples/. Each part adds its rows to the Runner.
"""

import json
import os
import re

from runner import Command, Runner

SCHEDULES = 20
PROGRESS = re.compile(r"\[(SKIP|RUN |PASS|====)\]")
DOCTOR_OUTCOMES = {"ok": "passed", "works": "passed", "avoided": "skipped"}


def facts(runner: Runner) -> dict[str, str] | None:
    """Returns the probe's description of the GPU. Adds a failed row and returns None on failure."""
    done = runner.under_shim(["--mode=off"], [runner.build / "doctor/probe", "facts"], 120)
    found = dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)
    if not done.passed:
        runner.add("a usable GPU", "FAILED", found.get("detail", done.failure), done)
    return found if done.passed else None


def doctor(runner: Runner, python: str | None) -> None:
    profile = runner.build / "gpu-profile.json"
    command = [*runner.memshim("doctor"), "--json", "--profile", profile]
    done = runner.run(command, 240, PYTHON=python or "python3")
    if done.status is None or not done.stdout:
        runner.add_failure("doctor", done)
        return
    findings = runner.doctor = json.loads(done.stdout)
    if not findings["checks"]:
        runner.add("doctor", "FAILED", done.stderr.splitlines()[0], done)
    for check in findings["checks"]:
        outcome = DOCTOR_OUTCOMES.get(check["outcome"], check["outcome"])
        detail = check["detail"]
        if check["outcome"] == "avoided":
            detail = "memshim does not rely on this behaviour"
        elif outcome == "FAILED" and findings["can_offload"]:
            outcome = "limited"
        if runner.profile and outcome == "passed":
            outcome, detail = "needs a GPU", "the check ran, but only a real GPU can answer it"
        runner.add(f"doctor: {check['title']}", outcome, detail)


def test_variables(runner: Runner) -> dict[str, str]:
    """Returns the environment variables for the test programs.

    Those programs are linked against memshim, and load the first driver on the library search path.
    """
    driver = runner.build / "simgpu" if runner.profile else None
    folders = [driver, os.environ.get("LD_LIBRARY_PATH"), runner.build / "tests/libraries"]
    return {
        "LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder),
        # Lazy loading of a kernel would hang, even without memshim, while a stream is waiting for
        # the host.
        "CUDA_MODULE_LOADING": "EAGER",
        # With this limit, a scenario that hangs fails without stopping the rest of its suite.
        "TEST_TIME_LIMIT_S": "20",
    }


def scenarios(runner: Runner) -> None:
    program = runner.build / "tests/portable_scenarios"
    listing = runner.run([program, "--list"], 20, **test_variables(runner))
    suites = re.findall(r"^(\w+): \d+ test", listing.stdout, re.MULTILINE)
    if not suites:
        runner.add_failure("driver scenarios", listing)
    for suite in reversed(suites):
        name = f"driver scenarios: {suite}"
        command: Command = [program, "--verbose", "--jobs=4", f"--filter={suite}/*"]
        done = runner.run(command, 60, **test_variables(runner))
        passed, skipped, failed = (
            re.findall(rf"\[{word}\] ({suite}::\w+)", done.stderr)
            for word in ("PASS", "SKIP", "FAIL")
        )
        details = [line for line in done.stderr.splitlines() if not PROGRESS.match(line)]
        done.stderr = "\n".join(details)
        if failed:
            runner.add(name, "FAILED", ", ".join(failed), done)
        elif not done.passed or not passed + skipped:
            runner.add_failure(name, done)
        else:
            counts = f"{len(passed)} passed; {len(skipped)} need simgpu or another card"
            runner.add(name, "passed" if passed else "skipped", counts)


def schedules(runner: Runner) -> None:
    """Runs the random schedules up to the first failure, since later ones might hang as well."""
    for seed in range(1, SCHEDULES + 1):
        command: Command = [runner.build / "tests/portable_property", str(seed), "1"]
        done = runner.run(command, 40, **test_variables(runner))
        if not done.passed:
            runner.add_failure(f"random schedules, at seed {seed}", done)
            return
    runner.add("random schedules", "passed", f"{SCHEDULES} seeds")


def trainer(runner: Runner) -> None:
    kernels = runner.build / "examples" / ("kernels.so" if runner.profile else "kernels.ptx")
    command: Command = [runner.build / "examples/trainer", kernels, "128", "6"]
    alone = runner.under_shim(["--mode=off"], command, 30)
    flags = ["--device-limit=64MiB", "--verify=on"]
    done = runner.under_shim(flags, command, 60) if alone.passed else alone
    name = "C trainer at twice its limit"
    if not done.passed:
        runner.add_failure(name, done)
    elif done.stdout != alone.stdout or "loss" not in done.stdout:
        runner.add(name, "FAILED", "its losses differ from those without memshim", done)
    elif runner.report()["stats"]["bytes_to_host"] == 0:
        runner.add(name, "FAILED", "nothing was offloaded", done)
    elif failure := runner.verification_failure():
        runner.add(name, "FAILED", failure, done)
    else:
        runner.add(name, "passed", "losses equal, bit for bit; moves verified")
