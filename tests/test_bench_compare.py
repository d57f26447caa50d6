"""vkbench compare, show and runs."""

import csv
import io
import json
import statistics
from concurrent.futures import ThreadPoolExecutor

import pytest

from runs import AWKWARD, row, write_run
from support import sql


@pytest.fixture
def compare(run):
    return lambda *words, **options: json.loads(
        run("vkbench", "compare", *words, "--json=-", **options).stdout
    )


def test_ratios_are_to_the_first_file(run, compare, tmp_path, rng):
    problems = [f"map f32 {n} op=add" for n in range(1, 30)]
    times = [dict(zip(problems, rng.uniform(1, 2, 29), strict=True)) for _ in range(3)]
    paths = [
        write_run(tmp_path / f"{i}.json", dict(sorted(t.items(), reverse=i > 0)))
        for i, t in enumerate(times)
    ]
    found = compare(*paths)
    text = run("vkbench", "compare", *paths).stdout
    for path, taken, summary in zip(paths[1:], times[1:], found["runs"], strict=True):
        expected = {problem: times[0][problem] / taken[problem] for problem in problems}
        ratios = {r["problem"]: r["ratio"] for r in found["rows"] if r["run"] == str(path)}
        assert ratios == pytest.approx(expected)
        mean = statistics.geometric_mean(expected.values())
        assert summary["geometric_mean"] == pytest.approx(mean)
        assert summary["faster"] == sum(ratio > 1.03 for ratio in expected.values())
        assert f"The geometric mean of the ratios is {mean:.3f}" in text
        assert summary["differences"] == []


def test_only_what_exceeds_the_noise_counts(compare, tmp_path):
    cases = {"near": (1.02, 0), "slower": (1.05, 0.01), "noisy": (1.2, 0.15), "faster": (0.7, 0.1)}
    base = write_run(tmp_path / "a", [row(name, 1, spread=s) for name, (_, s) in cases.items()])
    new = write_run(tmp_path / "b", [row(name, t, spread=s) for name, (t, s) in cases.items()])
    verdicts = [r["verdict"] for r in compare(base, new)["rows"]]
    assert verdicts == ["same", "slower", "same", "faster"]
    assert compare(base, new, "--threshold", "1%")["rows"][0]["verdict"] == "slower"


def test_what_else_differs_is_flagged(run, compare, tmp_path):
    base = write_run(
        tmp_path / "a",
        [
            row("gone", 1),
            row("tuned", 1),
            row("edited", 1, shader_hash="1"),
            row("kept", 1, config={"a": 1, "b": 2}),
        ],
        settings={"cache": "cold", "quick": False},
        ceilings={"copy": {"gbytes_per_s": 100}, "f32": {"gflops": 100}},
    )
    new = write_run(
        tmp_path / "b",
        [
            row("tuned", 1, source="user", config={"a": 2}),
            row("edited", 1, shader_hash="2", steady_clock=False),
            row("kept", 1, config={"b": 2, "a": 1}),
            row("new", 1),
        ],
        version="0.2.0",
        device={"name": "Card", "driver": "2"},
        settings={"cache": "warm", "quick": False, "later": 3},
        ceilings={"copy": {"gbytes_per_s": 80}, "f32": {"gflops": 101}},
    )
    found = compare(base, new)
    assert {r["problem"]: r.get("notes", r["verdict"]) for r in found["rows"]} == {
        "gone": "missing",
        "tuned": "other tuning (fallback to user)",
        "edited": "other shaders, unsteady clock",
        "kept": "",
        "new": "added",
    }
    assert {d["field"]: (d["base"], d["run"]) for d in found["runs"][0]["differences"]} == {
        "version": ("0.1.0", "0.2.0"),
        "device.driver": (None, "2"),
        "settings.cache": ("cold", "warm"),
        "settings.later": (None, 3),
        "ceilings.copy.gbytes_per_s": (100, 80),
    }
    text = run("vkbench", "compare", base, new).stdout
    assert all(part in text for part in ("missing from this run: 1", "settings.cache", "0.2.0"))


