"""Whether a training run under the shim gave the results of the same run without it."""

import math
from collections.abc import Callable
from typing import Any

# How much further from the plain run it may be than a second plain run is.
LEEWAY = 10


def figures(result: Any) -> list[float]:
    return [*map(float.fromhex, result["losses"]), *result["norms"]]


def proves_something(result: Any) -> bool:
    losses = result["losses"]
    return all(map(math.isfinite, figures(result))) and len(set(losses)) == len(losses) > 0


def distance(one: Any, other: Any) -> float:
    """The largest relative difference in a loss or in a weight's norm."""
    pairs = list(zip(figures(one), figures(other), strict=False))
    if len(figures(one)) != len(figures(other)) or not all(math.isfinite(b) for _, b in pairs):
        return math.inf
    return max(abs(a - b) / max(abs(a), 1e-6) for a, b in pairs)


def is_identical(one: Any, other: Any) -> bool:
    return all(one[part] == other[part] for part in ("losses", "checksum"))


def judge(alone: Any, result: Any, run_alone_again: Callable[[], Any]) -> tuple[str, str]:
    """Some kernels add in any order, so a difference counts only against the job's own."""
    if is_identical(alone, result):
        return "passed", "losses and weights equal, bit for bit"
    again = run_alone_again()
    found = distance(alone, result)
    if again is None:
        return "not tried", f"results differ by {found:.1g}, and a second plain run did not end"
    own = distance(alone, again)
    if is_identical(alone, again) or found > LEEWAY * own:
        return "FAILED", f"results differ by {found:.1g}, and two plain runs by {own:.1g}"
    return "passed", f"results within {found:.1g}; two plain runs differ by {own:.1g}"
