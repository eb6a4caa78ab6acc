"""Lists the rows of the benchmark's tables, and runs a row's job on simgpu.

A row is one job on one simulated GPU with one memory limit. table.py and policies.py each run the
rows and print a Markdown table.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LARGE_CARD = "160GiB"
POLICIES = {
    "spill": ["--policy=spill"],
    "blind lru": ["--policy=lru", "--tensors=off", "--overlap=off"],
    "lru": ["--policy=lru"],
    "importance": ["--policy=importance"],
    "predict": ["--policy=predict"],
}
# The peers (see peers.py) that apply to training jobs and to inference jobs.
TRAINING = ("save_on_cpu", "fsdp")
INFERENCE = ("device_map",)
# The jobs in varied_jobs.py.
VARIED = (
    "long-context",
    "averaging",
    "adafactor",
    "evaluation",
    "full-7b",
    "pipeline",
    "graph",
    "sweep",
)


@dataclass(frozen=True)
class Row:
    profile: str  # the GPU that simgpu models
    job: str
    peers: tuple[str, ...] = ()
    # The job's peak memory divided by the device limit. With 0, the job runs on a 24 GiB card and
    # no limit is set.
    ratio: float = 0
    unbounded: bool = False  # run with --overlap=off, as if kernels could touch any page
    ranks: int = 1

    @property
    def program(self) -> str:
        if self.ratio:
            return "workloads.py"
        return "varied_jobs.py" if self.job in VARIED else "library_jobs.py"

    @property
    def title(self) -> str:
        size = f"{self.ratio:g}x" if self.ratio else "24 GiB"
        ranks = f" on {self.ranks} ranks" if self.ranks > 1 else ""
        return f"{self.profile} {self.job}{' unbounded' * self.unbounded}{ranks} {size}"


def rows_on(profile: str) -> list[Row]:
    trained = ("trainer", "accumulation", "padding", "experts", "diffusion", "checkpointed", "lora")
    return [
        *(Row(profile, job, TRAINING) for job in trained),
        # save_on_cpu restores tensors with different strides, which compiled code rejects.
        Row(profile, "compiled", ("fsdp",)),
        Row(profile, "scoring", INFERENCE),
        Row(profile, "decoding", INFERENCE, 1.5),
        *(Row(profile, job, TRAINING, 1.5) for job in ("gpt", "gpt-unfused")),
        Row(profile, "convolutional", ("save_on_cpu",), 1.5),
        Row(profile, "gpt", (), 1.5, unbounded=True),
    ]


ROWS = [
    *rows_on("rtx4090"),
    Row("rtx4090", "gpt", (), 0.9),
    *(Row("rtx4090", "gpt", TRAINING, ratio) for ratio in (1.25, 2)),
    Row("rtx4090", "irregular", TRAINING, 1.5),
    Row("rtx4090", "unpredictable", (), 1.5),
    *(Row("rtx4090", job) for job in VARIED),
    *(Row("rtx4090", job, (), 1.5, ranks=n) for job in ("gpt-ddp", "gpt-fsdp") for n in (2, 4)),
    *rows_on("h100"),
]


class OutOfMemoryError(Exception):
    pass


def run(memshim: Path, row: Row, flags: list[str], **variables: str) -> Any:
    """Runs the row's job. Returns the JSON that it prints, with memshim's report under "report"."""
    program = Path(__file__).with_name(row.program)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "0.json")
        command = [str(memshim), "run", f"--simulate={row.profile}", f"--report={folder}/%r.json"]
        command += [f"--host-limit={64 if row.program == 'library_jobs.py' else 128}GiB", *flags]
        command += [*["--overlap=off"] * row.unbounded, "--", sys.executable]
        if row.ranks > 1:
            command += [
                "-m",
                "torch.distributed.run",
                "--standalone",
                f"--nproc-per-node={row.ranks}",
            ]
            variables |= {"SIMGPU_DEVICES": str(row.ranks), "SIMGPU_PEERS": "0"}
        command += [str(program), row.job]
        environment = {**os.environ, "SIMGPU_DATA": "0", "SIMGPU_MEMORY": LARGE_CARD, **variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if "torch.OutOfMemoryError" in done.stderr:
            raise OutOfMemoryError(row.title)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        result = json.loads(done.stdout.splitlines()[-1])
        return {**result, "report": json.loads(report.read_text()) if report.exists() else None}


def run_alone(memshim: Path, row: Row, **variables: str) -> Any:
    """Runs the row's job on a card that is large enough, with memshim turned off."""
    return run(memshim, row, ["--mode=off"], **variables)


def run_small(memshim: Path, row: Row, alone: Any, policy: str, **variables: str) -> Any:
    """Runs the row's job under memshim with too little memory. `alone` is run_alone's result."""
    if not row.ratio:
        return run(memshim, row, POLICIES[policy], SIMGPU_MEMORY="24GiB", **variables)
    limit = f"--device-limit={int(alone['peak_tensor_bytes'] / row.ratio)}"
    return run(memshim, row, [limit, *POLICIES[policy]], **variables)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("memshim", type=Path, help="the path of the memshim command")
    parser.add_argument(
        "--rows",
        nargs="+",
        default=[""],
        help="run only the rows whose title contains one of these strings",
    )
    return parser


def print_table(
    wanted: list[str], headings: list[str], measure: Callable[[Row], list[str]]
) -> None:
    rows = [row for row in ROWS if any(text in row.title for text in wanted)]
    print("| " + " | ".join(["Job", *headings]) + " |")
    print("|---" * (len(headings) + 1) + "|")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for row, cells in zip(rows, pool.map(measure, rows), strict=True):
            print("| " + " | ".join([row.title, *cells]) + " |", flush=True)