def test_failing_below_a_ratio(run, tmp_path):
    base = write_run(tmp_path / "a", {"x": 1, "y": 1})
    new = write_run(tmp_path / "b", {"x": 0.1, "y": 1.25, "z": 9})
    run("vkbench", "compare", base, new)
    run("vkbench", "compare", base, new, "--fail-below", 0.8)
    done = run("vkbench", "compare", base, base, new, "--fail-below", 0.81, status=1)
    assert "y runs at 0.800 of the base" in done.stderr
    for rows in ({"x": 1}, {}):
        short = write_run(tmp_path / "c", rows)
        done = run("vkbench", "compare", base, short, "--fail-below", 0.1, status=1)
        assert "y is missing" in done.stderr
    wrong = write_run(tmp_path / "d", {"x": 1, "y": 1}, failures=[{"reason": "z is wrong"}])
    done = run("vkbench", "compare", base, wrong, "--fail-below", 0.1, status=1)
    assert "Failed in this run: z is wrong" in done.stdout
    assert "Failed in the base" in run("vkbench", "compare", wrong, base, "--fail-below=1").stdout
    assert "no timings" in run("vkbench", "compare", short, base, status=1).stderr


def test_a_kernel_that_was_slowed_is_caught(run, compare, template, faulty, tmp_path):
    """The timestamps are pretended, so the figures are exact on any machine."""
    named = [
        *template("axpy").options,
        "--problem=user.axpy f32 999",
        "--problem=map f32 9 op=copy",
    ]
    named += ["--rows-only", "--quick", "--cache=warm"]
    run("vkbench", *named, "--json", tmp_path / "a", env=faulty(PACE=1))
    own, _ = json.loads((tmp_path / "a").read_text())["results"]
    assert (own["seconds"], own["spread"], own["steady"]) == (pytest.approx(0.01), 0, True)
    constants = ",".join(map(str, own["config"].values()))
    run("vkbench", *named, "--json", tmp_path / "b", env=faulty(PACE=1, SLOW=constants))
    rows = compare(tmp_path / "a", tmp_path / "b", "--fail-below=0.95", status=1)["rows"]
    assert [(round(r["ratio"], 3), r["verdict"]) for r in rows] == [(0.8, "slower"), (1, "same")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends too soon"),
        ("[" * 5000, "nests deeper than the limit of 1000"),
        ("[1]", "no run of vkbench"),
        ('{"format": 2, "results": []}', "newer than this vkern"),
        ('{"format": 1, "results": 3}', '"results" must be a list'),
        ('{"format": 1, "results": [{"seconds": 1}]}', 'results[0]: "problem" is missing'),
        ('{"format": 1, "results": [{"problem": "x"}]}', '"seconds" is missing'),
        *(
            (json.dumps({"format": 1, "results": rows}), cause)
            for rows, cause in [
                ([row("x", 1), row("y", -1)], 'results[1]: "seconds" must be a number'),
                ([row("x", 1, spread="1")], '"spread" must be a number'),
                ([row("x", 1), row("x", 2)], '"x" has an earlier row'),
            ]
        ),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_explained(run, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    done = run(
        "vkbench",
        "compare",
        write_run(tmp_path / "a", {"x": 1}),
        "bad.json",
        status=1,
        cwd=tmp_path,
    )
    assert "bad.json" in done.stderr
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["compare", "a"], "at least two runs"),
        (["compare", "a", "a", "--fail-below", "0,9"], "takes a number"),
        (["compare", "a", "a", "--quick"], "--quick does not go with compare"),
        (["compare", "a", "a", "--csv", "./a"], "would overwrite"),
        (["compare", *["a"] * 65], "limit"),
        (["show", "a", "--csv=-", "--json=-"], "both write to"),
        (["show", "a", "--label=12"], "neither a whole number"),
        (["report", "a"], "needs --output"),
        (["report", "a", "--output=a"], "would overwrite"),
        (["--db=a", "--json=a"], "would overwrite"),
        (["show", "a", "--json=new", "--csv=./new"], "both write to"),
        (["--workload=w", "--csv=w"], "would overwrite"),
        (["--cache=hot"], "cold or warm"),
        (["--max-time=nan"], "takes a number"),
    ],
    ids=lambda words: " ".join(words)[:30] if isinstance(words, list) else "",
)
def test_wrong_usage_changes_nothing(run, tmp_path, words, cause):
    before = write_run(tmp_path / "a", {"x": 1}).read_bytes()
    (tmp_path / "w").write_text("map f32 8 op=copy")
    assert cause in run("vkbench", *words, status=2, cwd=tmp_path).stderr
    assert (tmp_path / "a").read_bytes() == before


