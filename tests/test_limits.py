"""The limits of docs/limits.md on what the commands read: taken up to each, and named past it."""

import json
import struct

import pytest

from kernels import axpy_parameters

MIB = 1 << 20


def lines(pattern, count):
    return "".join(pattern.format(i + 1) + "\n" for i in range(count))


def run_of(rows, **more):
    results = [{"problem": str(i), "seconds": 1} for i in range(rows)]
    return json.dumps({"format": 1, "results": results, **more})


def nested_run(depth):
    return run_of(1, extra="*").replace('"*"', "[" * (depth - 1) + "]" * (depth - 1))


WORKLOAD = ("vkbench", "--dry-run", "--workload")
SHOW = ("vkbench", "show")
REPLAY = ("vktune", "--replay")

# The command, the file with so many of something, the limit, and the words past it.
COUNTS = {
    "characters": (WORKLOAD, lambda n: "sort f32 " + "8".zfill(n - 9), 1535, "at most 1535"),
    "axes": (WORKLOAD, lambda n: "map f32 2" + "x1" * (n - 1) + " op=neg", 8, "more than 8 axes"),
    "calls": (WORKLOAD, lambda n: f"map f32 8 op={'f32(' * n}a{')' * n}", 64, "deeper than 64"),
    "steps": (WORKLOAD, lambda n: f"map f32 8 op={'sin(' * n}a{')' * n}", 32, "at most 32 steps"),
    "sizes": (WORKLOAD, lambda n: f"sort f32 N N=1..{n}+1", 2048, "limit is 2048 sizes"),
    "sweeps": (WORKLOAD, lambda n: lines("sort f32 {}xN N=8", n), 256, "limit is 256 sweeps"),
    "problems": (WORKLOAD, lambda n: lines("sort f32 {}x8", n), 10**5, "is 100000 problems"),
    "rows": (SHOW, run_of, 10**5, "limit is 100000 rows"),
    "nesting": (SHOW, nested_run, 1000, "deeper than the limit of 1000"),
    "columns": (REPLAY, lambda n: "a," * n + "time\n" + lines("{0}," * n + "{0}", 2), 64, "to 64"),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow) if COUNTS[n][2] > 10**4 else n for n in COUNTS],
)
def test_counts(run, tmp_path, name):
    command, make, limit, words = COUNTS[name]
    path = tmp_path / "input"
    path.write_text(make(limit))
    run(*command, path)
    path.write_text(make(limit + 1))
    assert words in run(*command, path, status=1 if command is SHOW else 2).stderr


@pytest.mark.slow
def test_rows_of_a_measured_space(run, tmp_path):
    path = tmp_path / "space.csv"
    path.write_text("a,time\n" + "1,1\n" * (10**6 + 1))
    assert "line 1000002: the limit is 1000000" in run(*REPLAY, path, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "limit", "words", "status"),
    [
        (WORKLOAD, 16 * MIB, "16.00 MiB", 2),
        (("vkbench", "--dry-run", "--template"), MIB // 4, "256.00 KiB", 2),
        (SHOW, 128 * MIB, "128.00 MiB", 1),
        (REPLAY, 256 * MIB, "256.00 MiB", 2),
        (("vktune", "import"), 256 * MIB, "256.00 MiB", 1),
    ],
)
def test_sizes_of_files(run, tmp_path, command, limit, words, status):
    path = tmp_path / "input"
    with path.open("wb") as file:
        file.truncate(limit + 1)
    assert f"larger than the limit of {words}" in run(*command, path, status=status).stderr


def parameters(count, values):
    more = [{"name": f"p{i}", "values": list(range(values)), "default": 0} for i in range(count)]
    return {"parameters": axpy_parameters() + more}


def reference(formula):
    return {"reference": f"y[i] ={formula}"}


def loops(count):
    return reference("".join(f"sum(k{i}, 0, 1, " for i in range(count)) + "1" + ")" * count)


def with_length(formula):
    shapes = (("x", [formula], "read"), ("y", ["n"], "read_write"))
    return {
        "buffers": [{"name": n, "type": "f32", "shape": s, "access": a} for n, s, a in shapes],
        "problems": [8],
    }


DESCRIPTIONS = {
    "name": (lambda n: {"name": "a" * n}, 24, "up to 24"),
    "parameters": (lambda n: parameters(n - 2, 1), 26, "from 1 to 26"),
    "values": (lambda n: parameters(1, n), 64, "from 1 to 64"),
    "combinations": (lambda n: parameters(n, 10), 6, "the limit is 1000000"),
    "constraints": (lambda n: {"constraints": ["1"] * n}, 32, "from 0 to 32"),
    "problems": (lambda n: {"problems": list(range(1, n + 1))}, 32, "from 0 to 32"),
    "characters": (lambda n: reference("1".rjust(n, "0")), 4096, "at most 4096 characters"),
    "nesting": (lambda n: reference("(" * (n - 1) + "1" + ")" * (n - 1)), 48, "deeper than 48"),
    "chain": (lambda n: reference("1" + "+1" * n), 512, "more than 512 operations"),
    "names": (lambda n: parameters(22, 1) | loops(n - 33), 80, "the limit is 80 names"),
    "turns": (lambda n: with_length(f"sum(k, 0, {n}, 1)"), 4096, "at most 4096 turns"),
    "steps": (lambda n: reference(f"sum(k, 0, {n - 3}, 1)"), 2**31, "the limit is 2.15e+09"),
}


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_descriptions(run, template, name):
    make, limit, words = DESCRIPTIONS[name]
    run("vkbench", "--dry-run", *template("axpy", **make(limit)).options)
    options = template("axpy", **make(limit + 1)).options
    assert words in run("vkbench", "--dry-run", *options, status=2).stderr


def test_shaders(run, template, tmp_path):
    axpy, path = template("axpy"), tmp_path / "shader.spv"
    words = axpy.spirv.read_bytes()
    spec_id = struct.pack("<4I", 4 << 16 | 71, 1, 1, 0)
    path.write_bytes(words[:20] + spec_id * 200_000 + words[20:])
    command = ("vkbench", "--dry-run", "--template", axpy.path, "--spirv", path)
    assert "at most 128 specialization constants" in run(*command, status=2).stderr
    with path.open("wb") as file:
        file.truncate(64 * MIB + 1)
    assert "limit of 64.00 MiB" in run(*command, status=2).stderr


def test_kernels(run, template):
    options = []
    for number in range(64):
        axpy = template("axpy", name=f"k{number}")
        path = axpy.path.rename(axpy.path.with_stem(f"k{number}"))
        options += ["--template", path, "--spirv", axpy.spirv]
    assert "limit is 64 kernels" in run("vkbench", "--dry-run", *options, status=2).stderr
