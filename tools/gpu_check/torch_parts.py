"""The parts that need PyTorch: one training run without the shim, and one under each policy."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any

from runner import ROOT, Runner

from policies import POLICIES

NAME = "PyTorch training"
RATIO = 1.5
# The job takes about 2.6 GiB, and 0.12 GiB more for each sequence.
BATCHES = ((22 << 30, 128), (10 << 30, 48), (6 << 30, 24), (0, 8))


def find_python(runner: Runner, candidates: Sequence[str]) -> str | None:
    program = "import importlib.util as u, sys; sys.exit(u.find_spec('torch') is None)"
    for python in candidates:
        try:
            if runner.run([python, "-c", program], 20).passed:
                return python
        except OSError:
            continue
    return None


def compare(runner: Runner, alone: Any, result: Any, report: Any) -> tuple[str, str]:
    speed = f"{alone['step_ms'] / result['step_ms']:.0%} of full speed"
    if report is None or report["stats"]["peak_host_bytes"] == 0:
        return "FAILED", "nothing was offloaded"
    if runner.profile:
        return "needs a GPU", f"{speed}, modelled; simgpu computes no losses"
    if (result["losses"], result["checksum"]) != (alone["losses"], alone["checksum"]):
        return "FAILED", "its losses or weights differ from those without the shim"
    return "passed", f"{speed}; losses and weights equal, bit for bit"


def training(runner: Runner, pythons: Sequence[str], machine: Any) -> dict[str, Any]:
    python = find_python(runner, pythons)
    if python is None:
        runner.add(NAME, "skipped", "no PyTorch was found; name its Python with PYTHON=")
        return {}
    room = min(machine["free_bytes"], machine["cgroup_bytes"] or machine["ram_bytes"])
    batch = next(batch for least, batch in BATCHES if room >= least)
    command = [python, str(ROOT / "tools/gpu_check/training.py"), str(batch)]
    path = os.pathsep.join(filter(None, [str(ROOT / "tools/bench"), os.environ.get("PYTHONPATH")]))
    variables = {"PYTHONPATH": path, **({"SIMGPU_DATA": "0"} if runner.profile else {})}

    done = runner.under_shim(["--mode=off"], command, 90, **variables)
    if not done.passed:
        runner.add(f"{NAME}, without the shim", "FAILED", done.failure, done)
        return {}
    alone = json.loads(done.stdout.splitlines()[-1])
    losses = [float.fromhex(loss) for loss in alone["losses"]]
    if not runner.profile and (
        len(set(losses)) < len(losses) or not all(map(math.isfinite, losses))
    ):
        runner.add(f"{NAME}, without the shim", "FAILED", "its losses could prove nothing", done)
        return {}
    limit = int(alone["peak_tensor_bytes"] / RATIO)
    results = {"batch": batch, "device_limit_bytes": limit, "without the shim": alone}
    # The default policy goes first, in case the time runs out.
    for policy, flags in reversed(POLICIES.items()):
        done = runner.under_shim([f"--device-limit={limit}", *flags], command, 70, **variables)
        name = f"{NAME} at {RATIO}x, {policy}"
        if not done.passed:
            runner.add(name, "FAILED", done.failure, done)
            continue
        result, report = json.loads(done.stdout.splitlines()[-1]), runner.report()
        runner.add(name, *compare(runner, alone, result, report), done)
        parts = ("stats", "offload_cost", "overlap", "roles")
        results[policy] = result | {part: report[part] for part in parts if report}
    return results
