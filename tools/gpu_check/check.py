"""Tests a built memshim on a real GPU. This is the program behind `make gpu-check`.

It runs a series of parts within one time budget. Each result is a row of a table, and is printed
and saved in a JSON file as soon as it is known. docs/hardware.md describes the parts.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import driver_parts
from rows import POLICIES
from runner import Runner
from torch_parts import Training

BUILT = ("memshim", "doctor/probe", "tests/portable_scenarios", "examples/kernels.ptx")
# The most informative parts come first, in case the time budget runs out.
PARTS = (
    *("c", "transformer", "trainer", "doctor", "attention", "convolutions", "compiled"),
    *("nccl", "scenarios", "schedules", "policies"),
)


@contextlib.contextmanager
def card_kept_awake() -> Iterator[None]:
    """Keeps the GPU initialized by holding the driver open in a helper process.

    Without persistence mode, a GPU that no process has open takes seconds to start again.
    """
    program = "import ctypes, sys; ctypes.CDLL('libcuda.so.1').cuInit(0); sys.stdin.read()"
    holder = subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        holder.kill()


def has_passed(runner: Runner) -> bool:
    return all(row.outcome != "FAILED" for row in runner.rows)


def save(path: Path, runner: Runner, is_complete: bool = False) -> None:
    result = {
        "simulated": bool(runner.profile),
        "passed": is_complete and has_passed(runner),
        "complete": is_complete,
        "seconds": round(time.monotonic() - runner.started),
        "rows": [asdict(row) for row in runner.rows],
        "doctor": runner.doctor,
        "training": runner.training,
    }
    temporary = path.with_name(f"{path.name}.new")
    temporary.write_text(json.dumps(result, indent=2) + "\n")
    temporary.replace(path)


def host_bytes() -> int:
    """Returns the machine's RAM, or the cgroup's memory limit if that is lower."""
    limits = [
        Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")
    ]
    texts = [path.read_text().strip() for path in limits if path.exists()]
    ram_kib = Path("/proc/meminfo").read_text().split()[1]
    return min(int(ram_kib) << 10, *(int(text) for text in texts if text.isdigit()), 1 << 62)


def check(runner: Runner, pythons: list[str], parts: list[str]) -> None:
    facts = driver_parts.facts(runner)
    if facts is None:
        if not runner.profile:
            print("Without a GPU, `make gpu-check SIMULATE=h100` runs these checks on simgpu.")
        return
    simulated = ", SIMULATED" if runner.profile else ""
    print(f"{facts['card']}, with a driver for CUDA {facts['driver_version']}{simulated}\n")
    room_bytes = min(int(facts["free_bytes"]), host_bytes())
    training = Training(runner, pythons, room_bytes, int(facts["cards"]))

    def other_policies() -> None:
        for policy in reversed([name for name in POLICIES if name != "predict"]):
            training.check("transformer", policy)

    steps: dict[str, Callable[[], None]] = {
        "c": partial(driver_parts.trainer, runner),
        "doctor": lambda: driver_parts.doctor(runner, training.python),
        "scenarios": partial(driver_parts.scenarios, runner),
        "schedules": partial(driver_parts.schedules, runner),
        "policies": other_policies,
    }
    for part in parts:
        try:
            steps.get(part, partial(training.check, part))()
        except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            runner.add(part, "FAILED", f"its output could not be read: {error!r}")


def read_parts(text: str) -> list[str]:
    parts = text.split(",")
    if not set(parts) <= set(PARTS):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(PARTS)}")
    return parts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument(
        "--simulate", metavar="PROFILE", help="run on the simulated GPU (simgpu) with this profile"
    )
    parser.add_argument(
        "--only",
        type=read_parts,
        default=list(PARTS),
        help=f"the parts to run, from {','.join(PARTS)}",
    )
    parser.add_argument(
        "--python",
        nargs="+",
        required=True,
        help="Python interpreters; the first one that has PyTorch is used",
    )
    parser.add_argument("--output", type=Path, required=True, help="the JSON file for the results")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    for name in BUILT:
        if not (build / name).exists():
            sys.exit(f"gpu-check: {build / name} is missing; run make first")
    if not arguments.output.resolve().parent.is_dir():
        sys.exit(f"gpu-check: the folder for {arguments.output} does not exist")
    # The commands run in a temporary folder, so relative paths must be made absolute.
    pythons = [str(Path(name).absolute()) if "/" in name else name for name in arguments.python]
    profile = arguments.simulate
    profile = str(Path(profile).resolve()) if profile and Path(profile).is_file() else profile

    with tempfile.TemporaryDirectory(prefix="memshim-check-") as folder, card_kept_awake():
        runner = Runner(build, Path(folder), profile, partial(save, arguments.output))
        save(arguments.output, runner)
        check(runner, pythons, arguments.only)
    save(arguments.output, runner, is_complete=True)
    untried = sum(row.outcome == "not tried" for row in runner.rows)
    verdict = "Nothing failed" if has_passed(runner) else "FAILED"
    verdict += f", and {untried} rows were not tried; select parts with ONLY=" if untried else ""
    print(f"\n{verdict}. The details are in {arguments.output}.")
    return 0 if has_passed(runner) else 1


if __name__ == "__main__":
    sys.exit(main())
