"""Each way to install, from a copy of the checkout that is gone by the time the result runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
# The parent make's flags and variables must not reach the builds here.
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS", "BUILD"))}
JOB = [BUILD / "examples/trainer", BUILD / "examples/kernels.so", "128", "2"]

STEERING = """#include <memshim.h>
#include <stdio.h>
int main(void) { return puts(memshim_version()) < 0 || memshim_mark_step() != MEMSHIM_OK; }
"""


def run(*command, **variables):
    done = subprocess.run(command, env=CLEAN | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unwanted = shutil.ignore_patterns(".git", "build", "dist", "__pycache__", ".*_cache")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=unwanted)


def assert_works(prefix, **variables):
    memshim = prefix / "bin/memshim"
    simulated = [memshim, "run", "--simulate", "rtx4090"]
    alone = run(*simulated, "--mode", "off", "--", *JOB, **variables)
    small = {"SIMGPU_MEMORY": "64MiB", **variables}
    assert run(*simulated, "--report", "r.json", "--", *JOB, **small) == alone
    assert "went to the host" in run(memshim, "report", "r.json", **variables)
    run(memshim, "report", "r.json", "--html", "r.html", **variables)
    assert "memshim can offload" in run(memshim, "doctor", "--simulate", "h100", **variables)
    assert run(memshim, "path", **variables).strip() == str(prefix / "lib/libmemshim.so")
    version = json.loads(Path("r.json").read_text())["memshim_version"]
    assert run(memshim, "--version", **variables) == f"memshim {version}\n"
    for command in ("run", "report", "diff", "plan", "doctor", "path", "options"):
        assert run(memshim, command, "--help", **variables).startswith(f"usage: memshim {command}")


def test_make_install_and_uninstall(checkout, tmp_path):
    stage = tmp_path / "a stage"
    prefix = stage / "opt/memshim"
    settings = [f"DESTDIR={stage}", "PREFIX=/opt/memshim"]
    run("make", "-C", checkout, "install", *settings)
    away = checkout.rename(tmp_path / "away")
    assert_works(prefix)
    program = "import memshim; memshim.mark_step()"
    run(prefix / "bin/memshim", "run", "--", sys.executable, "-c", program)

    libraries = f"{prefix}/lib:{prefix}/lib/memshim/simgpu"
    bare = {"LD_PRELOAD": "libmemshim.so", "LD_LIBRARY_PATH": libraries, "SIMGPU_MEMORY": "64MiB"}
    assert "step 2" in run(*JOB, **bare)

    Path("steering.c").write_text(STEERING)
    script = 'eval "$0 -Wall -Werror steering.c $(pkg-config --cflags --libs memshim)" && ./a.out'
    for compiler in ("cc -std=c99 -pedantic", "c++ -x c++"):
        found = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": libraries}
        assert run("sh", "-c", script, compiler, **found) == run(
            "pkg-config", "--modversion", "memshim", **found
        )

    (prefix / "lib/another.so").touch()
    run("make", "-C", away, "uninstall", *settings)
    assert [path.name for path in stage.rglob("*") if not path.is_dir()] == ["another.so"]


def assert_pip_gave_all(venv):
    only_venv = {"PATH": str(venv / "bin")}
    assert_works(venv, **only_venv)
    program = "import memshim; memshim.mark_step(); print(memshim.__file__)"
    module = Path(run("memshim", "run", "--", "python", "-c", program, **only_venv).strip())
    assert "site-packages" in module.parts and module.with_name("py.typed").exists()


def test_the_wheel_needs_no_compiler_and_no_library_but_glibc(checkout, tmp_path):
    run("make", "-C", checkout, "wheel")
    (wheel,) = (shutil.move(path, tmp_path) for path in (checkout / "dist").iterdir())
    shutil.rmtree(checkout)
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run("pip", "install", "--no-index", wheel, PATH=str(venv / "bin"))
    assert_pip_gave_all(venv)
    binaries = [venv / "bin/memshim", *venv.glob("lib/*.so"), *venv.glob("lib/memshim/*/*.so.1")]
    needed = {
        line.split("[")[1][:-1]
        for line in run("readelf", "-d", *binaries).splitlines()
        if "NEEDED" in line
    }
    # simgpu's NVML needs the simulated driver that lies beside it.
    needed -= {binary.name for binary in binaries}
    assert {name for name in needed if not name.startswith("ld-linux")} <= {
        "libc.so.6",
        "libm.so.6",
    }
    run(venv / "bin/pip", "uninstall", "--yes", "memshim")
    assert [path for path in venv.rglob("*memshim*") if path.is_file()] == []


def test_pip_installs_from_a_git_url(checkout, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "copy"]):
        run("git", "-C", checkout, *command)
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    assert_pip_gave_all(venv)
