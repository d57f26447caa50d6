"""vkbench's table and JSON, and how the peers count the same problems."""

import csv
import json
import re
import signal
import subprocess
import sys

import pytest

from conftest import ROOT
from lacks import runnable, skip_without_memory
from support import sql

sys.path.insert(0, str(ROOT / "bench" / "peers"))
import array_cases
import problems
import sampling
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
    named = [f"--problem={problem}" for problem in runnable(BYTES_AND_FLOPS)]
    forms = "--json", "out.json", "--csv", "out.csv", "--markdown", "out.md"
    done = run("vkbench", "--db", "profiles.db", *named, *forms, "--quick", "--save", cwd=folder)
    return done.stdout, json.loads((folder / "out.json").read_text()), folder


def test_the_json(gpu, measured):
    _, document, folder = measured
    assert (document["format"], document["device"]["name"]) == (1, gpu.info().name.decode())
    rows = document["results"]
    assert [row["problem"] for row in rows] == runnable(BYTES_AND_FLOPS)
    for row in rows:
        moved, flops = BYTES_AND_FLOPS[row["problem"]]
        assert row["gbytes_per_s"] * row["seconds"] * 1e9 == pytest.approx(moved)
        assert row["gflops"] * row["seconds"] * 1e9 == pytest.approx(flops)
        assert row["fallback_seconds"] > 0
        # An f16 result is rounded to 11 bits, and may be several times a typical one.
        assert row["error"] < (4 * 2**-11 if " f16 " in row["problem"] else 1e-5)
    assert [row["source"] for row in rows] == ["user"] + ["fallback"] * (len(rows) - 1)
    assert rows[0]["config"] == json.loads(
        sql(folder / "profiles.db", "SELECT config FROM winners")[0][0]
    )
    assert rows[-1]["error"] > 0
    assert document["device"]["driver"] == gpu.info().driver.decode()
    assert document["settings"]["cache"] == ("warm" if document["device"]["software"] else "cold")
    stored = sql(folder / "profiles.db", "SELECT seconds FROM measurements")
    assert sorted(rows[0]["variant_seconds"]) == pytest.approx(sorted(s for (s,) in stored))


def test_each_row_has_its_share_of_the_tightest_ceiling(measured):
    ceilings = measured[1]["ceilings"]
    usual = {"copy", "upload", "download", "f32", "dispatch", "chained_call", "call_and_wait"}
    assert usual <= ceilings.keys()
    for row in measured[1]["results"]:
        units = "matrix_f16" if " f16 " in row["problem"] and "matrix_f16" in ceilings else "f32"
        shares = {
            "copy": row["gbytes_per_s"] / ceilings["copy"]["gbytes_per_s"],
            units: row["gflops"] / ceilings[units]["gflops"],
            "dispatch": ceilings["dispatch"]["seconds"] / row["seconds"],
        }
        assert row["ceiling"] == max(shares, key=shares.get)
        assert row["share_of_ceiling"] == pytest.approx(max(shares.values()))


def test_every_form_agrees_with_the_json(run, measured):
    text, document, folder = measured
    lines = csv.DictReader((folder / "out.csv").read_text().splitlines())
    for row, line in zip(document["results"], lines, strict=True):
        spread = f"{100 * row['spread']:.1f}%", row["samples"]
        share = f"{100 * row['share_of_ceiling']:.0f}%", row["ceiling"]
        speed_up = f"{row['fallback_seconds'] / row['seconds']:.2f}x"
        pattern = " .*".join(map(str, (row["problem"], *spread, *share, speed_up, row["source"])))
        assert re.search(pattern, text)
        assert re.search(rf"\| {pattern} \|", (folder / "out.md").read_text())
        assert (line["problem"], int(line["samples"])) == (row["problem"], row["samples"])
        assert float(line["gflops"]) == pytest.approx(row["gflops"])
    saved = run("vkbench", "show", "run:last", "--db", folder / "profiles.db").stdout
    assert saved.split() == text.split()


