"""Fixtures for the PyTorch tests, which run each job as a child process under `memshim run
--simulate`.

TEST_BUILD names the build folder, and defaults to build/. Jobs that need Lightning, DeepSpeed or
similar libraries use the virtual environment `frameworks`, which lies beside pytest's own.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
MEMSHIM = Path(os.environ.get("TEST_BUILD", ROOT / "build")) / "memshim"

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


def exact(schema):
    """Return a strict copy of the schema, which requires every field and allows no others.

    The published schema lets fields come and go between releases, but this release must write
    exactly the listed fields.
    """
    if not isinstance(schema, dict):
        return schema
    closed = {key: exact(value) for key, value in schema.items()}
    if "required" in schema:
        closed.update(additionalProperties=False, required=list(schema["properties"]))
    return closed


@dataclass
class Run:
    """A finished job: its exit status, its output, and the folder that it ran in."""

    status: int
    stdout: str
    stderr: str
    folder: Path

    def report(self, rank=0, status=0):
        """Check the exit status, validate the rank's report against the schema, and return the
        report."""
        assert self.status == status, self.stderr
        report = json.loads((self.folder / f"report-{rank}.json").read_text())
        jsonschema.validate(report, exact(SCHEMA))
        return report

    def counted(self, rank=0):
        """Return the figures that the job itself saved from PyTorch's counts."""
        return json.loads((self.folder / f"counted-{rank}.json").read_text())

    def result(self):
        """Check that the job succeeded, and return the JSON on its last line of output."""
        assert self.status == 0, self.stderr
        return json.loads(self.stdout.splitlines()[-1])


@pytest.fixture
def simulate(tmp_path):
    """Give a function that runs Python under the shim on simgpu, and returns a Run. Its extra
    keyword arguments are environment variables."""

    def run(*arguments, profile="rtx4090", python=sys.executable, memshim=MEMSHIM, **variables):
        command = [memshim, "run", "--simulate", profile, "--report", "report-%r.json", "--"]
        done = subprocess.run(
            [*command, python, *map(str, arguments)],
            cwd=tmp_path,
            env={
                **os.environ,
                "PYTHONPATH": f"{ROOT}/tools/python:{ROOT}/tests/torch/startup",
                **{name: str(value) for name, value in variables.items()},
            },
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
        )
        return Run(done.returncode, done.stdout, done.stderr, tmp_path)

    return run


@pytest.fixture
def train(simulate):
    """Give a function that runs a job of trainers.py, and returns a Run. Keyword arguments in
    capitals are environment variables, and the rest are the job's settings."""

    def run(job, **keywords):
        variables = {name: value for name, value in keywords.items() if name.isupper()}
        settings = [f"{name}={value!r}" for name, value in keywords.items() if name.islower()]
        python = Path(sys.prefix).with_name("frameworks") / "bin/python"
        script = Path(__file__).with_name("trainers.py")
        return simulate(script, job, *settings, python=python, SIMGPU_DATA=0, **variables)

    return run
