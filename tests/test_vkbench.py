"""vkbench's table and JSON, and how the peers count the same problems."""

import json
import re
import subprocess
import sys

import pytest

from conftest import ROOT
from support import sql

sys.path.insert(0, str(ROOT / "bench" / "peers"))
import array_cases
import problems
import table

BYTES_AND_FLOPS = {
    "map f32 4096 op=add": (3 * 4 * 4096, 4096),
    "reduce f32 100x30 op=argmax axis=0": (4 * 3000 + 8 * 30, 3000),
    "random f32 1000 gen=philox dist=normal": (4000, 0),
    "matmul f16 20x30x40 bias=n activation=relu": (2 * (800 + 1200 + 600 + 30), 2 * 24000),
    "fft f32 3x4x8 ndim=2 kind=r2c": (4 * 96 + 3 * 8 * 60, 2.5 * 96 * 5),
    "matmul f32 20x30x40 trans=tn batch=2": (2 * 4 * (800 + 1200 + 600), 2 * 2 * 24000),
}


@pytest.fixture(scope="module")
def measured(run, tuned_once, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    (folder / "profiles.db").write_bytes(tuned_once)
    named = [f"--problem={problem}" for problem in BYTES_AND_FLOPS]
    done = run("vkbench", "--db", "profiles.db", *named, "--json", "out.json", cwd=folder)
    return done.stdout, json.loads((folder / "out.json").read_text()), folder


def test_the_json(gpu, measured):
    _, document, folder = measured
    assert (document["format"], document["device"]["name"]) == (1, gpu.info().name.decode())
    rows = document["results"]
    assert [row["problem"] for row in rows] == list(BYTES_AND_FLOPS)
    for row, (moved, flops) in zip(rows, BYTES_AND_FLOPS.values(), strict=True):
        assert row["gbytes_per_s"] * row["seconds"] * 1e9 == pytest.approx(moved)
        assert row["gflops"] * row["seconds"] * 1e9 == pytest.approx(flops)
        assert row["fallback_seconds"] > 0
        # An f16 result is rounded to 11 bits, and may be several times a typical one.
        assert row["error"] < (4 * 2**-11 if " f16 " in row["problem"] else 1e-5)
    assert [row["source"] for row in rows] == ["user"] + ["fallback"] * 5
    assert rows[0]["config"] == json.loads(
        sql(folder / "profiles.db", "SELECT config FROM winners")[0][0]
    )
    assert rows[-1]["error"] > 0
    assert document["host_add"]["elements"] == 10**8
    assert document["latency"].keys() == {"chained_call_seconds", "call_and_wait_seconds"}


def test_the_table_agrees_with_the_json(measured):
    text, document, _ = measured
    assert re.search(r"time +Gbytes/s +Gflop/s +of copy +speed-up +error +source", text)
    for row in document["results"]:
        share = 100 * row["gbytes_per_s"] / document["copy_gbytes_per_s"]
        speed_up = row["fallback_seconds"] / row["seconds"]
        assert re.search(
            rf"{row['problem']} .* {share:.0f}% +{speed_up:.2f}x .* {row['source']}", text
        )
    assert re.search(r"a \+ b on 10\^8 floats: .* on the host's CPU", text)


def test_json_on_standard_output_stands_alone(run, tmp_path):
    awkward = [
        "map f32 5x7 op=add(add(a,b),add(c,s0)) strides=1,5/0,1/-7,-1/8,1",
        "map i64 33 op=fill align=8",
        "reduce f32 9x5x70000 op=prod axis=0,2 align=4",
        "random f32 4099 gen=xoshiro128pp dist=normal lanes=3",
        "matmul f32 5x6x7 batch=2 accumulate=yes strides=0,9/-48,6/40,8",
        "matmul bf16 5x6x7 batch=2x3 accumulate=yes bias=m activation=gelu "
        "strides=0,40,-7/42,0,6/99,31,6 align=2",
        "matmul f64 5x6x7 align=8",
        "map f16 5x7 op=copy strides=1,5/9,1 align=16/2",
        "map f64 9 op=copy",
        "fft f32 4x3x6 axis=0,2 kind=c2r half=0 strides=-19,6,1/36,12,2 align=4",
        "fft f64 3x5 ndim=2 kind=dst3",
    ]
    named = [f"--problem={problem}" for problem in awkward]
    done = run("vkbench", *named, "--json", "-", "--rows-only", "--db", tmp_path / "none.db")
    assert [row["problem"] for row in json.loads(done.stdout)["results"]] == awkward
    assert "running on fallbacks" in done.stderr


def test_json_sent_to_a_log_is_added_to_it(build, tmp_path):
    log = tmp_path / "job.log"
    log.write_text("earlier lines\n")
    command = [build / "vkbench", "--problem=map f32 9 op=add", "--rows-only", "--json=/dev/stdout"]
    with log.open("a") as output:
        subprocess.run(command, stdout=output, check=True)
    assert re.match(r'earlier lines\n.*Gbytes/s.*"results"', log.read_text(), re.DOTALL)


def test_a_json_file_that_cannot_be_written_fails_before_measuring(run, tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "out.json"):
        done = run("vkbench", "--json", path, status=1)
        assert f"cannot write {path}" in done.stderr
        assert not done.stdout


def test_the_peers_count_bytes_and_flops_alike(build):
    named = [f"--problem={problem.upper()}" for problem in BYTES_AND_FLOPS]
    parsed = map(problems.parse, problems.read_workload(build / "vkbench", named))
    assert {p.text: (p.bytes_moved, p.flops) for p in parsed} == BYTES_AND_FLOPS
    with pytest.raises(problems.NoPeerError, match="align"):
        problems.parse("map f32 8 op=add align=4")


def test_the_docs_show_the_stored_results():
    page = (ROOT / "docs" / "benchmarks.md").read_text()
    workloads = sorted(path.stem for path in (ROOT / "bench" / "workloads").glob("*.txt"))
    assert workloads == sorted(folder.name for folder in (ROOT / "results" / "h100").iterdir())
    for workload in workloads:
        folder = ROOT / "results" / "h100" / workload
        ours, theirs = (json.loads((folder / f"{n}.json").read_text()) for n in ("vkern", "peers"))
        assert "\n".join(table.table(ours, theirs)) in page


def test_the_docs_show_the_stored_results_from_python():
    document = json.loads((ROOT / "results" / "python" / "h100.json").read_text())
    cases = array_cases.FUNCTIONS + array_cases.LARGE + array_cases.TRANSFERS
    sources = [row["source"] for part in ("functions", "large", "small") for row in document[part]]
    assert sources == [case.source for case in cases] + array_cases.SMALL
    for stored in array_cases.tables(document):
        assert stored in (ROOT / "docs" / "benchmarks.md").read_text()


def test_the_docs_show_the_stored_plans():
    document = json.loads((ROOT / "results" / "fft" / "h100.json").read_text())
    speeds = json.loads((ROOT / "results" / "h100" / "fft" / "vkern.json").read_text())
    assert [row["problem"] for row in document["results"]] == [
        row["problem"] for row in speeds["results"]
    ]
    assert "\n".join(table.plan_table(document)) in (ROOT / "docs" / "benchmarks.md").read_text()


def test_the_docs_hold_the_readmes_figures():
    speed = (ROOT / "README.md").read_text().split("## Speed")[1].split("\n## ")[0]
    rows = {line for line in speed.splitlines() if line.startswith("|")}
    assert len(rows) > 10
    assert rows <= set((ROOT / "docs" / "benchmarks.md").read_text().splitlines())