@pytest.mark.slow
def test_a_full_run_compares_with_the_hosts_cpu(run, gpu, tmp_path):
    skip_without_memory(gpu, 4096)
    done = run("vkbench", "--problem=map f32 9 op=add", "--max-time=0", "--json", tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text())["host_add"]["elements"] == 10**8
    assert re.search(r"a \+ b on 10\^8 floats: .* on the host's CPU", done.stdout)


def test_a_sweep_is_recorded(run):
    repeating = "map f32 N op=copy N=8..32,8", "map f32 16 op=copy", "map f32 N op=copy N=32"
    named = [f"--problem={text}" for text in repeating]
    done = run("vkbench", *named, "--rows-only", "--max-time=0", "--label=x", "--json=-")
    document = json.loads(done.stdout)
    points = [{"n": n, "problem": f"map f32 {n} op=copy"} for n in (8, 16, 32)]
    assert document["sweeps"] == [{"pattern": "map f32 N op=copy", "points": points}]
    assert [row["samples"] for row in document["results"]] == [3, 3, 3]
    assert (document["label"], document["settings"]["max_seconds"]) == ("x", 0)


def test_what_is_wrong_gets_no_figure(run, faulty):
    named = "--problem=map f32 9 op=add", "--rows-only", "--json=-"
    document = json.loads(run("vkbench", *named, env=faulty(IDLE=1, PACE=1), status=1).stdout)
    assert (document["results"], document["ceilings"]) == ([], {})
    subjects = [failure["subject"] for failure in document["failures"]]
    assert subjects == ["copy", "f32", "dispatch", "map f32 9 op=add"]


def test_an_interrupted_run_keeps_its_rows(build, tmp_path):
    named = "--problem=map f32 N op=copy N=1..2000+1", "--rows-only", "--json", tmp_path / "out"
    with subprocess.Popen(
        [build / "vkbench", *named], stdout=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stdout if line.startswith("map f32 1 "))
        process.send_signal(signal.SIGINT)
        process.communicate()
    document = json.loads((tmp_path / "out").read_text())
    assert process.returncode == 1
    assert 0 < len(document["results"]) < 2000
    assert "interrupted" in document["failures"][0]["reason"]


def test_a_dry_run_writes_no_file(run, tmp_path):
    named = [f"--problem={problem}" for problem in BYTES_AND_FLOPS]
    done = run(
        "vkbench", *named, "--dry-run", "--json=-", "--csv=a", "--save", "--runs=b", cwd=tmp_path
    )
    listed = json.loads(done.stdout)["problems"]
    assert {p["problem"]: (p["bytes"], p["flops"]) for p in listed} == BYTES_AND_FLOPS
    assert not list(tmp_path.iterdir())


def test_the_peers_sample_by_the_same_rule():
    assert sampling.figure_of([9, 2, 4, 1000, 1, 5]) == (4.5, pytest.approx(5.5 / 4.5), 6, False)
    flat = sampling.figure_of([1] * 11)
    assert [sampling.is_settled(flat, earlier) for earlier in (1.01, 0.9)] == [True, False]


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
    awkward = runnable(awkward)
    named = [f"--problem={problem}" for problem in awkward]
    done = run(
        "vkbench", *named, "--json", "-", "--rows-only", "--quick", "--db", tmp_path / "none.db"
    )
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


def stored(name):
    return json.loads((ROOT / "results" / f"{name}.json").read_text())


def test_the_stored_results_cover_the_benchmarks(build):
    workloads = sorted((ROOT / "bench" / "workloads").glob("*.txt"))
    every = problems.read_workload(build / "vkbench", [f"--workload={path}" for path in workloads])
    for name in ("h200/vkern", "h200/peers"):
        assert sorted(row["problem"] for row in stored(name)["results"]) == sorted(every)

    transforms = table.problems_in(ROOT / "bench" / "workloads" / "fft.txt")
    assert [row["problem"] for row in stored("fft/h200")["results"]] == transforms

    document = stored("python/h200")
    cases = array_cases.FUNCTIONS + array_cases.LARGE + array_cases.TRANSFERS
    sources = [row["source"] for part in ("functions", "large", "small") for row in document[part]]
    assert sources == [case.source for case in cases] + array_cases.SMALL
