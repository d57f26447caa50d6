"""The tables of docs/benchmarks.md, from what networks.py measured."""

from collections.abc import Iterable
from typing import Any

MIB = 1 << 20


def table(heads: str, rows: Iterable[list[str]]) -> str:
    names = heads.split("|")
    rule = "|---|" + "--:|" * (len(names) - 1)
    head, *body = (f"| {' | '.join(row)} |" for row in (names, *rows))
    return "\n".join([head, rule, *body])


def speed_row(work: dict[str, Any], way: str) -> list[str]:
    """A replay stands beside PyTorch's CUDA graph, if there is one."""
    seconds, eager = work["seconds"][way], dict(work["peer_seconds"])
    graph = eager.pop("graph", None)
    peer = graph if graph and way == "replayed" else min(eager.values())
    untuned, tuned = work["untuned_seconds"][way], work.get("tuned_seconds", {}).get(way)
    times = [f"{1e3 * each:.3f}" for each in (seconds, peer)]
    gain = [f"{1e3 * tuned:.3f}", f"{untuned / tuned:.2f}"] if tuned else ["", ""]
    return [
        f"{work['name']}, {way}",
        *times,
        f"{peer / seconds:.2f}",
        f"{1e3 * untuned:.3f}",
        *gain,
    ]


def memory_row(work: dict[str, Any]) -> list[str]:
    (early, late), peer = work["peak_bytes"], work["peer_peak_bytes"]
    sizes = [f"{each / MIB:.0f}" for each in (early, late, peer["reserved"], peer["allocated"])]
    return [work["name"], *sizes, f"{late / peer['reserved']:.2f}"]


def row_of_rows(row: dict[str, Any]) -> list[str]:
    ours, theirs = row["seconds"], row["peer_seconds"]
    copy = min(ours["copy"], theirs["copy"])
    pairs = [(copy / ours[name], theirs[name] / ours[name]) for name in ("softmax", "layer norm")]
    return ["{} × {}".format(*row["shape"]), *(f"{each:.2f}" for pair in pairs for each in pair)]  # noqa: RUF001


def tables(document: dict[str, Any]) -> list[str]:
    ways = [(work, way) for work in document["works"] for way in work["seconds"]]
    speed = "Network|ms|PyTorch, ms|Ratio|Untuned, ms|Recorded and tuned, ms|Gain"
    memory = "Peak memory, MiB|10 steps|Many steps|PyTorch reserves|and allocates|Share"
    rows = "Rows|softmax, of copy|Ratio|layer norm, of copy|Ratio"
    columns = None if document["budget_seconds"] else -2
    speed = "|".join(speed.split("|")[:columns])
    return [
        table(speed, (speed_row(*each)[:columns] for each in ways)),
        table(memory, map(memory_row, document["works"])),
        table(rows, map(row_of_rows, document["rows"])),
    ]


def inference_table(document: dict[str, Any]) -> str:
    def cells(row: dict[str, Any]) -> list[str]:
        ours, theirs = row["seconds"], row["peer_seconds"]
        return [row["name"], f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{theirs / ours:.2f}"]

    return table("Work|µs|PyTorch, µs|Ratio", map(cells, document["rows"]))
