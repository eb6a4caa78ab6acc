"""Runs the commands of `make gpu-check`, and collects the rows of its table of results.

The commands run on the GPU, or on simgpu if a profile is given. Each has a timeout of its own, and
all of them share one time budget.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUDGET_SECONDS = 540
KEPT_OUTPUT = 4000
CAUSE = re.compile(r"Error\b|CUDA_ERROR|fault:")

Command = Sequence[str | Path]


@dataclass
class Done:
    """The outcome of one command."""

    status: int | None  # the exit status, or None if the command timed out
    stdout: str
    stderr: str
    had_its_time: bool = True  # False if the shared time budget cut the command short

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def result(self) -> Any:
        """The JSON value on the last line of stdout, or None if the command failed."""
        return json.loads(self.stdout.splitlines()[-1]) if self.passed else None

    @property
    def failure(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip() or "no output").splitlines()
        # Prefer a line that names an error. The last line is often just memshim's exit summary.
        last = next((line for line in lines if CAUSE.search(line)), lines[-1])
        if self.status is None:
            return "the command timed out" if self.had_its_time else "the time budget ran out"
        return f"status {self.status}: {last}"


@dataclass
class Row:
    name: str
    outcome: str  # passed, FAILED, limited, skipped, "not tried" or "needs a GPU"
    detail: str = ""
    output: str = ""


@dataclass
class Runner:
    build: Path
    folder: Path
    profile: str | None
    on_change: Callable[["Runner"], None]
    doctor: Any = None
    training: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    def run(self, command: Command, seconds: float, **variables: str) -> Done:
        """Runs a command for at most `seconds`, with `variables` added to its environment.

        The user's MEMSHIM_ variables are removed, since each part chooses its own settings.
        """
        left = self.started + BUDGET_SECONDS - time.monotonic()
        kept = {k: v for k, v in os.environ.items() if not k.startswith("MEMSHIM_")}
        if left <= 0:
            return Done(None, "", "", had_its_time=False)
        try:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=kept | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return Done(127, "", str(error))
        try:
            stdout, stderr = process.communicate(timeout=min(seconds, left))
        except subprocess.TimeoutExpired as expiry:
            stdout, stderr = (
                (text or b"").decode(errors="replace") for text in (expiry.stdout, expiry.stderr)
            )
            return Done(None, stdout, stderr, had_its_time=seconds <= left)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return Done(process.returncode, stdout, stderr)

    def memshim(self, subcommand: str) -> list[str | Path]:
        simulate = ["--simulate", self.profile] if self.profile else []
        return [self.build / "memshim", subcommand, *simulate]

    def under_shim(
        self, flags: Command, command: Command, seconds: float, **variables: str
    ) -> Done:
        (self.folder / "report-0.json").unlink(missing_ok=True)
        launcher = [*self.memshim("run"), "--report=report-%r.json", *flags, "--"]
        return self.run([*launcher, *command], seconds, **variables)

    def report(self) -> Any:
        """Returns rank 0's report from the latest `under_shim` run, or None if there is none."""
        path = self.folder / "report-0.json"
        return json.loads(path.read_text()) if path.exists() else None

    def verification_failure(self) -> str:
        """Returns why the latest run failed MEMSHIM_VERIFY=on, or "" if the run passed."""
        report = self.report()
        found = [warning["text"] for warning in report["warnings"] if warning["id"] == "mismatch"]
        if found:
            return str(found[0])
        return "" if report["verification"]["bytes_checked_in_moves"] else "nothing was verified"

    def add(self, name: str, outcome: str, detail: str = "", done: Done | None = None) -> None:
        keeps_output = done and outcome in ("FAILED", "not tried")
        output = (done.stdout + done.stderr)[-KEPT_OUTPUT:] if done and keeps_output else ""
        self.rows.append(Row(name, outcome, detail, output))
        elapsed = time.monotonic() - self.started
        print(f"{elapsed:3.0f} s  {name:62}  {outcome:11}  {detail}".rstrip(), flush=True)
        self.on_change(self)

    def add_failure(self, name: str, done: Done) -> None:
        self.add(name, "FAILED" if done.had_its_time else "not tried", done.failure, done)
