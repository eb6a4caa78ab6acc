"""Runs every workload under every policy on simgpu, and prints one table. All of it is modelled."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optimum import fewest_bytes

POLICIES = {
    "spill": ["--policy=spill"],
    "blind lru": ["--policy=lru", "--tensors=off", "--overlap=off"],
    "lru": ["--policy=lru"],
    "importance": ["--policy=importance"],
    "predict": ["--policy=predict"],
}


@dataclass(frozen=True)
class Row:
    profile: str
    workload: str
    ratio: float = 1.5
    unbounded: bool = False

    @property
    def title(self) -> str:
        return f"{self.profile} {self.workload}{' unbounded' * self.unbounded} {self.ratio:g}x"


ROWS = [Row("rtx4090", "gpt", ratio) for ratio in (0.9, 1.25, 2)] + [
    row
    for profile in ("rtx4090", "h100")
    for row in (
        *(Row(profile, name) for name in ("gpt", "gpt-unfused", "convolutional", "decoding")),
        Row(profile, "gpt", unbounded=True),
    )
]
ROWS += [Row("rtx4090", name) for name in ("irregular", "unpredictable")]


def run(memshim: Path, row: Row, flags: list[str], **variables: str) -> dict[str, Any]:
    command = [str(memshim), "run", f"--simulate={row.profile}", "--host-limit=128GiB"]
    command += ["--report=off", *flags, *["--overlap=off"] * row.unbounded, "--", sys.executable]
    command += [str(Path(__file__).with_name("workloads.py")), row.workload]
    environment = {**os.environ, "SIMGPU_DATA": "0", "SIMGPU_MEMORY": "160GiB", **variables}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def measure(memshim: Path, row: Row, policies: list[str]) -> str:
    with tempfile.NamedTemporaryFile() as trace:
        alone = run(memshim, row, ["--mode=off"], SIMGPU_TRACE=trace.name)
        limit = int(alone["peak_tensor_bytes"] / row.ratio)
        optimum = fewest_bytes(Path(trace.name), limit, alone["trace_span"]) / alone["steps"]
    cells = [row.title, f"{alone['step_ns'] / 1e6:.0f}"]
    for policy in policies:
        result = run(memshim, row, [f"--device-limit={limit}", *POLICIES[policy]])
        speed = alone["step_ns"] / result["step_ns"]
        moved, in_place = result["moved_bytes"] / 1e9, result["in_place_bytes"] / 1e9
        cells.append(f"{speed:.1%} ({moved:.0f}+{in_place:.0f})")
    return "| " + " | ".join([*cells, f"{optimum / 1e9:.1f}"]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memshim", type=Path, help="the memshim command")
    parser.add_argument("--rows", default="", help="only rows whose title holds this text")
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=list(POLICIES))
    arguments = parser.parse_args()
    rows = [row for row in ROWS if arguments.rows in row.title]
    print("Modelled speed as a share of a large card's (GB a step moved + used in place)\n")
    print("| " + " | ".join(["Workload", "Step, ms", *arguments.policies, "Optimum, GB"]) + " |")
    print("|---" * (len(arguments.policies) + 3) + "|")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for line in pool.map(lambda row: measure(arguments.memshim, row, arguments.policies), rows):
            print(line, flush=True)


if __name__ == "__main__":
    main()
