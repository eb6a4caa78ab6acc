import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MEMSHIM = Path(os.environ.get("TEST_BUILD", ROOT / "build")) / "memshim"


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    folder: Path

    def report(self, rank=0):
        assert self.status == 0, self.stderr
        return json.loads((self.folder / f"report-{rank}.json").read_text())

    def result(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout.splitlines()[-1])


@pytest.fixture
def simulate(tmp_path):
    """Runs Python under the shim on simgpu. Keyword arguments are environment variables."""

    def run(*arguments, profile="rtx4090", **variables):
        command = [MEMSHIM, "run", "--simulate", profile, "--report", "report-%r.json", "--"]
        done = subprocess.run(
            [*command, sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            timeout=600,
        )
        return Run(done.returncode, done.stdout, done.stderr, tmp_path)

    return run
