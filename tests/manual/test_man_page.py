"""Tests of the man page, as groff and mandoc render it."""

import re
import subprocess

import pytest
from interface import BUILD, COMMANDS, OPTIONS, ROOT, flags_of

PAGE = BUILD / "share/man/man1/memshim.1"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def page():
    return output_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", PAGE)


def test_mandoc_has_no_warning():
    assert output_of("mandoc", "-Tlint", "-Wwarning", PAGE) == ""


def test_no_placeholder_or_markup_is_left(page):
    assert re.findall(r"@[A-Z_]+@|`|\\", page) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_a_section_and_all_its_flags(page, command):
    (usage,) = re.findall(rf"(?ms)^ +memshim {command}\b.*?\n\n", page.split("DESCRIPTION")[0])
    (section,) = re.findall(rf"(?ms)^   {command}\n(.+?)^ {{0,3}}\S", page)
    assert flags_of(command) <= set(re.findall(r"--[a-z0-9-]+", usage + section))


def test_each_variable_has_all_that_the_command_says_of_it(page):
    environment = " ".join(page.split("\nENVIRONMENT\n")[1].split())
    entries = output_of("env", "-i", BUILD / "memshim", "options").strip().split("\n\n")
    assert [entry.split(",")[0] for entry in entries] == [f"MEMSHIM_{name}" for name in OPTIONS]
    for entry in entries:
        assert " ".join(entry.replace("`", "").split()) in environment


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("exit 1", "--help failed"),
        ("echo memshim", "expected a usage line"),
        ("echo 'usage: memshim'; echo '  --flag meaning'", "expected two spaces"),
        ("echo 'usage: memshim'; echo '  -f, --flag  meaning'", "expected a command or a flag"),
    ],
)
def test_help_that_the_generator_cannot_read_stops_the_build(tmp_path, script, complaint):
    memshim = tmp_path / "memshim"
    memshim.write_text(f"#!/bin/sh\n{script}\n")
    memshim.chmod(0o755)
    reader = ["awk", "-v", f"memshim={memshim}", "-f", "tools/packaging/manual/interface.awk"]
    done = subprocess.run(reader, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and complaint in done.stderr
