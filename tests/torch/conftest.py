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
    """The published schema lets fields come and go between releases. This release has them all."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: exact(value) for key, value in schema.items()}
    if "required" in schema:
        closed.update(additionalProperties=False, required=list(schema["properties"]))
    return closed


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    folder: Path

    def report(self, rank=0, status=0):
        assert self.status == status, self.stderr
        report = json.loads((self.folder / f"report-{rank}.json").read_text())
        jsonschema.validate(report, exact(SCHEMA))
        return report

    def counted(self, rank=0):
        return json.loads((self.folder / f"counted-{rank}.json").read_text())

    def result(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout.splitlines()[-1])


@pytest.fixture
def simulate(tmp_path):
    """Runs Python under the shim on simgpu. Keyword arguments are environment variables."""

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
    """Runs a job of trainers.py. Keyword arguments in capitals are environment variables, and the
    rest are its settings."""

    def run(job, **keywords):
        variables = {name: value for name, value in keywords.items() if name.isupper()}
        settings = [f"{name}={value!r}" for name, value in keywords.items() if name.islower()]
        python = Path(sys.prefix).with_name("frameworks") / "bin/python"
        script = Path(__file__).with_name("trainers.py")
        return simulate(script, job, *settings, python=python, SIMGPU_DATA=0, **variables)

    return run
