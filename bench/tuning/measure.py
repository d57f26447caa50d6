"""Measures how well vktune does its job. docs/search.md has the figures."""

import argparse
import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

Figures = dict[str, Any]

PRODUCTS = [
    "matmul f32 4096x4096x4096",
    "matmul f16 4096x4096x4096",
    "matmul f32 1024x768x3072",
]
UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}


def seconds_in(cell: str) -> float:
    number, unit = cell.split()
    return float(number) * UNITS[unit]


class Tuner:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.unfinished = 0  # The problems that the last run's budget cut short.

    def table(self, database: str, *arguments: str, shipped: bool = False) -> dict[str, list[str]]:
        """Runs vktune, and gives the cells of its table for each problem that has a time."""
        ran = subprocess.run(
            [self.program, *arguments, "--db", self.folder / database],
            env={**os.environ, "VKERN_SHIPPED": str(int(shipped))},
            capture_output=True,
            text=True,
            check=False,
        )
        sys.stderr.write(ran.stderr)
        ran.check_returncode()
        self.unfinished = sum(
            map(int, re.findall(r"(\d+) of \d+ problems? unfinished", ran.stderr))
        )
        rows = [re.split(r"  +", line) for line in ran.stdout.splitlines()[3:]]
        return {row[0]: row[1:] for row in rows if len(row) > 2}

    def speed_ups(self, database: str, problems: list[str]) -> dict[str, float]:
        """Of each winner over the fallback. They take turns, so a drifting clock cancels."""
        named = [f"--problem={problem}" for problem in problems]
        rows = self.table(database, "check", "--dry-run", *named) if problems else {}
        return {problem: seconds_in(row[2]) / seconds_in(row[1]) for problem, row in rows.items()}

    def compare(
        self, first: str, second: str, tables: list[dict[str, list[str]]]
    ) -> dict[str, float]:
        """The speed of the first database's winners, as a share of the second's."""
        shared = [p for p in tables[0] if p in tables[1]]
        differing = [p for p in shared if tables[0][p][-1] != tables[1][p][-1]]
        ours, theirs = self.speed_ups(first, differing), self.speed_ups(second, differing)
        return {p: round(ours[p] / theirs[p], 4) if p in differing else 1 for p in shared}


def plain(tuner: Tuner) -> Figures:
    """Two plain runs from nothing: how long each takes, and how their winners compare."""
    tables, durations, unfinished = [], [], []
    for database in ("first.db", "second.db"):
        start = time.monotonic()
        tables.append(tuner.table(database, "--gpu"))
        durations.append(round(time.monotonic() - start, 1))
        unfinished.append(tuner.unfinished)
    shares = tuner.compare("first.db", "second.db", tables)
    return {"seconds": durations, "unfinished": unfinished, "first_to_second": shares}


def exhaustive(tuner: Tuner) -> Figures:
    """The default search from nothing, against trying every variant."""
    named = [f"--problem={problem}" for problem in PRODUCTS]
    tables = [
        tuner.table(f"{way}.db", *named, "--strategy", way) for way in ("guided", "exhaustive")
    ]
    shares = tuner.compare("guided.db", "exhaustive.db", tables)
    return {
        problem: {
            "trials": [int(table[problem][3].split("/")[0]) for table in tables],
            "speed": share,
        }
        for problem, share in shares.items()
    }


def unseen(tuner: Tuner) -> Figures:
    """What an empty database gives on other shapes, as a share of what tuning then finds."""
    shares: dict[str, float] = {}
    for line in (Path(__file__).parent / "unseen.txt").read_text().splitlines():
        if not line.startswith("#"):
            # Each on its own, so that none borrows from another.
            row = tuner.table(f"unseen-{len(shares)}.db", f"--problem={line}", shipped=True)[line]
            shares[line] = round(seconds_in(row[1]) / seconds_in(row[0]), 4)
    return {"geometric_mean": round(statistics.geometric_mean(shares.values()), 4), "of": shares}


def opening(tuner: Tuner) -> Figures:
    """A program that only opens a device: with 100,000 measurements of 1000 problems, and none."""
    tuner.table("full.db", "--problem=matmul f32 64x64x64", "--trials=1")
    count = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with closing(sqlite3.connect(tuner.folder / "full.db")) as database, database:
        database.execute(
            f"{count} INSERT INTO winners SELECT device, problem || i, shader_hash, config,"
            " seconds, tuned_at FROM winners, n",
            (999,),
        )
        database.execute(
            f"{count} INSERT INTO measurements SELECT device, problem, shader_hash,"
            " json_set(config, '$.split_k', i + 1), 'right', seconds, 0, tuned_at FROM winners, n",
            (100,),
        )
    command = [str(tuner.program.with_name("vkbench")), "--dry-run", "--kernel=map", "--db"]
    times: dict[str, list[float]] = {"none.db": [], "full.db": []}
    for _ in range(15):
        for name, taken in times.items():
            start = time.monotonic()
            subprocess.run([*command, tuner.folder / name], capture_output=True, check=True)
            taken.append(time.monotonic() - start)
    return {name: round(statistics.median(taken), 4) for name, taken in times.items()}


MEASURES: dict[str, Callable[[Tuner], Figures]] = {
    measure.__name__: measure for measure in (plain, exhaustive, unseen, opening)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--vktune", type=Path, default=Path("build/vktune"))
    parser.add_argument("--json", type=Path, required=True, help="its other figures are kept")
    parser.add_argument("--keep", type=Path, help="an empty folder for the databases")
    options = parser.parse_args()
    figures = json.loads(options.json.read_text()) if options.json.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        tuner = Tuner(options.vktune, options.keep or Path(scratch))
        for name in options.measures:
            figures[name] = MEASURES[name](tuner)
            options.json.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
