"""A mutant is the library with one safety guard or speed mechanism removed.

Some test must fail with each mutant, which shows that the guard or mechanism is tested. Each file
in tables/ lists the mutants of one part of the source.
"""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    suite: str  # The tests to try first: "unit", "ranks", "property" or a suite of scenarios.
    path: str  # The source file that is changed.
    old: str  # Text that occurs once in that file, laid out in any way.
    new: str  # What replaces that text.
