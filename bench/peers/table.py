#!/usr/bin/env python3
"""Prints a vkbench result and the peers' result side by side, as a Markdown table."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any


def rate(row: dict[str, Any]) -> str:
    if row["problem"].startswith("matmul"):
        return f"{row['gflops'] / 1000:.1f} Tflop/s"
    return f"{row['gbytes_per_s']:.0f}"


def table(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    peers = {row["problem"]: row for row in theirs["results"]}
    lines = [
        "| Problem | vkern, Gbytes/s | Of copy | Peer, Gbytes/s | Peer | Ratio |",
        "|---|--:|--:|--:|---|--:|",
    ]
    reductions = []
    for row in ours["results"]:
        share = f"{row['gbytes_per_s'] / ours['copy_gbytes_per_s']:.2f}"
        cells = [f"`{row['problem']}`", rate(row), "" if "Tflop" in rate(row) else share]
        if peer := peers.get(row["problem"]):
            ratio = peer["seconds"] / row["seconds"]
            cells += [rate(peer), peer["source"], f"{ratio:.2f}"]
            reductions += [ratio] if row["problem"].startswith("reduce") else []
        else:
            cells += ["", "none", ""]
        lines.append(f"| {' | '.join(cells)} |")
    if reductions:
        mean = statistics.geometric_mean(reductions)
        lines.append(f"| reductions, geometric mean | | | | | {mean:.2f} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vkern", type=Path, help="from vkbench --json")
    parser.add_argument("peers", type=Path, help="from run.py --json")
    arguments = parser.parse_args()
    try:
        documents = [json.loads(path.read_bytes()) for path in (arguments.vkern, arguments.peers)]
        print("\n".join(table(*documents)))
    except KeyError as field:
        sys.exit(f"a file lacks the field {field}; give vkbench's result first")
    except (OSError, ValueError, TypeError) as reason:
        sys.exit(f"cannot read the results: {reason}")


if __name__ == "__main__":
    main()
