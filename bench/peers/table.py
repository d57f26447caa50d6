#!/usr/bin/env python3
"""Prints a vkbench result and the peers' result side by side, as a Markdown table."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Pair = tuple[Row, Row | None]


def markdown(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def mean_ratio(pairs: list[Pair], field: str = "seconds") -> str:
    ratios = [peer["seconds"] / row[field] for row, peer in pairs if peer]
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""


def share(row: Row) -> str:
    return f"{row['share_of_ceiling']:.2f} of {row['ceiling']}"


def bandwidth_table(pairs: list[Pair]) -> list[str]:
    lines = [
        markdown("Problem", "vkern, Gbytes/s", "Share", "Peer, Gbytes/s", "Peer", "Ratio"),
        "|---|--:|--:|--:|---|--:|",
    ]
    for row, peer in pairs:
        rate = row["gbytes_per_s"]
        theirs = (f"{peer['gbytes_per_s']:.0f}", peer["source"]) if peer else ("", "none")
        ours = (f"`{row['problem']}`", f"{rate:.0f}", share(row))
        lines.append(markdown(*ours, *theirs, mean_ratio([(row, peer)])))
    if mean := mean_ratio([pair for pair in pairs if pair[0]["problem"].startswith("reduce")]):
        lines.append(markdown("reductions, geometric mean", "", "", "", "", mean))
    return lines


def matmul_table(pairs: list[Pair]) -> list[str]:
    lines = [
        markdown("Product", "µs", "Tflop/s", "Share", "cuBLAS, µs", "Ratio", "Untuned"),
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for row, peer in pairs:
        name = row["problem"].removeprefix("matmul ")
        lines.append(
            markdown(
                f"`{name}`",
                f"{row['seconds'] * 1e6:.1f}",
                f"{row['gflops'] / 1000:.1f}",
                share(row),
                f"{peer['seconds'] * 1e6:.1f}" if peer else "none",
                mean_ratio([(row, peer)]),
                mean_ratio([(row, peer)], "fallback_seconds"),
            )
        )
    by_dtype: dict[str, list[Pair]] = {}
    for pair in pairs:
        by_dtype.setdefault(pair[0]["problem"].split()[1], []).append(pair)
    for dtype, alike in by_dtype.items():
        if len(alike) > 2:
            label = f"{dtype}, geometric mean of all {len(alike)}"
            means = mean_ratio(alike), mean_ratio(alike, "fallback_seconds")
            lines.append(markdown(label, "", "", "", "", *means))
    return lines


def fft_table(pairs: list[Pair]) -> list[str]:
    lines = [
        markdown("Transform", "µs", "Gbytes/s", "cuFFT, Gbytes/s", "Ratio", "Untuned"),
        "|---|--:|--:|--:|--:|--:|",
    ]
    for row, peer in pairs:
        name = row["problem"].removeprefix("fft ")
        ours = f"`{name}`", f"{row['seconds'] * 1e6:.1f}", f"{row['gbytes_per_s']:.0f}"
        ratios = mean_ratio([(row, peer)]), mean_ratio([(row, peer)], "fallback_seconds")
        lines.append(markdown(*ours, f"{peer['gbytes_per_s']:.0f}" if peer else "none", *ratios))
    means = mean_ratio(pairs), mean_ratio(pairs, "fallback_seconds")
    return [*lines, markdown(f"geometric mean of all {len(pairs)}", "", "", "", *means)]


def plan_table(document: dict[str, Any]) -> list[str]:
    """Of what fft_plans.py measures."""
    head = "Transform", "Cold plan, ms", "Cached, ms", "L2 error", "cuFFT's", "Ratio"
    return [markdown(*head), "|---|--:|--:|--:|--:|--:|"] + [
        markdown(
            f"`{row['problem'].removeprefix('fft ')}`",
            f"{row['cold_seconds'] * 1e3:.0f}",
            f"{row['cached_seconds'] * 1e3:.1f}",
            f"{row['error']:.2e}",
            f"{row['peer_error']:.2e}",
            f"{row['error'] / row['peer_error']:.2f}",
        )
        for row in document["results"]
    ]


def problems_in(workload: Path) -> list[str]:
    """They must stand in their printed form."""
    lines = (line.partition("#")[0].strip() for line in workload.read_text().splitlines())
    return [line for line in lines if line]


def table(ours: dict[str, Any], theirs: dict[str, Any], only: list[str] | None) -> list[str]:
    """Products and transforms get tables of their own, after the rest."""
    rows = {row["problem"]: row for row in ours["results"]}
    peers = {row["problem"]: row for row in theirs["results"]}
    pairs = [(rows[problem], peers.get(problem)) for problem in only or rows]
    products = [pair for pair in pairs if pair[0]["problem"].startswith("matmul")]
    transforms = [pair for pair in pairs if pair[0]["problem"].startswith("fft")]
    others = [pair for pair in pairs if pair not in products + transforms]
    tables = [bandwidth_table(others)] if others else []
    tables += [matmul_table(products)] if products else []
    tables += [fft_table(transforms)] if transforms else []
    return [line for each in tables for line in ("", *each)][1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vkern", type=Path, help="from vkbench --json")
    parser.add_argument("peers", type=Path, help="from run.py --json")
    parser.add_argument("--workload", type=Path, help="only the rows of this file")
    arguments = parser.parse_args()
    try:
        ours, theirs = (
            json.loads(path.read_bytes()) for path in (arguments.vkern, arguments.peers)
        )
        print(
            "\n".join(table(ours, theirs, arguments.workload and problems_in(arguments.workload)))
        )
    except KeyError as field:
        sys.exit(f"a file lacks {field}; give vkbench's result first")
    except (OSError, ValueError, TypeError) as reason:
        sys.exit(f"cannot read the results: {reason}")


if __name__ == "__main__":
    main()
