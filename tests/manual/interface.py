"""memshim's commands, flags and variables, read from the C source for the tests of the man page and
of completion.

The generator of the man page and the completion scripts reads the --help output instead. So the
tests also notice a flag that the help leaves out.
"""

import os
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
SOURCE = ROOT / "tools/memshim"

COMMANDS = re.findall(r'\{"(\w+)", command_', (SOURCE / "main.c").read_text())
OPTIONS = re.findall(r'\{"([A-Z_]+)", parse_', (ROOT / "core/options/options.c").read_text())
assert "run" in COMMANDS and "MODE" in OPTIONS


def flags_of(command):
    """Return the flags that the command's C code accepts."""
    (file,) = (p for p in SOURCE.rglob("*.c") if f"int command_{command}(" in p.read_text())
    files = (SOURCE / "plan").glob("*.c") if command == "plan" else [file]
    flags = {flag for p in files for flag in re.findall(r'"(--[a-z0-9-]+)"', p.read_text())}
    if command == "run":
        flags |= {"--" + option.lower().replace("_", "-") for option in OPTIONS}
    return flags
