"""vktune from the outside. That a wrong variant never wins is in c/test_search.c."""

import json
import re
import signal
import sqlite3
import subprocess
import time

import pytest

from support import set_winners, sql

PROBLEMS = [
    "map f32 5000 op=fill",
    "reduce f32 300x8 op=argmin axis=1",
    "random i64 5000 gen=pcg32 dist=integers",
    "matmul f32 256x256x256",
]
FEW_VARIANTS = "random f32 4096 gen=xoshiro128pp dist=uniform lanes=7"


def test_a_program_gets_the_winners_without_asking(run, tmp_path):
    env = {"XDG_DATA_HOME": tmp_path, "VKERN_LOG": "select"}
    before = run("example_matmul", env=env)
    assert "matmul f32 256x256x256 -> " in before.stderr
    assert "(user" not in before.stderr

    # A run always tunes its first problem, however slow the machine.
    for problem in PROBLEMS:
        done = run("vktune", "--problem", problem, "--budget", 3, env={"XDG_DATA_HOME": tmp_path})
        assert f"[1/1] {problem}" in done.stderr
        assert re.search(r"problem +before +after +speed-up", done.stdout)
        assert re.search(rf"{problem} +[\d.]+ \w?s +[\d.]+ \w?s +[\d.]+x +\d+/\d+ +0 ", done.stdout)

    winners = dict(sql(tmp_path / "vkern" / "profiles.db", "SELECT problem, config FROM winners"))
    assert sorted(winners) == sorted(PROBLEMS)
    words = " ".join(f"{k}={v}" for k, v in json.loads(winners[PROBLEMS[-1]]).items())
    after = run("example_matmul", env=env)
    assert f"{PROBLEMS[-1]} -> {words} (user" in after.stderr
    assert after.stdout == before.stdout


def test_the_built_in_problems_are_listed_even_if_not_reached(run, tmp_path):
    done = run("vktune", "--gpu", "--kernel=random,map", "--budget=3", "--db", tmp_path / "p.db")
    listed = run("vkbench", "--kernel=random,map", "--dry-run").stdout.splitlines()
    rows = done.stdout.splitlines()[3:]
    assert [row[: len(problem)] for row, problem in zip(rows, listed, strict=True)] == listed
    started = re.findall(r"^\[\d+/\d+\] (\w+)", done.stderr, re.MULTILINE)
    assert started == (["random", "map"] * len(started))[: len(started)]
    assert sql(tmp_path / "p.db", "SELECT count(*) FROM winners") == [(len(started),)]


def test_without_a_budget_every_variant_is_measured_and_stored(run, database):
    problem = FEW_VARIANTS
    done = run("vktune", "--problem", problem, env={"VKERN_DB": database})
    tried, listed = map(int, re.search(r"x +(\d+)/(\d+) ", done.stdout).groups())
    rows = sql(
        database, "SELECT config, verdict, seconds FROM measurements WHERE problem = ?", problem
    )
    assert tried == listed == len(rows) > 1
    assert all(verdict == "right" and seconds > 0 for _, verdict, seconds in rows)
    winners = dict(sql(database, "SELECT problem, config FROM winners"))
    assert winners.keys() == {problem, "map f32 4096 op=add"}
    assert winners[problem] in {config for config, _, _ in rows}


def test_the_incumbent_is_timed_even_if_the_budget_is_nothing(run, database):
    incumbent = {"workgroup": 64, "vector": 1, "unroll": 8}
    set_winners(database, {"map f32 5000 op=add": incumbent})
    named = ("--problem", "map f32 5000 op=add", "--problem", "map f32 9 op=add")
    done = run("vktune", "--db", database, *named, "--budget", 1e-6)
    configs = sql(database, "SELECT config FROM measurements WHERE problem = 'map f32 5000 op=add'")
    assert len(configs) == 2
    assert incumbent in [json.loads(config) for (config,) in configs]
    assert "not reached" in done.stdout
    assert "the budget ran out" in done.stderr


@pytest.mark.parametrize("budget", ["0", "-5", "soon", "5s", "nan"])
def test_a_bad_budget(run, budget):
    assert "--budget takes" in run("vktune", f"--budget={budget}", status=2).stderr


def test_a_problem_that_fails_does_not_stop_the_rest(run, database):
    # An array just under the limit leaves no room for a trial's guards.
    named = ("--problem", "map f32 2147483647 op=copy", "--problem", FEW_VARIANTS)
    done = run("vktune", "--db", database, *named, status=1)
    assert "out of device memory" in done.stderr
    assert (FEW_VARIANTS,) in sql(database, "SELECT problem FROM winners")


def measurement_count(database):
    try:
        return sql(database, "SELECT count(*) FROM measurements WHERE problem LIKE 'matmul%'")[0][0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize(
    ("stop", "status", "winners"), [(signal.SIGKILL, -9, 1), (signal.SIGINT, 1, 2)]
)
def test_measurements_are_committed_as_they_are_made(build, database, stop, status, winners):
    command = [build / "vktune", "--db", database, "--problem", "matmul f32 128x128x128"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tuner:
        while measurement_count(database) < 2 and tuner.poll() is None:
            time.sleep(0.05)
        tuner.send_signal(stop)
    assert tuner.returncode == status
    assert measurement_count(database) >= 2
    assert sql(database, "SELECT count(*) FROM winners") == [(winners,)]
