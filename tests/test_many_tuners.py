"""Several devices, several ranks, and several writers on one database."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import assert_clean
from support import sql

PROBLEMS = [f"map f32 {1000 + i} op=add" for i in range(5)]
NAMED = (*(f"--problem={problem}" for problem in PROBLEMS), "--trials=2")


def tuned(database):
    return [problem for (problem,) in sql(database, "SELECT problem FROM winners ORDER BY 1")]


def started(done):
    return sorted(re.findall(r"\[\d+/\d+\] (.*)", done.stderr))


@pytest.mark.slow
def test_tuners_write_one_database_at_once(run, tmp_path):
    path = tmp_path / "new" / "shared.db"

    def tune(problem):
        run(
            "vktune",
            "--db",
            path,
            "--problem",
            problem,
            "--problem=map f32 9 op=fill",
            "--trials=8",
        )

    with ThreadPoolExecutor(len(PROBLEMS)) as pool:
        list(pool.map(tune, PROBLEMS))
    assert tuned(path) == [*PROBLEMS, "map f32 9 op=fill"]
    assert sql(path, "SELECT count(*) FROM measurements WHERE problem LIKE '%add'") == [(40,)]
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_each_model_gets_every_problem_and_its_cards_share_them(run, faulty, tmp_path):
    path = tmp_path / "p.db"
    done = run("vktune", "--gpu", "all", "--db", path, *NAMED[2:], env=faulty(GPUS="ABA"))
    rows = sql(path, "SELECT name, problem FROM winners JOIN devices ON device = id ORDER BY 1, 2")
    assert rows == [(f"Model {model}", problem) for model in "AB" for problem in PROBLEMS[2:]]
    assert sorted(re.findall(r"GPU (\d): \[", done.stderr)) == list("001112")
    assert len(re.findall("^Model [AB], driver", done.stdout, re.MULTILINE)) == 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
@pytest.mark.parametrize("name", ["part-{rank}.db", "part-all.db"])
def test_under_mpirun_each_rank_takes_its_share(run, build, tmp_path, name):
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    alone = {"OMPI_MCA_plm": "isolated"}  # One host needs no ssh.
    done = subprocess.run(
        [*launch, build / "vktune", "--db", tmp_path / name, *NAMED],
        capture_output=True,
        text=True,
        env={**os.environ, **alone},
        timeout=300,
        check=False,
    )
    assert_clean(done.stdout + done.stderr)
    assert done.returncode == 0, done.stderr
    assert started(done) == PROBLEMS
    parts = sorted(tmp_path.glob("part-*.db"))
    shares = [PROBLEMS[rank::3] for rank in range(3)] if "{" in name else [PROBLEMS]
    assert [tuned(part) for part in parts] == shares
    run("vktune", "merge", "--db", tmp_path / "all.db", *parts)
    assert tuned(tmp_path / "all.db") == PROBLEMS


BATCH = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}
STEP = {**BATCH, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3, "SLURM_PROCID": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "options", "share"),
    [
        (STEP, [], PROBLEMS[1::3]),
        (BATCH, [], PROBLEMS),
        ({**STEP, "PMI_RANK": 3, "PMI_SIZE": 4}, [], PROBLEMS[3:4]),
        (STEP, ["--share", "4/5"], PROBLEMS[4:]),
        ({}, ["--share", "7/8"], []),
    ],
    ids=["srun", "a batch script", "mpirun within srun", "by hand", "more ranks than problems"],
)
def test_shares(run, tmp_path, env, options, share):
    run("vktune", "--db", tmp_path / "p.db", *NAMED, *options, env=env)
    assert tuned(tmp_path / "p.db") == share


def test_the_ranks_of_a_host_take_different_cards_of_the_best_model(run, faulty, tmp_path):
    env = {**faulty(GPUS="ABA"), **STEP, "SLURM_LOCALID": 1}
    assert "tuning Model A" in run("vktune", "--db", tmp_path / "p.db", *NAMED[3:], env=env).stderr


def test_a_bad_share(run):
    for share in ("4/4", "1", "-1/2", "a/b"):
        assert "RANK/COUNT" in run("vktune", f"--share={share}", status=2).stderr
    assert "PMI_RANK=9" in run("vktune", env={"PMI_RANK": 9, "PMI_SIZE": 2}, status=2).stderr