def test_names_stay_text(run, tmp_path):
    rows = [row("=1+1", 0.5, source=AWKWARD), row("a,b\n\x1b[2J", 2)]
    path = write_run(tmp_path / "a", rows, device={"name": AWKWARD})
    first, second = csv.DictReader(io.StringIO(run("vkbench", "show", path, "--csv=-").stdout))
    assert (first["problem"], first["device_name"], first["seconds"]) == ("'=1+1", AWKWARD, "0.5")
    assert (second["problem"], json.loads(second["config"])) == ("a,b??[2J", {"a": 1})
    assert "\x1b" not in run("vkbench", "show", path).stdout
    lines = run("vkbench", "show", path, "--markdown=-").stdout.splitlines()
    table = [line.replace("\\\\", "").replace("\\|", "") for line in lines if line.startswith("|")]
    assert [line.count("|") for line in table] == [13] * 4
    assert "\\`touch ran\\` @x %s%n \\<script\\>\\&" in lines[0]


def test_saved_runs_come_back_whole(run, compare, tmp_path):
    where = "--runs", tmp_path / "new" / "runs.db"
    old = write_run(
        tmp_path / "old", {"x": 1 / 3}, device={"name": "'); DROP TABLE runs; --"}, later=[1]
    )
    new = write_run(tmp_path / "new.json", {"x": 1 / 6})
    assert "no runs" in run("vkbench", "runs", *where).stderr
    assert "saved as run:2" in run("vkbench", "compare", old, new, "--save", *where).stderr
    assert "saved as run:1" in run("vkbench", "show", old, "--save", *where).stderr
    run("vkbench", "show", old, "--save", "--label", AWKWARD, *where)
    listed = json.loads(run("vkbench", "runs", "--json=-", *where).stdout)["runs"]
    assert [(r["id"], r["label"]) for r in listed] == [(1, ""), (2, ""), (3, AWKWARD)]
    shown = run("vkbench", "show", "run:1", "--json=-", *where).stdout
    assert json.loads(shown) == json.loads(old.read_text())
    rows = compare("run:2", f"run:{AWKWARD}", "run:last", new, *where)["rows"]
    assert [r["ratio"] for r in rows] == [0.5, 0.5, 1]
    assert 'no run "9"' in run("vkbench", "show", "run:9", *where, status=1).stderr


def test_many_save_at_once(run, tmp_path):
    paths = [write_run(tmp_path / f"{i}.json", {"x": i}) for i in range(1, 7)]
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda p: run("vkbench", "show", p, "--save", "--db", tmp_path / "p.db"), paths
            )
        )
    query = "SELECT json_extract(document, '$.results[0].seconds') FROM runs ORDER BY 1"
    assert sql(tmp_path / "runs.db", query) == [(i,) for i in range(1, 7)]


def test_another_database_is_left_alone(run, database, tmp_path):
    newer, text = tmp_path / "newer.db", tmp_path / "text.db"
    run("vkbench", "show", write_run(tmp_path / "a", {"x": 1}), "--save", "--runs", newer)
    sql(newer, "PRAGMA user_version = 2")
    text.write_text("no database at all" * 20)
    for path, cause in {
        database: "not a vkern database of runs",
        newer: "newer",
        text: "damaged",
    }.items():
        before = path.read_bytes()
        done = run("vkbench", "--save", "--runs", path, status=1)
        assert cause in done.stderr
        assert (done.stdout, path.read_bytes()) == ("", before)
