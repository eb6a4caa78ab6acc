"""Fixtures for the tests of CUDA clients other than PyTorch. Each test runs its job as a child
process under `memshim run --simulate`. TEST_BUILD names the build folder, and defaults to
build/."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

MEMSHIM = Path(os.environ.get("TEST_BUILD", Path(__file__).parents[2] / "build")) / "memshim"


@dataclass
class Run:
    """A finished job: its exit status, its output, and the folder that it ran in."""

    status: int
    stdout: str
    stderr: str
    folder: Path

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def result(self):
        return json.loads(self.stdout.splitlines()[-1])

    def check_paged(self, card_bytes):
        """Check that the job finished, allocated at least 1.5 times the card's memory, and moved
        pages in both directions."""
        assert self.status == 0, self.stderr
        assert "simgpu: fault" not in self.stderr
        stats = self.report()["stats"]
        assert stats["peak_allocated_bytes"] >= 1.5 * card_bytes
        assert stats["peak_device_bytes"] <= card_bytes
        assert stats["bytes_to_host"] > 0 and stats["bytes_to_device"] > 0


@pytest.fixture
def simulate(tmp_path):
    """Give a function that runs a command under the shim on simgpu, and returns a Run. Its keyword
    arguments are environment variables."""

    def run(*command, **variables):
        memshim = [MEMSHIM, "run", "--simulate", "rtx4090", "--report", "report.json", "--"]
        variables = {"XDG_CACHE_HOME": tmp_path, "PYTHONDONTWRITEBYTECODE": 1, **variables}
        done = subprocess.run(
            [*memshim, *map(str, command)],
            cwd=tmp_path,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
        )
        return Run(done.returncode, done.stdout, done.stderr, tmp_path)

    return run
