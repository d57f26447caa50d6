"""What arrays.py times, as source that both libraries run, and the table of its result."""

from dataclasses import dataclass
from typing import Any

from table import markdown


@dataclass(frozen=True)
class Case:
    """`arrays_moved` counts the bytes that must be read and written, in arrays of f32."""

    source: str
    arrays_moved: float
    compiles: bool = False


def calls(names: str, arguments: str) -> list[Case]:
    return [Case(f"{name}({arguments})", arguments.count(",") + 2) for name in names.split()]


# a and b are uniform in [0, 1), x is normal with a deviation of 3, u is uniform in [-1, 1), and p
# in [1, 11). All are square.
FUNCTIONS = [
    *calls("add subtract multiply divide floor_divide remainder copysign nextafter", "x, u"),
    *calls("minimum maximum atan2 logaddexp hypot", "x, u"),
    *calls("pow", "p, u"),
    *calls("clip", "x, u, p"),
    *calls("negative square reciprocal abs sign floor ceil trunc round", "x"),
    *calls("sin cos tan atan sinh cosh tanh asinh exp exp2 expm1 erf", "x"),
    *calls("asin acos atanh", "u"),
    *calls("acosh log log2 log10 log1p sqrt rsqrt", "p"),
    Case("a < b", 2.25),
    Case("where(chosen, a, b)", 3.25),
]

LARGE = [
    Case("a + row", 2),
    Case("a + column", 2),
    Case("row + column", 1),
    Case("a.reshape(64, 64, 256, -1) + channels", 2),
    Case("a.reshape(64, -1) + b.reshape(64, -1)[0]", 2 + 1 / 64),
    Case("copy(a.T)", 2),
    Case("copy(a[1:, 3:].T)", 2),
    Case("copy(a.reshape(-1, 8).T)", 2),
    Case("a.T + b", 3),
    Case("maximum(exp(a*b + a) - sqrt(b), b)", 3, compiles=True),
    Case("sum((abs(F) - amp)**2 * mask)", 1 + 1 / 2 + 1 / 8),
    Case("sum((abs(F) - amp)**2 * weights)", 2),
    Case("take(a, rows, axis=0)", 2),
    Case("take(a.reshape(-1, 256), short_rows, axis=0)", 2),
    Case("cumsum(a, axis=0)", 2),
    Case("cumsum(a, axis=1)", 2),
    Case("cumsum(a.reshape(-1), axis=0)", 2),
    Case("cumprod(near_one, axis=0)", 2),
    Case("cumprod(near_one, axis=1)", 2),
    Case("sort(x.reshape(-1))", 2),
    Case("sort(x)", 2),
    Case("argsort(x.reshape(-1), stable=True)", 3),
]

TRANSFERS = [Case("upload(host)", 1), Case("download(a)", 1)]

# Statements on arrays of 16 by 16. A result that is dropped would never be computed.
SMALL = ["y += b", "add(a, b, out=y)", "kept[i % 1024] = a + b", "y = y + b", "sum(a)", "a @ b"]


def rate_row(row: dict[str, Any], copy: float) -> list[str]:
    rate = row["bytes"] / row["seconds"] / 1e9
    return [f"{rate:.0f}", f"{rate / copy:.2f}", f"{row['peer_seconds'] / row['seconds']:.2f}"]


def tables(document: dict[str, Any]) -> list[str]:
    """The larger work, the functions, and the small calls."""
    copy = document["copy_gbytes_per_s"]
    large = [markdown("From Python", "ms", "Gbytes/s", "Of copy", "Ratio"), "|---|--:|--:|--:|--:|"]
    for row in document["large"]:
        large.append(
            markdown(f"`{row['source']}`", f"{row['seconds'] * 1e3:.2f}", *rate_row(row, copy))
        )
        if "compiled_seconds" in row:
            ratio = row["compiled_seconds"] / row["seconds"]
            large.append(markdown("the same, beside torch.compile", "", "", "", f"{ratio:.2f}"))

    cells = [[f"`{row['source']}`", *rate_row(row, copy)[1:]] for row in document["functions"]]
    cells += [["", "", ""]] * (-len(cells) % 3)
    third = len(cells) // 3
    functions = [markdown(*["Function", "Of copy", "Ratio"] * 3), "|---|--:|--:" * 3 + "|"]
    functions += [markdown(*(c for three in cells[i::third] for c in three)) for i in range(third)]

    small = [markdown("Small call", "µs", "PyTorch, µs", "Share of its time"), "|---|--:|--:|--:|"]
    for row in document["small"]:
        ours, theirs = row["seconds"] * 1e6, row["peer_seconds"] * 1e6
        figures = f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"
        small.append(markdown(f"`{row['source']}`", *figures))
    return ["\n".join(lines) for lines in (large, functions, small)]
