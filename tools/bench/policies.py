"""Compares memshim's policies on the benchmark's jobs. All times are modelled by simgpu."""

from pathlib import Path

from rows import POLICIES, Row, make_parser, print_table, run_alone, run_small


def measure(memshim: Path, row: Row, policies: list[str]) -> list[str]:
    alone = run_alone(memshim, row)
    results = (run_small(memshim, row, alone, policy) for policy in policies)
    return [
        f"{alone['step_ns'] / result['step_ns']:.1%} "
        f"({result['moved_bytes'] / 1e9:.0f}+{result['in_place_bytes'] / 1e9:.0f})"
        for result in results
    ]


def main() -> None:
    parser = make_parser(__doc__)
    usual = [policy for policy in POLICIES if policy != "blind lru"]
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=usual)
    arguments = parser.parse_args()
    print("Modelled speed relative to a large card (GB moved + GB accessed in place, per step)\n")
    print_table(
        arguments.rows,
        arguments.policies,
        lambda row: measure(arguments.memshim, row, arguments.policies),
    )


if __name__ == "__main__":
    main()
