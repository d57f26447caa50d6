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

# A product with a side this short is bound by memory.
SKINNY = 16


def markdown(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def mean_ratio(pairs: list[Pair], field: str = "seconds") -> str:
    ratios = [peer["seconds"] / row[field] for row, peer in pairs if peer]
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""


def bandwidth_table(pairs: list[Pair], copy: float) -> list[str]:
    lines = [
        markdown("Problem", "vkern, Gbytes/s", "Of copy", "Peer, Gbytes/s", "Peer", "Ratio"),
        "|---|--:|--:|--:|---|--:|",
    ]
    for row, peer in pairs:
        rate = row["gbytes_per_s"]
        theirs = (f"{peer['gbytes_per_s']:.0f}", peer["source"]) if peer else ("", "none")
        ours = (f"`{row['problem']}`", f"{rate:.0f}", f"{rate / copy:.2f}")
        lines.append(markdown(*ours, *theirs, mean_ratio([(row, peer)])))
    if mean := mean_ratio([pair for pair in pairs if pair[0]["problem"].startswith("reduce")]):
        lines.append(markdown("reductions, geometric mean", "", "", "", "", mean))
    return lines


def matmul_table(pairs: list[Pair], copy: float) -> list[str]:
    lines = [
        markdown("Product", "µs", "Tflop/s", "Of copy", "cuBLAS, µs", "Ratio", "Untuned"),
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for row, peer in pairs:
        name = row["problem"].removeprefix("matmul ")
        is_skinny = min(map(int, name.split()[1].split("x")[:2])) <= SKINNY
        lines.append(
            markdown(
                f"`{name}`",
                f"{row['seconds'] * 1e6:.1f}",
                f"{row['gflops'] / 1000:.1f}",
                f"{row['gbytes_per_s'] / copy:.2f}" if is_skinny else "",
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


def table(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    """Products and transforms get tables of their own, after the rest."""
    peers = {row["problem"]: row for row in theirs["results"]}
    pairs = [(row, peers.get(row["problem"])) for row in ours["results"]]
    products = [pair for pair in pairs if pair[0]["problem"].startswith("matmul")]
    transforms = [pair for pair in pairs if pair[0]["problem"].startswith("fft")]
    others = [pair for pair in pairs if pair not in products + transforms]
    tables = [bandwidth_table(others, ours["copy_gbytes_per_s"])] if others else []
    tables += [matmul_table(products, ours["copy_gbytes_per_s"])] if products else []
    tables += [fft_table(transforms)] if transforms else []
    return [line for each in tables for line in ("", *each)][1:]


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
