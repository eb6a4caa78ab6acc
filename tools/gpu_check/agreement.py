"""Decides whether a training run under memshim gave the same results as a run without memshim.

A result is the JSON that training.py prints. A "plain" run is one without memshim. Some kernels add
numbers in an order that varies, so two plain runs can differ too. A difference under memshim is
therefore compared with the difference between two plain runs.
"""

import math
from collections.abc import Callable
from typing import Any

# A run under memshim may differ from a plain run by this many times as much as two plain runs do.
LEEWAY = 10


def figures(result: Any) -> list[float]:
    return [*map(float.fromhex, result["losses"]), *result["norms"]]


def proves_something(result: Any) -> bool:
    """Returns whether the result is fit to compare: all finite, and no two losses equal."""
    losses = result["losses"]
    return all(map(math.isfinite, figures(result))) and len(set(losses)) == len(losses) > 0


def distance(one: Any, other: Any) -> float:
    """Returns the largest relative difference in a loss or in a weight's norm."""
    pairs = list(zip(figures(one), figures(other), strict=False))
    if len(figures(one)) != len(figures(other)) or not all(math.isfinite(b) for _, b in pairs):
        return math.inf
    return max(abs(a - b) / max(abs(a), 1e-6) for a, b in pairs)


def is_identical(one: Any, other: Any) -> bool:
    return all(one[part] == other[part] for part in ("losses", "checksum"))


def judge(alone: Any, result: Any, run_alone_again: Callable[[], Any]) -> tuple[str, str]:
    """Compares `result` with the plain run `alone`, and returns the row's outcome and detail.

    `run_alone_again` is called only if the two differ. It returns a second plain result, or None if
    that run failed.
    """
    if is_identical(alone, result):
        return "passed", "losses and weights equal, bit for bit"
    again = run_alone_again()
    found = distance(alone, result)
    if again is None:
        return (
            "not tried",
            f"results differ by {found:.1g}, and a second run without memshim failed",
        )
    own = distance(alone, again)
    if is_identical(alone, again) or found > LEEWAY * own:
        return "FAILED", f"results differ by {found:.1g}, and two runs without memshim by {own:.1g}"
    return "passed", f"results within {found:.1g}; two runs without memshim differ by {own:.1g}"
