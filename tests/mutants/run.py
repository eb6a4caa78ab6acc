"""Builds each mutant of the checked shim, and fails unless some test fails with every one.

run.py BUILD [NAME,NAME]
"""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

TIME_LIMIT_S = 45

MUTANTS = [
    mutant
    for table in sorted((Path(__file__).parent / "tables").glob("*.py"))
    for mutant in import_module(f"tables.{table.stem}").MUTANTS
]


def mutate(mutant):
    """The old text may be laid out in any way, but must be there just once."""
    pattern = r"\s+".join(re.escape(word) for word in mutant.old.split())
    text, count = re.subn(pattern, lambda _: mutant.new, Path(mutant.path).read_text())
    if count != 1:
        sys.exit(f"{mutant.name}: its text is in {mutant.path} {count} times")
    return text


def build_mutant(build, mutant):
    folder = build / "mutants" / mutant.name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mutant.c").write_text(mutate(mutant))
    make = ["make", "-s", f"BUILD={build}", f"MUTATED={mutant.path}", f"{folder}/libmemshim.so"]
    make += [f"{folder}/unit"] * (mutant.suite == "unit")
    subprocess.run(make, check=True, env={**os.environ, "MAKEFLAGS": ""})
    return folder


def failing_test(build, library, suite):
    """The name of a test of the suite that fails, or None."""
    if suite == "unit":
        command = [library / "unit", "--fail-fast", f"--timeout={TIME_LIMIT_S}"]
    elif suite == "ranks":
        command = [build / "tests/ranks", "--fail-fast"]
    elif suite == "property":
        command = [build / "tests/property", "1001", "70", "faults"]
    else:
        command = [
            build / "tests/scenarios",
            "--fail-fast",
            f"--filter={suite}/*",
        ]
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": str(library.resolve()),
        "TEST_TIME_LIMIT_S": str(TIME_LIMIT_S),
    }
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    named = re.search(r"\[FAIL\] (\w+::\w+)|(seed \d+) failed", done.stderr)
    if done.returncode != 0 and named is None:
        sys.exit(f"{command[0]} did not run:\n{done.stderr}")
    return named and (named[1] or f"the property test, {named[2]}")


def first_failure(build, library, suites):
    return next(filter(None, (failing_test(build, library, suite) for suite in suites)), None)


def main():
    build = Path(sys.argv[1])
    mutants = MUTANTS
    if len(sys.argv) > 2:
        names = set(sys.argv[2].split(","))
        if unknown := names - {mutant.name for mutant in mutants}:
            sys.exit(f"no such mutant: {', '.join(sorted(unknown))}")
        mutants = [mutant for mutant in mutants if mutant.name in names]
    for mutant in mutants:
        mutate(mutant)
    if failure := failing_test(build, build / "tests", "unit") or first_failure(
        build, build / "tests/checked", ["*", "ranks", "property"]
    ):
        sys.exit(f"{failure} fails with no mutant")
    survivors = 0
    for mutant in mutants:
        suites = dict.fromkeys([mutant.suite, "*", "property"])
        failure = first_failure(build, build_mutant(build, mutant), suites)
        print(f"{mutant.name:40} {failure or 'SURVIVED'}", flush=True)
        survivors += failure is None
    print(f"{len(mutants) - survivors} caught, {survivors} survived")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
