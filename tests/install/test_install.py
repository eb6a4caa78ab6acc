"""Tests of each way to install memshim. Each builds from a copy of the checkout, which is deleted
or moved before the installed files run."""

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


def copy_checkout(folder):
    unwanted = shutil.ignore_patterns(".git", "build", "dist", "__pycache__", ".*_cache")
    return shutil.copytree(ROOT, folder / "checkout", ignore=unwanted)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return copy_checkout(tmp_path)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    checkout = copy_checkout(folder)
    run("make", "-C", checkout, "wheel")
    (path,) = (shutil.move(path, folder) for path in (checkout / "dist").iterdir())
    shutil.rmtree(checkout)
    return path


@pytest.fixture
def venv(wheel, tmp_path, monkeypatch):
    """Give a new virtual environment in which the wheel is installed."""
    monkeypatch.chdir(tmp_path)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run("pip", "install", "--no-index", wheel, PATH=str(tmp_path / "venv/bin"))
    return tmp_path / "venv"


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
    for command in ("run", "top", "report", "diff", "plan", "doctor", "path", "options"):
        assert run(memshim, command, "--help", **variables).startswith(f"usage: memshim {command}")
    assert f"memshim {version}" in (prefix / "share/man/man1/memshim.1").read_text()
    for completion in ("bash-completion/completions/memshim", "zsh/site-functions/_memshim"):
        assert "--device-limit" in (prefix / "share" / completion).read_text()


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


def test_the_wheel_runs_in_a_root_that_holds_only_glibc_2_28(wheel, venv, tmp_path):
    assert int(wheel.split("manylinux_2_")[1].split("_")[0]) <= 28
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("this machine allows no user namespace, in which to change the root")
    root = tmp_path / "root"
    (sysroot,) = Path(os.environ["CACHE"]).glob("glibc/*/sysroot")
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True)
    shutil.copytree(venv / "lib", root / "usr/lib", ignore=shutil.ignore_patterns("python3*"))
    for folder in ("usr/bin", "proc", "dev", "tmp"):
        (root / folder).mkdir(parents=True)
    shutil.copy(venv / "bin/memshim", root / "usr/bin")
    built = ["BUILD=" + str(root / "build"), f"SYSROOT={sysroot}", "STATIC=1"]
    job = ["/build/examples/trainer", "/build/examples/kernels.so", *JOB[2:]]
    run("make", "-C", ROOT, *built, *(f"{root}{path}" for path in job[:2]))
    script = 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, root]
    assert "version 2.28" in run(*inside, "/lib64/libc.so.6")
    memshim = [*inside, "/usr/bin/memshim"]
    simulated = [*memshim, "run", "--simulate", "rtx4090"]
    alone = run(*simulated, "--mode", "off", "--", *job)
    assert run(*simulated, "--report", "/r.json", "--", *job, SIMGPU_MEMORY="64MiB") == alone
    assert json.loads((root / "r.json").read_text())["stats"]["bytes_to_host"] > 0
    assert "went to the host" in run(*memshim, "report", "/r.json")
    assert "memshim can offload" in run(*memshim, "doctor", "--simulate", "h100")
    assert "jobs" in json.loads(run(*memshim, "top", "--json"))


def test_the_wheel_needs_no_compiler_and_no_library_but_glibc(venv):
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
        "libdl.so.2",
        "libpthread.so.0",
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
