"""The folders in which each release has left its fixtures."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
HEADERS = ROOT / "lib" / "include" / "vkern"


def releases():
    """The oldest first."""
    folders = (path.parent for path in HERE.glob("*/program.c"))
    return sorted(folders, key=lambda folder: tuple(map(int, folder.name.split("."))))


# For the commands, run in a folder that holds a release's stored files.
TEMPLATE = ("--template", "row_sums.json", "--spirv", "row_sums.spv")
BRIEFLY = ("--quick", "--max-time", "0.001")

# The commands that write JSON and measure little, by the file that a release has kept of each.
ANSWERS = {
    "accuracy.json": ("accuracy", "--range", "8", "8", "--problem", "map f32 1000 op=add"),
    "devices.json": ("devices", "--fft-shape", "8x8", *BRIEFLY),
    "compare.json": ("compare", "untuned.json", "tuned.json"),
    "runs.json": ("runs", "--runs", "runs.db"),
    "problems.json": ("--dry-run", "--workload", "workload.txt", *TEMPLATE),
}
