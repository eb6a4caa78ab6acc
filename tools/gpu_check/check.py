"""make gpu-check: all that can be tried on a real card, as one table and one JSON file."""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import driver_parts
import torch_parts
from runner import Runner

BUILT = ("memshim", "doctor/probe", "tests/portable_scenarios", "examples/kernels.ptx")


def print_table(runner: Runner, card: str) -> None:
    width = max(len(row.name) for row in runner.rows)
    print(f"\n{card}{', SIMULATED' if runner.profile else ''}\n")
    for row in runner.rows:
        print(f"{row.name:{width}}  {row.outcome:11}  {row.detail}".rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--simulate", metavar="PROFILE", help="run on simgpu instead")
    parser.add_argument("--python", nargs="+", required=True, help="the first with PyTorch is used")
    parser.add_argument("--output", type=Path, required=True, help="the JSON file")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    for name in BUILT:
        if not (build / name).exists():
            sys.exit(f"gpu-check: {build / name} is missing; run make first")
    if not arguments.output.resolve().parent.is_dir():
        sys.exit(f"gpu-check: there is no folder for {arguments.output}")
    # The commands run in a folder of their own.
    pythons = [str(Path(name).absolute()) if "/" in name else name for name in arguments.python]
    profile = arguments.simulate
    profile = str(Path(profile).resolve()) if profile and Path(profile).is_file() else profile

    with tempfile.TemporaryDirectory(prefix="memshim-check-") as folder:
        runner = Runner(build, Path(folder), profile)
        findings = driver_parts.doctor(runner)
        machine = findings["machine"] if findings and findings["checks"] else None
        training = {}
        if machine:
            driver_parts.trainer(runner)
            training = torch_parts.training(runner, pythons, machine)
            driver_parts.scenarios(runner)

    card = (
        f"{machine['card']}, driver {machine['driver'] or machine['driver_version']}"
        if machine
        else "No GPU"
    )
    passed = all(row.outcome != "FAILED" for row in runner.rows)
    result = {
        "simulated": bool(profile),
        "passed": passed,
        "seconds": round(time.monotonic() - runner.started),
        "rows": [asdict(row) for row in runner.rows],
        "doctor": findings,
        "training": training,
    }
    arguments.output.write_text(json.dumps(result, indent=2) + "\n")
    print_table(runner, card)
    print(f"\n{'Nothing failed' if passed else 'FAILED'}. The details are in {arguments.output}.")
    if not machine and not profile:
        print("Without a GPU, `make gpu-check SIMULATE=h100` runs the same on simgpu.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
