"""The tables of what programs.py and first_calls.py measure."""

import statistics
from typing import Any

from table import markdown

OTHERS = ("gray_scott", "lstm", "gaussian_mixture", "harris_corners", "sinkhorn")


def ratio(row: dict[str, Any], way: str) -> float:
    return float(min(row["peer_seconds"].values()) / row["seconds"][way])


def first_calls_table(document: dict[str, Any]) -> list[str]:
    chains, cores = document["chain_seconds"], document["cores"]
    return [
        markdown(f"First call, on {cores} cores", "Seconds"),
        "|---|--:|",
        markdown(f"each of {len(chains)} new chains", f"{min(chains):.3f} to {max(chains):.3f}"),
        markdown("ResNet-50 from ONNX, on 32 images", f"{document['resnet50_seconds']:.2f}"),
    ]


def table(document: dict[str, Any]) -> list[str]:
    head = "Program", "Replayed, ms", "PyTorch, ms", "Its best way", "Ratio", "Eagerly"
    lines = [markdown(*head, "Peak, MiB", "PyTorch's"), "|---|--:|--:|---|--:|--:|--:|--:|"]
    for row in document["programs"]:
        theirs = row["peer_seconds"]
        best = min(theirs, key=theirs.get)
        times = (f"{seconds * 1e3:.3f}" for seconds in (row["seconds"]["replayed"], theirs[best]))
        ratios = (f"{ratio(row, way):.2f}" for way in ("replayed", "eager"))
        peaks = (f"{row[field] / 2**20:.0f}" for field in ("peak_bytes", "peer_peak_bytes"))
        lines.append(markdown(row["title"], *times, best, *ratios, *peaks))
        if "from C" in row["seconds"]:
            eagerly = f"{ratio(row, 'from C'):.2f}"
            lines.append(markdown("the same, from C", *[""] * 4, eagerly, "", ""))
        if row["name"] == OTHERS[-1]:
            others = [each for each in document["programs"] if each["name"] in OTHERS]
            means = (
                f"{statistics.geometric_mean(ratio(each, way) for each in others):.2f}"
                for way in ("replayed", "eager")
            )
            lines.append(
                markdown(f"the last {len(others)}, by geometric mean", *[""] * 3, *means, "", "")
            )
    return lines
