"""Tests of `memshim top` on running jobs. The tests of its screen run in tmux."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TEST_BUILD", Path(__file__).parents[2] / "build"))
MEMSHIM = BUILD / "memshim"
NOBODY = 65534


def until(look):
    """Poll `look` until it returns a true value, and return that value. Fail after 30 seconds."""
    deadline = time.monotonic() + 30
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return seen


def samples(memshim=MEMSHIM, **keywords):
    """Return what `memshim top --json` shows for these tests' jobs, and ignore any other jobs."""
    jobs = json.loads(subprocess.check_output([memshim, "top", "--json"], **keywords))["jobs"]
    return [job for job in jobs if job["command"].endswith("job forever")]


def steady_sample():
    return until(lambda: [job for job in samples() if job["steps"]["steady_seconds"]])[0]


@pytest.fixture
def job(tmp_path):
    """Start a job that keeps using 16 MiB under a limit of 8 MiB and has a forked child. Give a
    sample of the job from after its steps became steady."""
    command = [MEMSHIM, "run", "--simulate", "rtx4090", "--device-limit", "8MiB", "--"]
    with subprocess.Popen(
        [*command, BUILD / "tests/job", "forever"],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            yield steady_sample()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    until(lambda: not samples())


@pytest.fixture
def tmux(tmp_path):
    def call(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "socket", *map(str, arguments)]
        return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C.UTF-8"})

    call("new-session", "-d", "-x", 100, "-y", 200, "sh")
    yield call
    call("kill-server")


def screen_with(tmux, pattern):
    return until(lambda: re.search(pattern, seen := tmux("capture-pane", "-p")) and seen)


def test_json_has_the_job_once_with_its_memory_traffic_and_steps(job):
    assert [each["pid"] for each in samples()] == [job["pid"]]
    assert job["simulated"] and job["device"]["limit_bytes"] == 8 << 20
    assert job["device"]["unclassified_bytes"] + job["host"]["unclassified_bytes"] == 16 << 20
    assert job["host"]["unclassified_bytes"] >= 8 << 20
    assert job["device"]["parameter_bytes"] is None
    assert job["pcie"]["bytes_to_host"] > 0 and job["steps"]["latest_seconds"][-1] > 0
    until(lambda: samples()[0]["steps"]["count"] > job["steps"]["count"])


def test_a_killed_job_is_gone_though_its_child_lives_on(job):
    os.kill(job["pid"], signal.SIGKILL)
    until(lambda: not samples())


def test_a_stopped_job_is_read_without_waiting_and_its_sample_ages(job):
    os.kill(job["pid"], signal.SIGSTOP)
    assert until(lambda: [each for each in samples() if each["age_seconds"] > 1])


def board_of(job):
    (path,) = (
        p for p in Path(f"/proc/{job['pid']}/fd").iterdir() if "memshim-board" in os.readlink(p)
    )
    return path


def test_no_reader_can_cut_the_board_short_under_the_job(job):
    with pytest.raises(PermissionError):
        os.truncate(board_of(job), 0)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_sees_nothing(job, tmp_path):
    with open(shutil.copy(MEMSHIM, tmp_path), "rb") as copy:
        other = {"user": NOBODY, "pass_fds": [copy.fileno()], "cwd": "/"}
        assert samples(f"/proc/self/fd/{copy.fileno()}", **other) == []
        tried = subprocess.run(["cat", board_of(job)], capture_output=True, text=True, **other)
    assert "Permission denied" in tried.stderr


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_the_screen_follows_the_job_and_the_window_and_is_given_back(job, tmux, key):
    tmux("send-keys", f"was=$(stty -g); {MEMSHIM} top", "Enter")
    block = (
        rf"{job['pid']}  rank 0  simgpu rtx4090 \(modelled\)  job forever\n(.+\n){{6}}  stall .+"
    )
    first = re.search(block, screen_with(tmux, block))[0]
    assert re.search(r"card +\[#+[. ]*\] +\S+ MiB of 8.0 MiB", first)
    assert re.search(r"step +\d+, the last in .* [▁-█]+", first)
    until(lambda: first not in tmux("capture-pane", "-p"))

    tmux("resize-window", "-x", 60, "-y", 200)
    screen_with(tmux, r"\n  card +\[.{23}\] .* of 8.0 MiB\n")
    os.kill(job["pid"], signal.SIGKILL)
    until(lambda: "job forever" not in tmux("capture-pane", "-p"))

    tmux("send-keys", key)
    screen_with(tmux, r"was=")
    tmux("send-keys", '[ "$(stty -g)" = "$was" ]; echo restored $?', "Enter")
    screen_with(tmux, r"restored 0")
    assert tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


def test_into_a_pipe_it_prints_one_plain_sample(job):
    text = subprocess.check_output([MEMSHIM, "top"], text=True)
    assert "job forever" in text and "\033" not in text
    assert subprocess.run([MEMSHIM, "top", "--jsno"], capture_output=True).returncode == 2
