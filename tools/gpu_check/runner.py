"""Runs commands on the GPU, or on simgpu, within one time budget, and collects the table's rows."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUDGET_SECONDS = 450
KEPT_OUTPUT = 4000
CAUSE = re.compile(r"Error\b|CUDA_ERROR|fault:")

Command = Sequence[str | Path]


@dataclass
class Done:
    status: int | None  # None if it ran out of time
    stdout: str
    stderr: str

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def failure(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip() or "no output").splitlines()
        # The library's summary comes last, whatever went wrong.
        last = next((line for line in lines if CAUSE.search(line)), lines[-1])
        return "it ran out of time" if self.status is None else f"status {self.status}: {last}"


@dataclass
class Row:
    name: str
    outcome: str  # passed, FAILED, limited, skipped, or "needs a GPU"
    detail: str = ""
    output: str = ""


@dataclass
class Runner:
    build: Path
    folder: Path
    profile: str | None
    rows: list[Row] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    def run(self, command: Command, seconds: float, **variables: str) -> Done:
        """The user's MEMSHIM_ settings are left out, since each part makes its own."""
        seconds = min(seconds, self.started + BUDGET_SECONDS - time.monotonic())
        kept = {k: v for k, v in os.environ.items() if not k.startswith("MEMSHIM_")}
        if seconds <= 0:
            return Done(None, "", "")
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=kept | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as interruption:
            os.killpg(process.pid, signal.SIGKILL)
            if isinstance(interruption, KeyboardInterrupt):
                raise
            return Done(None, "", (interruption.stderr or b"").decode(errors="replace"))
        return Done(process.returncode, stdout, stderr)

    def memshim(self, subcommand: str) -> list[str | Path]:
        simulate = ["--simulate", self.profile] if self.profile else []
        return [self.build / "memshim", subcommand, *simulate]

    def under_shim(
        self, flags: Command, command: Command, seconds: float, **variables: str
    ) -> Done:
        (self.folder / "report.json").unlink(missing_ok=True)
        launcher = [*self.memshim("run"), "--report=report.json", *flags, "--"]
        return self.run([*launcher, *command], seconds, **variables)

    def report(self) -> Any:
        """That of the latest run under the shim."""
        path = self.folder / "report.json"
        return json.loads(path.read_text()) if path.exists() else None

    def add(self, name: str, outcome: str, detail: str = "", done: Done | None = None) -> None:
        output = (done.stdout + done.stderr)[-KEPT_OUTPUT:] if done and outcome == "FAILED" else ""
        self.rows.append(Row(name, outcome, detail, output))
        print(f"gpu-check: {time.monotonic() - self.started:3.0f} s  {name}", file=sys.stderr)
