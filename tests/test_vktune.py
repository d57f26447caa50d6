"""vktune from the outside. That a wrong variant never wins is in c/test_search.c."""

import json
import re

import pytest

from support import set_winners, sql

PROBLEMS = [
    "map f32 5000 op=fill",
    "reduce i16 300x8 op=argmin axis=1",
    "random u64 5000 gen=pcg32 dist=integers",
    "matmul f32 256x256x256",
]
FEW_VARIANTS = "random f32 4096 gen=xoshiro128pp dist=uniform lanes=7"


@pytest.mark.slow
def test_a_program_gets_the_winners_without_asking(run, tmp_path):
    env = {"XDG_DATA_HOME": tmp_path, "VKERN_LOG": "select"}
    before = run("example_matmul", env=env)
    assert "matmul f32 256x256x256 -> " in before.stderr
    assert "(user" not in before.stderr

    for problem in PROBLEMS:
        done = run("vktune", "--problem", problem, "--trials", 3, env={"XDG_DATA_HOME": tmp_path})
        assert f"[1/1] {problem}" in done.stderr
        assert re.search(r"problem +before +after +speed-up", done.stdout)
        assert re.search(rf"{problem} +[\d.]+ \w?s +[\d.]+ \w?s +[\d.]+x +\d+/\d+ +0 ", done.stdout)

    winners = dict(sql(tmp_path / "vkern" / "profiles.db", "SELECT problem, config FROM winners"))
    assert sorted(winners) == sorted(PROBLEMS)
    words = " ".join(f"{k}={v}" for k, v in json.loads(winners[PROBLEMS[-1]]).items())
    after = run("example_matmul", env=env)
    assert f"{PROBLEMS[-1]} -> {words} (user" in after.stderr
    assert after.stdout == before.stdout


@pytest.mark.slow
def test_the_built_in_problems_are_listed_even_if_not_reached(run, tmp_path):
    done = run("vktune", "--gpu", "--kernel=random,map", "--budget=3", "--db", tmp_path / "p.db")
    listed = run("vkbench", "--kernel=random,map", "--dry-run").stdout.splitlines()
    rows = done.stdout.splitlines()[3:]
    assert [row[: len(problem)] for row, problem in zip(rows, listed, strict=True)] == listed
    started = re.findall(r"^\[\d+/\d+\] (\w+)[^,\n]*$", done.stderr, re.MULTILINE)
    assert started == (["random", "map"] * len(started))[: len(started)]
    assert sql(tmp_path / "p.db", "SELECT count(*) FROM winners") == [
        (done.stdout.count("workgroup="),)
    ]


@pytest.mark.slow
def test_the_exhaustive_strategy_measures_and_stores_every_variant(run, database):
    problem = "map f32 500 op=copy"
    done = run(
        "vktune", "--problem", problem, "--strategy", "exhaustive", env={"VKERN_DB": database}
    )
    tried, listed = map(int, re.search(r"x +(\d+)/(\d+) ", done.stdout).groups())
    rows = sql(
        database, "SELECT config, verdict, seconds FROM measurements WHERE problem = ?", problem
    )
    assert tried == listed == len(rows) > 20
    assert all(verdict == "right" and seconds > 0 for _, verdict, seconds in rows)
    winners = dict(sql(database, "SELECT problem, config FROM winners"))
    assert winners.keys() == {problem, "map f32 4096 op=add"}
    assert winners[problem] in {config for config, _, _ in rows}


def test_the_incumbent_is_timed_however_few_the_trials(run, database):
    incumbent = {"workgroup": 64, "vector": 1, "unroll": 8, "tile": 0}
    set_winners(database, {"map f32 5000 op=add": incumbent})
    run("vktune", "--db", database, "--problem", "map f32 5000 op=add", "--trials", 1)
    configs = sql(database, "SELECT config FROM measurements WHERE problem = 'map f32 5000 op=add'")
    assert len(configs) == 2
    assert incumbent in [json.loads(config) for (config,) in configs]


def test_a_budget_of_nothing_goes_to_a_problem_that_has_no_winner(run, database):
    named = [f"--problem=map f32 {n} op=add" for n in (4096, 5000, 9)]
    done = run("vktune", "--db", database, *named, "--budget", 1e-6)
    assert "[1/3]" not in done.stderr
    assert re.search(r"4096 op=add +keeps its earlier winner", done.stdout)
    assert re.search(r" 9 op=add +not reached", done.stdout)
    assert "the budget ran out with 3 of 3" in done.stderr


@pytest.mark.slow
def test_a_second_run_measures_nothing_unless_asked(run, database):
    named = ("--db", database, "--problem", "map f32 4096 op=add")
    before = database.read_bytes()
    assert "1 of 1 problems were tuned before" in run("vktune", *named, "--trials", 3).stderr
    assert database.read_bytes() == before
    assert "17 new trials" in run("vktune", *named).stderr
    assert "2 new trials" in run("vktune", *named, "--fresh", "--trials", 2).stderr
    assert sql(database, "SELECT count(*) FROM measurements") == [(2,)]


@pytest.mark.parametrize(
    "option", ["--strategy=best", "--trials=0", "--trials=1.5", "--seed=-1", "--timeout=0"]
)
def test_a_bad_setting(run, option):
    assert f"{option.split('=')[0]} takes" in run("vktune", option, status=2).stderr


@pytest.mark.parametrize("budget", ["0", "-5", "soon", "5s", "nan"])
def test_a_bad_budget(run, budget):
    assert "--budget takes" in run("vktune", f"--budget={budget}", status=2).stderr


def test_a_problem_that_fails_does_not_stop_the_rest(run, database):
    # An array just under the limit leaves no room for a trial's guards.
    named = ("--problem", "map f32 2147483647 op=copy", "--problem", FEW_VARIANTS)
    done = run("vktune", "--db", database, *named, status=1)
    assert "out of device memory" in done.stderr
    assert (FEW_VARIANTS,) in sql(database, "SELECT problem FROM winners")
