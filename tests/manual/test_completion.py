"""Tests of shell completion, which press keys in interactive shells on a pseudo-terminal."""

import os
import re
import select
import subprocess

import pytest
from interface import BUILD, COMMANDS, flags_of

SHARE = BUILD / "share"
BASH = ["bash", "--norc", "--noprofile", "-i"]
LIST_IN_BASH = r"""bind '"\C-l": possible-completions'; bind 'set page-completions off'"""
# For each shell, the command that starts it and a setup line, after which Ctrl-L lists the matches.
# The bash-completion package finds memshim's script by itself, through XDG_DATA_DIRS.
SHELLS = {
    "bash": (BASH, f"{LIST_IN_BASH}; . {SHARE}/bash-completion/completions/memshim"),
    "bash-completion": (BASH, f"{LIST_IN_BASH}; . /usr/share/bash-completion/bash_completion"),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"fpath=({SHARE}/zsh/site-functions $fpath); autoload compinit; compinit -u -D; "
        "bindkey -e; bindkey '^L' list-choices",
    ),
}
TIME_LIMIT_SECONDS = 60
# Matches the rows in which a shell redraws its prompt or the command line, and zsh's end-of-line
# mark.
ECHO = r"ready>|^memshim|DONE|^[#%] "


class Shell:
    def __init__(self, command, folder):
        self.terminal, other_end = os.openpty()
        subprocess.run(["stty", "rows", "200", "cols", "300"], stdin=other_end, check=True)
        environment = {
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "TERM": "xterm",
            "HOME": str(folder),
            "INPUTRC": "/dev/null",
            "XDG_DATA_DIRS": str(SHARE),
            "PS1": "ready> ",
        }
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], cwd=folder, env=environment, **streams
        )
        os.close(other_end)
        self.read_until("ready> ")

    def read_until(self, pattern):
        output = ""
        while not re.search(pattern, output, re.DOTALL):
            assert select.select([self.terminal], [], [], TIME_LIMIT_SECONDS)[0], output
            output += os.read(self.terminal, 65536).decode()
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)

    def enter(self, keys):
        """Type the keys and Enter, and return what is shown up to the next prompt."""
        os.write(self.terminal, f"{keys}; echo DONE$?\n".encode())
        output = self.read_until(r"DONE\d.*ready> ")
        assert not re.search(r"bash: |\S:\d+: ", output), "the shell printed an error"
        return output

    def complete(self, line):
        """Type the line, press Tab, and return the words of the completed line."""
        output = self.enter(f"{line}\t\x01printf '<%s>' \x05")
        return re.findall(r"<([^%<>]*)>", output)

    def matches(self, line):
        """Return the completions that the shell lists for the line, without zsh's descriptions."""
        listing = self.enter(f"{line}\x0c\x15:")
        rows = [row.split(" -- ")[0] for row in listing.splitlines()[1:]]
        return {word for row in rows if not re.search(ECHO, row) for word in row.split()}


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "bin").mkdir()
    (folder / "bin/memshim").symlink_to(BUILD / "memshim")
    (folder / "bin/zebra-trainer").symlink_to("/bin/true")
    for name in ("saved.json", "with space.json"):
        (folder / name).touch()
    command, first_line = SHELLS[request.param]
    shell = Shell(command, folder)
    assert "DONE0" in shell.enter(first_line)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


def test_the_commands_are_listed(shell):
    assert shell.matches("memshim ") - {"--help", "--version"} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_flags_are_listed(shell, command):
    assert shell.matches(f"memshim {command} --") == flags_of(command) | {"--help"}


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("run --mode ", "manage observe off"),
        ("run --mode=", "manage observe off"),
        ("plan --precision ", "mixed fp32 bf16 autocast"),
        ("doctor --simulate rtx", "rtx4090 rtx5090"),
        ("plan --params ", ""),
        ("run --deadline-ms ", ""),
        ("top s", ""),
        ("nonsense --", ""),
    ],
)
def test_a_flags_values_are_listed(shell, line, choices):
    assert shell.matches(f"memshim {line}") == set(choices.split())


@pytest.mark.parametrize(
    ("line", "last_word"),
    [
        ("doc", "doctor"),
        ("--v", "--version"),
        ("run --mode=ob", "--mode=observe"),
        ("run --device-limit a", "auto"),
        ("run --simulate sav", "saved.json"),
        ("run --simulate h100 --comp", "--compute"),
        ("run --compute --log q", "quiet"),
        ("run --vetted @list --log=debug --comp", "--compute"),
        ("run --report=a:b --comp", "--compute"),
        ("run zebra-t", "zebra-trainer"),
        ("run --compute zebra-t", "zebra-trainer"),
        ("run --mode off -- zebra-t", "zebra-trainer"),
        ("run -- zebra-trainer sav", "saved.json"),
        ("run -- zebra-trainer --comp", "--comp"),
        ("run zebra-trainer --comp", "--comp"),
        ("report wi", "with space.json"),
        ("report saved.json --html=sav", "--html=saved.json"),
        ("diff saved.json sav", "saved.json"),
        ("plan --inference sav", "saved.json"),
    ],
)
def test_tab_completes_the_last_word(shell, line, last_word):
    assert shell.complete(f"memshim {line}") == ["memshim", *line.split()[:-1], last_word]
