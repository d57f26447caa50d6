"""Prints how CPU time and peak memory grow with each input's size, as docs/limits.md has it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# For each function of cases.py: what it does, and a usual count.
CASES = {
    "workload": ("read a workload: problems", 1000),
    "profile_import": ("`vktune import`: winners, and as many measurements", 1000),
    "profile_export": ("`vktune export`: the same", 1000),
    "profile_merge": ("`vktune merge`: the same", 1000),
    "opening": ("open a device and make one call: winners", 1000),
    "selecting": ("the same, with a call for each winner", 100),
    "compare": ("`vkbench compare`: rows in each of two runs", 1000),
    "report": ("`vkbench report`, without gnuplot: the same", 1000),
    "tensors": ("save, load and restore: tensors", 300),
    "lazies": ("a chain of calls: steps", 1000),
    "tape": ("a tape and its gradient: products with a random draw", 300),
    "arrays": ("live arrays, freed in random order and replaced", 3000),
    "graph": ("load an ONNX graph and run it twice: nodes", 300),
    "host_graph": ("the same in a type that stays on the host", 300),
}
FACTORS = (1, 10, 100)


def measure(build: Path, name: str, count: int) -> tuple[float, int]:
    """A child's peak counts its parent's too, which is why this process imports so little."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PATH": f"{build}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(build / "python"),
            "VKERN_DB": f"{folder}/none.db",
            "VKERN_CACHE": "off",
            "GNUPLOT": f"{folder}/none",
        }
        case = [sys.executable, str(Path(__file__).resolve().with_name("cases.py"))]
        found = json.loads(
            subprocess.check_output([*case, name, str(count)], cwd=folder, env=environment)
        )
        if "command" not in found:
            return found["seconds"], found["bytes"]
        log = Path(folder, "log")
        with log.open("w") as sink:
            child = subprocess.Popen(
                found["command"], cwd=folder, env=environment, stdout=sink, stderr=sink
            )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            sys.exit(f"{name} failed: {log.read_text()[-1000:]}")
        return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"))
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    options = parser.parse_args()
    if unknown := set(options.names) - CASES.keys():
        parser.error(f"unknown cases {sorted(unknown)}")
    print("| Work | Usual count | ms | at 10x | at 100x | MiB | at 10x | at 100x |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in options.names or CASES:
        title, usual = CASES[name]
        figures = [measure(options.build_dir.resolve(), name, usual * each) for each in FACTORS]
        times = (f"{1000 * seconds:.0f}" for seconds, _ in figures)
        peaks = (f"{peak / 2**20:.0f}" for _, peak in figures)
        print("|", " | ".join((title, str(usual), *times, *peaks)), "|", flush=True)


if __name__ == "__main__":
    main()
