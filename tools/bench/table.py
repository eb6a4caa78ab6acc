"""Prints the main benchmark table. All times are modelled by simgpu.

For each job, the table compares memshim's speed with the best that PCIe allows (bound.py) and with
other ways to offload (peers.py).
"""

import os
import tempfile
from pathlib import Path
from typing import Any

from bound import Card, shortest_step
from rows import OutOfMemoryError, Row, make_parser, print_table, run_alone, run_small

# These figures must match simgpu's profiles. Each tuple in REMAP_COSTS is a call's fixed cost and
# its cost per MiB in microseconds, first for device memory and then for host memory.
LINKS = {
    "rtx4090": {"copy_gbps": 25, "duplex_share_to_device": 0.55, "duplex_share_to_host": 0.95},
    "h100": {"copy_gbps": 50, "duplex_share_to_device": 0.9, "duplex_share_to_host": 0.9},
}
REMAP_COSTS = {"map": (3, 0, 6, 0), "set_access": (91, 0.04, 98, 8.8), "unmap": (37, 0, 57, 1.2)}
OWN_FIGURES = [text for text in os.environ.get("SIMGPU_FIGURES", "").split(",") if text]

# simgpu's settings for a slow driver: every remap call waits for the whole GPU and costs four times
# as much, and a launch takes 15 us.
PESSIMISTIC = {
    "SIMGPU_REMAP_DRAINS": "1",
    "SIMGPU_FIGURES": "".join(f"{figure}," for figure in OWN_FIGURES)
    + "launch_us=15,"
    + ",".join(
        f"{call}.{part}={4 * cost}"
        for call, costs in REMAP_COSTS.items()
        for part, cost in zip(
            ("device_us", "device_us_per_mib", "host_us", "host_us_per_mib"), costs, strict=True
        )
    ),
}
PEERS = {"save_on_cpu": "`save_on_cpu`", "fsdp": "FSDP2", "device_map": "`device_map`"}
COLUMNS = ["Bound", "Of the bound", "Blind `lru`", *PEERS.values(), "Pessimistic"]


def card_of(profile: str, limit_bytes: int) -> Card:
    """Returns the profile's PCIe link with this memory limit, after applying SIMGPU_FIGURES."""
    link = dict(LINKS[profile])
    for name, value in (figure.split("=") for figure in OWN_FIGURES):
        link.update({key: float(value) for key in link if key.startswith(name)})
    return Card(limit_bytes, link.pop("copy_gbps") * 1e9, **link)


def share(alone: Any, result: Any) -> str:
    return f"{alone['step_ns'] / result['step_ns']:.1%}"


def run_peer(memshim: Path, row: Row, peer: str, alone: Any, limit_bytes: int) -> str:
    """Returns the table cell for one peer: its relative speed, or why there is none.

    FSDP2 keeps every weight and gradient in real RAM, even on simgpu, so it is not run if the model
    is too large for the machine.
    """
    if peer not in row.peers:
        return ""
    ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if peer == "fsdp" and alone["weight_bytes"] > ram_bytes / 3:
        return "not run"
    activation_bytes = alone["peak_tensor_bytes"] - alone["weight_bytes"]
    variables = {
        "BENCH_PEER": peer,
        "BENCH_PEER_BYTES": str(limit_bytes),
        "BENCH_ACTIVATION_BYTES": str(activation_bytes * 3 // 2),
    }
    try:
        return share(alone, run_alone(memshim, row, **variables))
    except OutOfMemoryError:
        return "fails"


def measure(memshim: Path, row: Row, columns: list[str]) -> list[str]:
    with tempfile.NamedTemporaryFile() as trace:
        alone = run_alone(memshim, row, SIMGPU_TRACE=trace.name)
        ours = run_small(memshim, row, alone, "predict")
        limit_bytes = ours["report"]["config"]["device_limit_bytes"]
        card = card_of(row.profile, limit_bytes)
        # A trace does not say what the kernels in a graph's replay use.
        has_bound = row.job != "graph"
        ends, steps = alone["step_ends"], alone["steps"]
        seconds = shortest_step(Path(trace.name), ends, steps, card) if has_bound else 0
    bound = {"step_ns": max(seconds * 1e9, alone["step_ns"])}

    def cell(column: str) -> str:
        if column in ("Bound", "Of the bound") and not has_bound:
            return ""
        if column == "Bound":
            return share(alone, bound)
        if column == "Of the bound":
            return f"{bound['step_ns'] / ours['step_ns']:.0%}"
        if column == "Blind `lru`":
            return share(alone, run_small(memshim, row, alone, "blind lru"))
        if column == "Pessimistic":
            slow = run_alone(memshim, row, **PESSIMISTIC)
            return share(slow, run_small(memshim, row, alone, "predict", **PESSIMISTIC))
        peer = next(name for name, heading in PEERS.items() if heading == column)
        return run_peer(memshim, row, peer, alone, limit_bytes)

    sizes = [f"{alone['peak_tensor_bytes'] / 2**30:.1f}", f"{alone['step_ns'] / 1e6:.0f}"]
    return [*sizes, share(alone, ours), *map(cell, columns)]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--columns",
        nargs="+",
        default=[""],
        help="run only the columns whose heading contains one of these strings",
    )
    arguments = parser.parse_args()
    columns = [name for name in COLUMNS if any(text in name for text in arguments.columns)]
    print("Modelled speed relative to a large card\n")
    print_table(
        arguments.rows,
        ["Peak, GiB", "Step, ms", "memshim", *columns],
        lambda row: measure(arguments.memshim, row, columns),
    )


if __name__ == "__main__":
    main()
